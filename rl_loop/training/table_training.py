"""`train --use_bt`: Minigo's watermark protocol, around training on a chunk from the tables."""

from __future__ import annotations

import contextlib
import dataclasses
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from flags import configs
from flags.settings import Settings
from preprocessing.config import BigtableConfig
from rl_loop import console, signals
from rl_loop.training import progress
from rl_loop.watchdog import Watchdog

FLAGS = (
    *configs.TABLE_FLAGS,
    "window_size",
    "window_moves",
    "min_fresh_games",
    "wait_for_fresh_games",
)

_POLL_SECONDS = 1.0
_LINE_SECONDS = 15.0


@contextlib.contextmanager
def chunk(
    settings: Settings, table: BigtableConfig, trains: bool, watchdog: Watchdog | None = None
) -> Iterator[Path]:
    """A folder of examples. Leaving the block moves the watermark, and any failure releases it.

    A benchmark, which `trains` nothing, neither waits nor touches the watermark.
    """
    from preprocessing import bigtable
    from preprocessing.bigtable import sampling

    watchdog = watchdog or Watchdog()
    with contextlib.ExitStack() as stack:
        both = stack.enter_context(
            bigtable.open_queues(table, bigtable.Patience(warn=console.warn))
        )
        if trains:
            stack.enter_context(watchdog.cleaning_up(both[0].release))
            stack.enter_context(_watermark(settings, both[0], table.window_size))
        scratch = tempfile.TemporaryDirectory(prefix="minigo-")
        folder = Path(stack.enter_context(scratch))
        stack.enter_context(watchdog.cleaning_up(scratch.cleanup))
        with progress.shown("Drawing examples from Bigtable"):
            count = sampling.write_chunk(both, table.window_size, table.window_moves, folder)
        console.say(f"Drew {count:,} examples from the last {table.window_size:,} games.")
        yield folder


@contextlib.contextmanager
def _watermark(settings: Settings, queue: Any, window_size: int) -> Iterator[None]:
    from preprocessing import bigtable

    try:
        # A KeyboardInterrupt that lands inside the client's call may get lost or hang it.
        with signals.deferred() as should_stop:
            queue.table.patience = dataclasses.replace(
                queue.table.patience, should_stop=should_stop
            )
            if not queue.read_wait_cell():
                queue.require_fresh_games(settings.min_fresh_games)
            latest, wanted = queue.latest_game_number, queue.read_wait_cell()
            console.say(f"The last game is {latest:,}, and the wait cell is {wanted:,}.")
            if settings.wait_for_fresh_games:
                _wait(queue, should_stop)
                # The counter is lower than both if the table was emptied meanwhile.
                latest = min(max(latest, wanted), queue.latest_game_number)
            if should_stop():
                raise KeyboardInterrupt
        yield
        minimum = settings.min_fresh_games
        bigtable.set_fresh_watermark(queue, latest, window_size, minimum_fresh=minimum)
    except BaseException:  # Ctrl-C and SIGTERM too.
        queue.release()
        raise
    console.say(f"The next training waits for game {queue.read_wait_cell():,}.")


def _wait(queue: Any, should_stop: Callable[[], bool]) -> None:
    """A line now and then, since on a cluster the output is a log and not a terminal."""
    shown = -_LINE_SECONDS

    def show(latest: int, wanted: int) -> None:
        nonlocal shown
        if should_stop():
            raise KeyboardInterrupt
        if time.monotonic() - shown >= _LINE_SECONDS:
            shown = time.monotonic()
            console.say(
                f"Waiting for {wanted - latest:,} more games, up to game {wanted:,}; "
                "--nowait_for_fresh_games skips this."
            )

    queue.wait_for_fresh_games(_POLL_SECONDS, show)
