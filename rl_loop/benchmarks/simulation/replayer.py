"""The one process that stands for all simulated workers. It publishes recorded games anew.

Its argument is its `Orders` as JSON. It ends when its stdin closes. Game number n that it makes has
the id `new_id(n)`, so whoever reads them can tell that each came once.
"""

import heapq
import itertools
import json
import os
import select
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from zlib_ng import zlib_ng

from preprocessing import file_queue, shards, tfrecord

# What the pool and this process share of each worker, through a file that both map.
TALLY = np.dtype([("allowance", np.int64), ("shards", np.int64), ("games", np.int64)])
_SHARDS_REPLAYED = 18
_HELD_OUT_EVERY = 20  # shards
_PAUSE_SECONDS = 0.1  # between a paused worker's looks at its allowance


class Orders(NamedTuple):
    """What the process is to do."""

    recorded_dir: str
    selfplay_dir: str
    holdout_dir: str
    tallies_file: str
    games_per_second: float  # of each worker
    niceness: int


def new_id(number: int) -> bytes:
    return b"%016x" % number


def number_of(game_id: str) -> int:
    return int(game_id, 16)


def _recorded_shards(folder: Path) -> list[list[tuple[bytes, list[bytes]]]]:
    """The games of a few shards, each as its id and its records."""
    recorded = []
    for path in sorted(folder.iterdir())[:_SHARDS_REPLAYED]:
        records = list(tfrecord.read(path))
        ids = [game.game_id.encode() for game in shards.read(path).games]
        recorded.append([(name, [each for each in records if name in each]) for name in ids])
    return recorded


def _replay(orders: Orders) -> None:
    os.nice(orders.niceness)
    tallies = np.memmap(orders.tallies_file, TALLY, "r+")
    recorded, numbers = itertools.cycle(_recorded_shards(Path(orders.recorded_dir))), 0
    writers = [
        [file_queue.QueueWriter(Path(x), name) for x in (orders.selfplay_dir, orders.holdout_dir)]
        for name in (file_queue.new_writer_name() for _ in tallies)
    ]
    # When each worker next has a shard. They are spread out evenly.
    cycle, started = len(next(recorded)) / orders.games_per_second, time.monotonic()
    agenda = [(started + cycle * worker / len(writers), worker) for worker in range(len(writers))]
    published = itertools.count()
    while True:
        due, worker = agenda[0]
        if select.select([sys.stdin], [], [], max(0.0, due - time.monotonic()))[0]:
            return
        tally = tallies[worker]
        if tally["shards"] >= tally["allowance"]:
            heapq.heapreplace(agenda, (time.monotonic() + max(cycle / 4, _PAUSE_SECONDS), worker))
            continue
        games = next(recorded)
        renamed = (
            record.replace(old_id, new_id(number))
            for number, (old_id, records) in enumerate(games, numbers)
            for record in records
        )
        writer = writers[worker][next(published) % _HELD_OUT_EVERY == 1]
        writer.put_encoded(zlib_ng.compress(tfrecord.frames(renamed), 1))
        numbers += len(games)
        tally["games"] += len(games)
        tally["shards"] += 1
        heapq.heapreplace(agenda, (due + len(games) / orders.games_per_second, worker))


if __name__ == "__main__":
    _replay(Orders(*json.loads(sys.argv[1])))
