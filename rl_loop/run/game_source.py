"""The loop's queue of training games: the run's files, or Bigtable."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from minigo.errors import InputError
from preprocessing import queues
from preprocessing.config import BigtableConfig
from preprocessing.file_queue import QueueReader
from preprocessing.schema import Shape
from rl_loop import console
from rl_loop.config import LoopConfig
from rl_loop.run.run_directory import RunDirectory


class GameSource(NamedTuple):
    """An open queue of training games."""

    reader: queues.Reader
    expect: Callable[[int], None]  # Shows others how many more games the trainer waits for.


def require_fit(table: BigtableConfig, shape: Shape) -> None:
    """Creates missing tables, and refuses those whose newest game is of another shape."""
    from preprocessing import bigtable
    from preprocessing.bigtable import reader

    with bigtable.open_queues(table) as both:
        for queue in both:
            if (found := reader.newest_shape(queue)) not in (None, shape):
                raise InputError(
                    f"the games in table {queue.table.name} are {found}, but the network is "
                    f"{shape}; use another --cbt_table"
                )


@contextlib.contextmanager
def opened(
    run: RunDirectory, config: LoopConfig, cursor: dict[str, int], should_stop: Callable[[], bool]
) -> Iterator[GameSource]:
    if config.bigtable is None:
        yield GameSource(QueueReader(run.selfplay, cursor), lambda games: None)
        return
    from preprocessing import bigtable
    from preprocessing.bigtable.reader import TableReader

    patience = bigtable.Patience(warn=console.warn, should_stop=should_stop, from_the_start=True)
    with bigtable.open_queues(config.bigtable, patience) as both:
        sizes = config.games_per_shard, config.bigtable.window_size
        reader = TableReader(both, cursor, *sizes, console.warn)
        try:
            yield GameSource(reader, both[0].require_fresh_games)
        finally:
            both[0].release()
