"""Measures how many games a second go into a scratch table of Bigtable, and out of it."""

import collections
import contextlib
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minigo import warmup
from preprocessing.config import BigtableConfig, WindowConfig
from preprocessing.schema import Shape
from rl_loop import console
from rl_loop.replay import Intake, Replay


def _bare_read(table: Any, games: int, games_per_shard: int) -> float:
    """Games a second that gRPC delivers as the loop asks for them, with nothing parsed."""
    from preprocessing.bigtable import follower, layout
    from preprocessing.bigtable.rows import TFEXAMPLE, in_family

    streams: collections.deque[Any] = collections.deque()
    started = time.perf_counter()
    for first in range(1, games + 1, games_per_shard):
        start, end = layout.move_keys(first, first + games_per_shard)
        keys = {"row_ranges": [{"start_key_closed": start.encode(), "end_key_open": end.encode()}]}
        keep = in_family(TFEXAMPLE)
        streams.append(
            table.connection.call("ReadRows", table.call_seconds, rows=keys, filter=keep)
        )
        if len(streams) == follower.SCANS_AT_ONCE:
            list(streams.popleft())
    for stream in streams:
        list(stream)
    return games / (time.perf_counter() - started)


def rows(
    table: BigtableConfig, folder: Path, shape: Shape, games_per_shard: int
) -> Iterator[tuple[str, float, str]]:
    """Each row's name, games a second and remark, for the games of the shards in `folder`."""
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
            yield "bigtable_write", count / seconds, f"by one writer, to {where}"

            intake, started = Intake(), time.perf_counter()
            reader = TableReader([queue], None, games_per_shard, count, console.warn)
            replay = Replay(reader, intake, WindowConfig(), shape, console.warn)
            while replay.take():
                pass
            seconds = time.perf_counter() - started
            bare = _bare_read(queue.table, count, games_per_shard)
            remark = f"from {where} into the window; a bare gRPC read gives {bare:,.0f}"
            yield "bigtable_intake", intake.games / seconds, remark
        finally:
            queue.table.delete()
