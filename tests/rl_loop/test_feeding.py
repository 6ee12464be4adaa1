"""A worker's search threads, its shards, and the benchmark that times them."""

import concurrent.futures
import dataclasses
import threading
import time
import types
import zlib

import numpy as np
import pytest

from dual_net import fixed_batches
from dual_net.config import DeviceConfig
from minigo import model_file
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.evaluator import UniformEvaluator
from minigo.game import Bleakest
from preprocessing import shards
from rl_loop import hardware
from rl_loop.benchmarks import feeding_benchmark, gil_probe, simulated_gpu
from rl_loop.workers import groups, producer, quick_write
from tests.helpers import TINY, play_games, wait_until

GPU = DeviceConfig(use_gpu=True)


def orders(**fields):
    config = producer.ProducerConfig(
        selfplay=SelfPlayConfig(5, parallel_games=1),
        search=SearchConfig(2),
        load_file="",
        selfplay_dir="games",
        holdout_dir=None,
        sgf_dir=None,
        holdout_pct=0.0,
        games_per_shard=1,
    )
    return dataclasses.replace(config, **fields)


class Collector(producer.Supervisor):
    model = model_file.untrained(TINY, 0)

    def __init__(self):
        super().__init__()
        self.files = []

    def latest_model(self):
        return self.model

    def publish(self, path, data):
        self.files.append(data)

    def report(self, output):
        pass


class FirstCallHangs(UniformEvaluator):
    def __init__(self):
        self.first, self.go_on = threading.Lock(), threading.Event()

    def evaluate(self, planes, komi=None):
        if self.first.acquire(blocking=False):
            self.go_on.wait()
        return super().evaluate(planes, komi)


def test_a_group_of_games_does_not_wait_for_a_slower_one():
    supervisor, device = Collector(), FirstCallHangs()
    config = orders(num_games=4, selfplay_threads=2)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        work = pool.submit(
            producer.produce, config, "a", supervisor, make_evaluator=lambda _: device
        )
        try:
            wait_until(lambda: len(supervisor.files) == 2)
        finally:
            device.go_on.set()
    work.result()
    assert len(set(supervisor.files)) == 4


def test_with_a_seed_the_shards_of_several_threads_repeat():
    class Unsteady(UniformEvaluator):
        def evaluate(self, planes, komi=None):
            time.sleep(np.random.default_rng().uniform(0, 2e-4))
            return super().evaluate(planes, komi)

    config = orders(num_games=12, selfplay_threads=4, games_per_shard=3, seed=(1,))
    first, second = Collector(), Collector()
    for supervisor in (first, second):
        producer.produce(config, "a", supervisor, make_evaluator=lambda _: Unsteady())
    assert len(first.files) == 4
    assert first.files == second.files


@pytest.mark.parametrize(
    ("cores", "gpus", "threads"), [(2, 1, 4), (12, 1, 14), (32, 4, 10), (2, 8, 3), (128, 2, 16)]
)
def test_the_workers_of_a_host_share_its_cores(monkeypatch, tmp_path, cores, gpus, threads):
    monkeypatch.setattr(hardware, "available_cores", lambda: cores)
    monkeypatch.setattr(hardware, "_DEVICE_FOLDER", tmp_path)
    local = producer.on_gpus([orders()] * gpus, [GPU] * gpus)
    assert [order.selfplay_threads for order in local] == [threads] * gpus

    # A Ray actor is shown one GPU, but the driver's files tell of all.
    for name in ("nvidiactl", "nvidia-uvm", *(f"nvidia{index}" for index in range(gpus))):
        (tmp_path / name).touch()
    assert groups.search_threads(orders(gpu=GPU)) == threads


def test_threads_yield_to_the_flag_the_cpu_and_the_memory_for_trees(monkeypatch):
    monkeypatch.setattr(hardware, "available_cores", lambda: 64)
    assert groups.search_threads(orders(gpu=GPU, selfplay_threads=40)) == 40
    assert groups.search_threads(orders()) == 1
    # A game's trees take 2 * 801 nodes of 1,576 bytes, so 850 games fit in 2 GiB.
    for games, threads in [(128, 6), (800, 2)]:
        large = SelfPlayConfig(19, parallel_games=games)
        config = orders(gpu=GPU, selfplay=large, search=SearchConfig(800))
        assert groups.search_threads(config, workers=1) == threads


