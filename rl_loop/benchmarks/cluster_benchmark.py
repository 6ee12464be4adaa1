"""Measures how self-play scales over workers, and how many games one loop can take in."""

import dataclasses
import itertools
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from minigo import model_file
from minigo.model_file import Model
from preprocessing import queues
from preprocessing.config import BigtableConfig, WindowConfig
from preprocessing.file_queue import QueueReader
from preprocessing.schema import Shape
from rl_loop import console
from rl_loop.config import RayConfig
from rl_loop.replay import Intake, Replay
from rl_loop.workers import launch
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.producer import Output

_ROUNDS = 3  # The rows take turns, so that a shared machine's moods hit all of them alike.


class Row(NamedTuple):
    """One measurement."""

    name: str
    per_second: float  # games
    remark: str


def _play(order: ProducerConfig, workers: int, cluster: RayConfig | None) -> tuple[Output, float]:
    """The output, and the CPU seconds that this process spent while the workers played."""
    orders = [dataclasses.replace(order, seed=(0, index)) for index in range(workers)]
    with launch.start(orders, [], cluster) as pool:
        started = time.process_time()
        while pool.check():
            time.sleep(0.2)
        return pool.output(), time.process_time() - started


def _intake(reader: queues.Reader, shape: Shape) -> float:
    """Games a second, from a queue into the replay window."""
    intake, started = Intake(), time.perf_counter()
    replay = Replay(reader, intake, WindowConfig(), shape, console.warn)
    while replay.take():
        pass
    return intake.games / (time.perf_counter() - started)


def _table_rows(table: BigtableConfig, folder: Path, shape: Shape, size: int) -> Iterator[Row]:
    from preprocessing.bigtable import game_queue, transfer
    from preprocessing.bigtable.reader import TableReader

    queue = game_queue.open_queue(table, suffix=f"-benchmark-{uuid.uuid4().hex[:8]}")
    try:
        games = [list(transfer.games_in(path)) for path in sorted(folder.iterdir())]
        started = time.perf_counter()
        for shard in games:
            queue.put_records(shard)
        count = sum(map(len, games))
        yield Row("bigtable_write", count / (time.perf_counter() - started), "by one writer")
        reader = TableReader([queue], None, size, count, console.warn)
        yield Row("bigtable_intake", _intake(reader, shape), "from the table into the window")
    finally:
        queue.table.delete()
        queue.close()


def run(
    model: Model,
    order: ProducerConfig,
    workers: int,
    cluster: RayConfig | None,
    table: BigtableConfig | None,
) -> Iterator[Row]:
    """Each worker plays `order.num_games` games in each round. Ray must be connected if used."""
    ways = {"one_worker": (1, None), "local_workers": (workers, None)}
    ways |= {"ray_workers": (workers, cluster)} if cluster else {}  # type: ignore[dict-item]
    games, seconds, cpu = (dict.fromkeys(ways, 0.0) for _ in range(3))
    with tempfile.TemporaryDirectory(prefix="minigo-") as name:
        root = Path(name)
        model_file.save(model, root / "model")
        for _, (way, where) in itertools.product(range(_ROUNDS), ways.items()):
            own = {"load_file": str(root / "model"), "selfplay_dir": str(root / way)}
            output, spent = _play(dataclasses.replace(order, **own), *where)  # type: ignore
            games[way] += output.games
            seconds[way] += output.seconds
            cpu[way] += spent
        rates = {way: games[way] / seconds[way] for way in ways}
        one, local = rates["one_worker"], rates["local_workers"]
        yield Row("one_worker", one, "one local process")
        yield Row("local_workers", local, f"{workers} processes: {local / one:.2f}x one")
        if cluster:
            ray = rates["ray_workers"]
            yield Row("ray_workers", ray, f"{workers} actors: {ray / local:.0%} of the processes")
            relay = games["ray_workers"] / cpu["ray_workers"]
            yield Row("ray_relay", relay, "from actors to disk, for each CPU second here")
        shape, folder = Shape.of(model.config), root / "one_worker"
        yield Row("file_intake", _intake(QueueReader(folder), shape), "from files into the window")
        if table:
            yield from _table_rows(table, folder, shape, order.games_per_shard)
