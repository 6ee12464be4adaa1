"""Moves games from a queue into the replay windows, and counts them."""

import collections
import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from minigo.board_mix import BoardMix
from minigo.errors import InputError, NewerFormatError
from preprocessing import packing, queues, quick_pack
from preprocessing.config import WindowConfig
from preprocessing.file_queue import QueueReader
from preprocessing.mixed_window import MixedWindow
from preprocessing.packing import PackedShard
from preprocessing.schema import Shape
from preprocessing.window import ReplayWindow
from rl_loop.run.intake import Intake

_LATE_SHARDS = 256  # that `take_all` allows for, beyond those that its reader knows of

Pruner = Callable[[int], None]  # takes the bytes to keep


class Loaded(NamedTuple):
    """Games that are on their way from a queue to the windows."""

    handle: Any
    shards: list[PackedShard]  # one for each board size; none if they are damaged
    cursor: dict[str, int]  # the reader's, just after them

    @property
    def positions(self) -> int:
        return sum(len(shard.rows) for shard in self.shards)


class _Sources:
    """The handles that a resumed run would load to fill a window, oldest first."""

    def __init__(self, window: ReplayWindow) -> None:
        self.window = window
        self.handles: collections.deque[tuple[Any, int]] = collections.deque()  # and positions
        self._held = 0

    def add(self, handle: Any, shard: PackedShard) -> None:
        self.window.add_packed(shard.rows)
        self.handles.append((handle, len(shard.rows)))
        self._held += len(shard.rows)
        while self._held - self.handles[0][1] >= len(self.window):
            self._held -= self.handles.popleft()[1]

    def add_older(self, handle: Any, shard: PackedShard) -> None:
        if not self.window.is_full:
            self.window.add_older_packed(shard.rows)
            self.handles.appendleft((handle, len(shard.rows)))
            self._held += len(shard.rows)


class Replay:
    """Windows over a reader that was made with `intake`'s cursor. It keeps `intake` up to date.

    With a `mix` there is a window for each of its boards. Games on other boards, such as those of
    an earlier stage, are then counted and not kept.

    `take` is `load_next` and then `add`. One thread may do the first and another the second.
    """

    def __init__(
        self,
        reader: queues.Reader,
        intake: Intake,
        config: WindowConfig,
        shape: Shape,
        warn: Callable[[str], None],
        mix: BoardMix | None = None,
    ) -> None:
        positions = {int(size): counts.positions for size, counts in intake.boards.items()}
        self.windows = MixedWindow(
            config,
            shape,
            mix or BoardMix.single(shape.board_size),
            positions or {shape.board_size: intake.positions},
        )
        self.reader = reader
        self._intake = intake
        self._shape = shape
        self._takes_any_board = mix is not None
        self._warn = warn
        self._sources = {size: _Sources(window) for size, window in self.windows.by_board.items()}
        if intake.is_lost:
            reader.skip_all()
        intake.cursor, intake.is_lost = dict(reader.cursor), False
        self._refill()

    @property
    def window(self) -> ReplayWindow:
        """That of the board of `shape`."""
        return self.windows.by_board[self._shape.board_size]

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
        self._intake.cursor = loaded.cursor
        for shard in loaded.shards:
            size = shard.shape.board_size
            if size in self._sources:
                self._sources[size].add(loaded.handle, shard)
            self._intake.count_games(shard.games, len(shard.rows), size)
        return loaded.positions

    def prune(self, max_bytes: int) -> None:
        """Deletes old files outside the window. A table may serve others, so it is left alone."""
        self.pruner()(max_bytes)

    def pruner(self) -> Pruner:
        """`prune` as things stand now, which any thread may call later."""
        if not isinstance(self.reader, QueueReader):
            return lambda max_bytes: None
        needed = {handle for each in self._sources.values() for handle, _ in each.handles}
        return functools.partial(self.reader.prune_before, self.cursor, needed=needed)

    def _refill(self) -> None:
        """Loads the windows that the run had, from the newest shards backwards."""
        older, windows = self.reader.taken(), self.windows.by_board.values()
        while not all(window.is_full for window in windows) and (handle := next(older, None)):
            for shard in self._read(handle):
                if shard.shape.board_size in self._sources:
                    self._sources[shard.shape.board_size].add_older(handle, shard)

    def _read(self, handle: Any) -> list[PackedShard]:
        for size in self._sources if isinstance(handle, Path) else ():
            if packed := quick_pack.read(handle, self._shape._replace(board_size=size)):
                return [packed]
        try:
            if self._takes_any_board:
                found = self.reader.read_each_shape(handle)
            else:
                found = [self.reader.read(handle)]
        except NewerFormatError:  # The run ends, and finds this shard again after an upgrade.
            raise
        except InputError as error:
            self._warn(f"{error}; skipping it")
            return []
        return [packing.of_shard(shard) for shard in found if self._fits(shard.shape, handle)]

    def _fits(self, shape: Shape, handle: Any) -> bool:
        """Warns if it does not."""
        wanted = self._shape
        if self._takes_any_board:
            wanted = wanted._replace(board_size=shape.board_size)
        if shape != wanted:
            self._warn(f"{handle} is {shape}, but the run is {wanted}; skipping it")
        return shape == wanted