def test_quick_shards_hold_the_bytes_that_protobuf_writes(games):
    first = games[0]
    count = len(first.move_numbers)
    odd = [
        # Its numbers take one, two and three bytes, and its first record is White's.
        dataclasses.replace(first, move_numbers=np.arange(count) ** 4 + 127),
        dataclasses.replace(first, move_numbers=np.arange(count)[::-1] * 20),
        dataclasses.replace(first, colours=(1, 1, *[-1] * (count - 2)), unknown=("value",)),
        dataclasses.replace(first, game=dataclasses.replace(first.game, resigned=1)),
        dataclasses.replace(first, bleakest=Bleakest(-0.5, 3), policy=first.policy.astype(float)),
        dataclasses.replace(first, planes=np.asfortranarray(first.planes)),
        dataclasses.replace(first, move_numbers=first.move_numbers[:0]),
    ]
    large = play_games(1, size=19, input_features="agz", max_game_length=9)
    for shard in (games, odd, large, []):
        assert zlib.decompress(quick_write.dumps(shard)) == zlib.decompress(shards.dumps(shard))


def test_a_game_whose_arrays_differ_in_length_is_not_written(games):
    with pytest.raises(ValueError, match="has 2 rows"):
        quick_write.dumps([dataclasses.replace(games[0], legal=games[0].legal[:2])])


def test_fixed_batches_give_each_position_its_own_answers():
    def program(planes, komi):
        sizes.append(len(planes))
        points = planes.reshape(len(planes), -1)
        return np.concatenate([np.column_stack([points, komi]), komi, -komi, 2 * points], axis=None)

    for count, expected in [(0, [2]), (2, [2]), (3, [4]), (9, [4, 4, 2])]:
        sizes, komi = [], np.arange(count) + 0.5
        points = np.arange(count * 25).reshape(count, 25)
        answer = fixed_batches.evaluate(program, points.reshape(count, 5, 5, 1), komi, (2, 4))
        assert sizes == expected
        right = (np.column_stack([points, komi]), komi, -komi, 2 * points)
        for ours, theirs in zip(answer, right, strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_the_simulated_gpu_serves_one_batch_at_a_time(monkeypatch):
    now, sleeps = [100.0], []
    clock = types.SimpleNamespace(monotonic=lambda: now[0], sleep=sleeps.append)
    monkeypatch.setattr(simulated_gpu, "time", clock)
    speed = simulated_gpu.Speed(call_seconds=4.0, position_seconds=1.0)
    gpu = simulated_gpu.SimulatedGpu(TINY, speed, np.random.default_rng(0))
    for now[0], count in [(100.0, 3), (105.0, 17), (500.0, 16)]:
        gpu.evaluate(np.zeros((count, 5, 5, TINY.num_planes), np.uint8))
    assert sleeps == [20, 15 + 68, 20]  # The second is padded to 64, and waits for the first.
    now[0] = 505.0
    assert (gpu.busy_seconds(), gpu.evaluations) == (20 + 68 + 5, 36)


def test_the_probe_counts_the_sleeps_that_end_in_a_wait(monkeypatch):
    switches, ticks = iter([0, 1, 1, 3, 3, 4, 4, 9]), iter(range(9))
    clock = types.SimpleNamespace(monotonic=lambda: next(ticks), sleep=lambda seconds: None)
    monkeypatch.setattr(gil_probe, "time", clock)
    monkeypatch.setattr(gil_probe, "_switches", lambda: next(switches))
    assert gil_probe.held_share(seconds=4) == 0.5


def test_thread_counts_double_up_to_the_most():
    counts = [feeding_benchmark.thread_counts(most) for most in (1, 4, 10)]
    assert counts == [[1], [1, 2, 4], [1, 2, 4, 8, 10]]


def test_the_benchmark_has_a_row_for_each_device_and_number_of_threads(commands):
    flags = ("--preset=tiny", "--parallel_games=2", "--games_per_shard=1", "--selfplay_threads=2")
    rows = commands.json("benchmark", "feeding", *flags, "--benchmark_seconds=0.2")["rows"]
    assert [row["name"] for row in rows] == ["fast_1", "slow_1", "fast_2", "slow_2"]
    assert all(row["simulated"] and row["per_second"] > 0 for row in rows)
    assert rows[2]["ratio"] == rows[2]["per_second"] / rows[0]["per_second"]
