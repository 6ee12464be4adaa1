"""Measures how fast one self-play worker can feed a device, for several numbers of search threads.

The worker is the real one, and writes its shards and SGF files. The device is simulated.
"""

import concurrent.futures
import contextlib
import dataclasses
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from minigo import files
from minigo.model_file import Model
from preprocessing import file_queue
from rl_loop.benchmarks import gil_probe
from rl_loop.benchmarks.simulated_gpu import SimulatedGpu, Speed
from rl_loop.workers import producer
from rl_loop.workers.config import ProducerConfig

# Assumed, not measured. The default network takes 13 MFLOP for a position and the GPU preset's
# 160 MFLOP, so these are the first at 52 TFLOP/s and the second at 11. The host cannot keep up
# with the fast device, and should keep the slow one busy.
DEVICES = {
    "fast": Speed(call_seconds=100e-6, position_seconds=0.25e-6),
    "slow": Speed(call_seconds=200e-6, position_seconds=15e-6),
}


class Row(NamedTuple):
    """One device, fed by one number of search threads."""

    device: str
    threads: int
    per_second: float  # evaluations
    device_busy: float  # as a share of the time
    cores: float  # the worker's processor time, over the time that passed
    gil_held: float | None  # as a share of the time, by any of the worker's threads


class _Bench(producer.Supervisor):
    """Gives a worker one model, and stores its files."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.games = 0
        self._model = model

    def latest_model(self) -> Model:
        return self._model

    def publish(self, path: Path, data: bytes) -> None:
        files.publish(path, data)

    def report(self, output: producer.Output) -> None:
        self.games = output.games


def thread_counts(most: int) -> list[int]:
    """1, 2, 4 and so on, and `most`."""
    return sorted({most, *(2**power for power in range(most.bit_length()))})


def run(model: Model, order: ProducerConfig, most_threads: int, seconds: float) -> Iterator[Row]:
    """Each of DEVICES for each of the `thread_counts`."""
    for threads in thread_counts(most_threads):
        gpu = SimulatedGpu(model.config, DEVICES["fast"], np.random.default_rng(0))
        with _playing(model, dataclasses.replace(order, selfplay_threads=threads), gpu):
            rows = [_measure(gpu, device, threads, seconds) for device in DEVICES]
        yield from rows


@contextlib.contextmanager
def _playing(model: Model, order: ProducerConfig, gpu: SimulatedGpu) -> Iterator[None]:
    """Runs a worker during the block, which starts when half of its first games are published.

    All games start together, and until then the worker has had little to write.
    """
    assert order.selfplay_threads
    bench, in_play = _Bench(model), order.selfplay_threads * order.selfplay.parallel_games
    with tempfile.TemporaryDirectory() as folder, concurrent.futures.ThreadPoolExecutor(1) as pool:
        worker = pool.submit(
            producer.produce,
            config=dataclasses.replace(order, selfplay_dir=folder, sgf_dir=folder),
            name=file_queue.new_writer_name(),
            supervisor=bench,
            make_evaluator=lambda model: gpu,
        )
        try:
            while 2 * bench.games < in_play and not worker.done():
                time.sleep(0.01)
            yield
        finally:
            bench.stopping = True
        worker.result()


def _measure(gpu: SimulatedGpu, device: str, threads: int, seconds: float) -> Row:
    def readings() -> np.ndarray:
        processor_seconds = time.process_time() - time.thread_time()  # without the probe's
        return np.array([time.monotonic(), gpu.evaluations, gpu.busy_seconds(), processor_seconds])

    gpu.speed = DEVICES[device]
    before = readings()
    gil_held = gil_probe.held_share(seconds)
    passed, evaluations, busy, computing = (readings() - before).tolist()
    return Row(
        device=device,
        threads=threads,
        per_second=evaluations / passed,
        device_busy=busy / passed,
        cores=computing / passed,
        gil_held=gil_held,
    )
