"""Measures how self-play scales over workers, and how many games one loop can take in."""

import dataclasses
import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from minigo import model_file
from minigo.model_file import Model
from preprocessing import shards
from preprocessing.config import BigtableConfig, WindowConfig
from preprocessing.file_queue import QueueReader
from preprocessing.schema import Shape
from rl_loop import console
from rl_loop.benchmarks import core_benchmarks, table_benchmark
from rl_loop.benchmarks.cluster_row import Row
from rl_loop.config import RayConfig
from rl_loop.replay import Intake, Replay
from rl_loop.workers import launch
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.producer import Output

_ROUNDS = 3  # The rows take turns, so that a shared machine's moods hit all of them alike.
_WINDOW_MB = 64  # It soon fills, as a run's does, and is larger than a processor's cache.
_BATCH_SIZE = 256


def _play(order: ProducerConfig, workers: int, cluster: RayConfig | None) -> Output:
    orders = [dataclasses.replace(order, seed=(0, index)) for index in range(workers)]
    with launch.start(orders, [], cluster) as pool:
        while pool.check():
            time.sleep(0.2)
        return pool.output()


def _intake_rows(folder: Path, shape: Shape, seconds: float) -> Iterator[Row]:
    """On one core, from the shards in `folder` over and over, and then from the window."""
    intake, files = Intake(), QueueReader(folder)
    replay = Replay(files, intake, WindowConfig(10**9, _WINDOW_MB), shape, console.warn)
    rng = np.random.default_rng(0)

    def take() -> int:
        before, replay.reader = intake.games, QueueReader(folder)
        replay.take_all()
        return intake.games - before

    def read_plainly() -> int:
        return sum(len(shards.read(path).games) for path in folder.iterdir())

    def sample() -> int:
        return len(replay.window.sample(_BATCH_SIZE, rng).value)

    jobs = {"file_intake": take, "plain_reader": read_plainly, "sampling": sample}
    rates = core_benchmarks.rates(jobs, seconds)
    length = intake.positions / intake.games
    remarks = {
        "file_intake": f"from files into the window, at {length:.0f} positions a game",
        "plain_reader": "only reading them, as other programs' records are read",
        "sampling": "examples, not games: drawn from the window and turned",
    }
    yield from (Row(name, rates[name], remarks[name]) for name in jobs)


def run(
    model: Model,
    order: ProducerConfig,
    workers: int,
    cluster: RayConfig | None,
    table: BigtableConfig | None,
    seconds: float = 5.0,
    recorded: Path | None = None,
) -> Iterator[Row]:
    """Each worker plays `order.num_games` games in each round. Ray must be connected if used.

    Later rows take `seconds` each. One worker's games are left in the folder `recorded`, if any.
    """
    ways: dict[str, tuple[int, RayConfig | None]] = {
        "one_worker": (1, None),
        "local_workers": (workers, None),
    }
    if cluster:
        ways["ray_workers"] = workers, cluster
    games, spent = dict.fromkeys(ways, 0), dict.fromkeys(ways, 0.0)
    with tempfile.TemporaryDirectory(prefix="minigo-") as name:
        root = Path(name)
        recorded = recorded or root / "recorded"
        model_file.save(model, root / "model")
        for _, (way, where) in itertools.product(range(_ROUNDS), ways.items()):
            folder = recorded if way == "one_worker" else root / way
            own = dataclasses.replace(
                order, load_file=str(root / "model"), selfplay_dir=str(folder)
            )
            output = _play(own, *where)
            games[way] += output.games
            spent[way] += output.seconds
        rates = {way: games[way] / spent[way] for way in ways}
        one, local = rates["one_worker"], rates["local_workers"]
        yield Row("one_worker", one, "one local process")
        yield Row("local_workers", local, f"{workers} processes: {local / one:.2f}x one")
        shape = Shape.of(model.config)
        if cluster:
            from rl_loop.benchmarks import ray_benchmark

            ray = rates["ray_workers"]
            yield Row("ray_workers", ray, f"{workers} actors: {ray / local:.0%} of the processes")
            yield from ray_benchmark.rows(cluster, recorded, shape, workers, seconds)
        yield from _intake_rows(recorded, shape, seconds)
        if table:
            yield from table_benchmark.rows(table, recorded, shape, order.games_per_shard)
