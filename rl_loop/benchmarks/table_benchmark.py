"""Measures how many games a second go into a scratch table of Bigtable, and out of it."""

import contextlib
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from minigo import warmup
from preprocessing.config import BigtableConfig, WindowConfig
from preprocessing.schema import Shape
from rl_loop import console
from rl_loop.benchmarks.cluster_row import Row
from rl_loop.replay import Intake, Replay


def rows(table: BigtableConfig, folder: Path, shape: Shape, games_per_shard: int) -> Iterator[Row]:
    """Writes and reads the games of the shards in `folder`."""
    from preprocessing.bigtable import game_queue, transfer
    from preprocessing.bigtable.reader import TableReader

    where = "an emulated table" if "BIGTABLE_EMULATOR_HOST" in os.environ else "the table"
    shards = [list(transfer.games_in(path)) for path in sorted(folder.iterdir())]
    count = sum(map(len, shards))
    warmup.compile_kernels(console.note, parts=["records"])
    suffix = f"-benchmark-{uuid.uuid4().hex[:8]}"
    with contextlib.closing(game_queue.open_queue(table, suffix=suffix)) as queue:
        try:
            started = time.perf_counter()
            for shard in shards:
                queue.put_records(shard)
            seconds = time.perf_counter() - started
            yield Row("bigtable_write", count / seconds, f"by one writer, to {where}")

            intake, started = Intake(), time.perf_counter()
            reader = TableReader([queue], None, games_per_shard, count, console.warn)
            replay = Replay(reader, intake, WindowConfig(), shape, console.warn)
            while replay.take():
                pass
            seconds = time.perf_counter() - started
            yield Row("bigtable_intake", intake.games / seconds, f"from {where} into the window")
        finally:
            queue.table.delete()
