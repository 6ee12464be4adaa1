"""Moves games from a queue into a replay window, and counts them."""

import collections
import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from minigo.errors import InputError, NewerFormatError
from preprocessing import packing, queues, quick_pack
from preprocessing.config import WindowConfig
from preprocessing.file_queue import QueueReader
from preprocessing.packing import PackedShard
from preprocessing.schema import Shape
from preprocessing.window import ReplayWindow
from rl_loop.run.intake import Intake

_LATE_SHARDS = 256  # that `take_all` allows for, beyond those that its reader knows of

Pruner = Callable[[int], None]  # takes the bytes to keep


class Loaded(NamedTuple):
    """A shard that is on its way from a queue to the window."""

    handle: Any
    shard: PackedShard | None  # None if it is damaged
    cursor: dict[str, int]  # the reader's, just after it

    @property
    def positions(self) -> int:
        return len(self.shard.rows) if self.shard else 0


class Replay:
    """A window over a reader that was made with `intake`'s cursor. It keeps `intake` up to date.

    `take` is `load_next` and then `add`. One thread may do the first and another the second.
    """

    def __init__(
        self,
        reader: queues.Reader,
        intake: Intake,
        config: WindowConfig,
        shape: Shape,
        warn: Callable[[str], None],
    ) -> None:
        self.window = ReplayWindow(config, shape, intake.positions)
        self.reader = reader
        self._intake = intake
        self._shape = shape
        self._warn = warn
        # The shards that a resumed run would load, oldest first, each with its positions.
        self._in_window: collections.deque[tuple[Any, int]] = collections.deque()
        self._held = 0
        if intake.is_lost:
            reader.skip_all()
        intake.cursor, intake.is_lost = dict(reader.cursor), False
        self._refill()

    @property
    def cursor(self) -> dict[str, int]:
        """The place after the last shard that was added. It is replaced, and never changed."""
        return self._intake.cursor

    def take(self) -> int:
        """Adds the next shard to the window, and returns its positions: 0 if there is none."""
        while loaded := self.load_next():
            if positions := self.add(loaded):
                return positions
        return 0

    def take_all(self) -> int:
        """Takes what is waiting. It ends even if other writers keep ahead of it."""
        first = self.take()  # It makes the reader look.
        limit = self.reader.backlog() + _LATE_SHARDS if first else 0
        return first + sum(itertools.islice(iter(self.take, 0), limit))

    def load_next(self) -> Loaded | None:
        """Uses the reader, and changes neither the window nor the counts."""
        handle = self.reader.take()
        return Loaded(handle, self._read(handle), dict(self.reader.cursor)) if handle else None

    def add(self, loaded: Loaded) -> int:
        """Returns the shard's positions."""
        self._intake.cursor, shard = loaded.cursor, loaded.shard
        if shard:
            self.window.add_packed(shard.rows)
            self._in_window.append((loaded.handle, loaded.positions))
            self._held += loaded.positions
            while self._held - self._in_window[0][1] >= len(self.window):
                self._held -= self._in_window.popleft()[1]
            self._intake.count_games(shard.games, loaded.positions, self._shape.board_size)
        return loaded.positions

    def prune(self, max_bytes: int) -> None:
        """Deletes old files outside the window. A table may serve others, so it is left alone."""
        self.pruner()(max_bytes)

    def pruner(self) -> Pruner:
        """`prune` as things stand now, which any thread may call later."""
        if not isinstance(self.reader, QueueReader):
            return lambda max_bytes: None
        needed = {handle for handle, _ in self._in_window}
        return functools.partial(self.reader.prune_before, self.cursor, needed=needed)

    def _refill(self) -> None:
        """Loads the window that the run had, from the newest shards backwards."""
        older = self.reader.taken()
        while not self.window.is_full and (handle := next(older, None)):
            if shard := self._read(handle):
                self.window.add_older_packed(shard.rows)
                self._in_window.appendleft((handle, len(shard.rows)))
                self._held += len(shard.rows)

    def _read(self, handle: Any) -> PackedShard | None:
        if isinstance(handle, Path) and (packed := quick_pack.read(handle, self._shape)):
            return packed
        try:
            shard = self.reader.read(handle)
            if shard.shape != self._shape:
                raise InputError(f"{handle} is {shard.shape}, but the run is {self._shape}")
        except NewerFormatError:  # The run ends, and finds this shard again after an upgrade.
            raise
        except InputError as error:
            self._warn(f"{error}; skipping it")
            return None
        return packing.of_shard(shard)
