"""The loop's queue of training games: the run's files, or Bigtable."""

import contextlib
import secrets
import socket
from collections.abc import Callable, Iterator
from typing import NamedTuple

from minigo import files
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
    # Shows others how many more games the trainer waits for. Any thread may call it. It raises if
    # another loop has taken over the table.
    expect: Callable[[int], None]


def require_fit(table: BigtableConfig, shape: Shape, any_board: bool = False) -> None:
    """Creates missing tables, and refuses those whose newest game is of another shape."""
    from preprocessing import bigtable
    from preprocessing.bigtable import reader

    with bigtable.open_queues(table) as both:
        for queue in both:
            found = reader.newest_shape(queue) or shape
            if found != (shape._replace(board_size=found.board_size) if any_board else shape):
                raise InputError(
                    f"the games in table {queue.table.name} are {found}, but the network is "
                    f"{shape}; use another --cbt_table"
                )


@contextlib.contextmanager
def opened(
    run: RunDirectory, config: LoopConfig, cursor: dict[str, int], should_stop: Callable[[], bool]
) -> Iterator[GameSource]:
    """Opens the run's queue at `cursor`. A table that another loop holds is refused."""
    if config.bigtable is None:
        yield GameSource(QueueReader(run.selfplay, cursor), lambda games: None)
        return
    from preprocessing import bigtable
    from preprocessing.bigtable.lease import Lease
    from preprocessing.bigtable.reader import TableReader

    patience = bigtable.Patience(warn=console.warn, should_stop=should_stop, from_the_start=True)
    place = f"{run.root.resolve()} on {socket.gethostname()}"
    with (
        bigtable.open_queues(config.bigtable, patience) as (main, no_resign),
        Lease(main.table, _run_id(run), place).held() as lease,
    ):

        def expect(games: int) -> None:
            lease.require()
            main.require_fresh_games(games)

        reader = TableReader(
            [main, no_resign],
            cursor,
            games_per_shard=config.games_per_shard,
            window_size=config.bigtable.window_size,
            warn=console.warn,
        )
        try:
            yield GameSource(reader, expect)
        finally:
            if not lease.is_lost:  # Otherwise the watermark is another loop's.
                main.release()


def _run_id(run: RunDirectory) -> str:
    """A random word that stays with the run's folder, wherever that is moved."""
    path = run.work_dir / "run_id"
    if not (path.exists() and path.read_bytes().strip().isalnum()):
        files.publish(path, f"{secrets.token_hex(8)}\n".encode())
    return path.read_text().strip()
