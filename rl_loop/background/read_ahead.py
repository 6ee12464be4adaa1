"""Reads and decodes shards on a thread, before the trainer asks for them."""

import collections
import threading
import time
from typing import Self

from rl_loop.replay import Loaded, Replay

_LEAST_POSITIONS = 1 << 16  # that are held ready, if as many are waiting
_LOOKING_SHARE = 0.05  # of the thread's time. It matters only with many files in one folder.
_MAX_PAUSE_SECONDS = 1.0
_WAIT_SECONDS = 0.05


class ReadAhead:
    """A `Replay` whose reader runs ahead of it, from `start` until `halt`.

    A shard counts for the run only once it is taken, so that a checkpoint never covers games that
    were merely read.
    """

    def __init__(self, replay: Replay, poll_seconds: float = 0.0) -> None:
        self.replay = replay
        self.seconds = 0.0  # that the thread has worked
        self.looks = 0  # how often it has asked for the waiting shards
        self._poll_seconds = max(poll_seconds, replay.reader.poll_seconds)
        self._ready: collections.deque[Loaded] = collections.deque()
        self._room = _LEAST_POSITIONS
        self._held = 0  # positions
        self._unread = replay.reader.backlog()
        self._failure: BaseException | None = None
        self._is_halted = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="reader", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.halt()

    def make_room_for(self, positions: int) -> None:
        self._room = max(self._room, positions)

    def backlog(self) -> int:
        """About how many shards are waiting, read or not."""
        with self._changed:
            return len(self._ready) + self._unread

    def take(self) -> int:
        """Adds the next shard that is ready to the window, and returns its positions, or 0."""
        while self._ready:
            with self._changed:
                loaded = self._ready.popleft()
                self._held -= loaded.positions
                self._changed.notify_all()
            if positions := self.replay.add(loaded):
                return positions
        if self._failure and not self._ready:
            raise self._failure
        return 0

    def wait(self) -> None:
        """Until a shard is ready, but only briefly."""
        with self._changed:
            self._changed.wait_for(lambda: self._ready, _WAIT_SECONDS)

    def halt(self) -> None:
        """Ends the thread."""
        with self._changed:
            self._is_halted = True
            self._changed.notify_all()
        self._thread.join()

    def take_rest(self, most_shards: float) -> int:
        """Halts, and takes all that is waiting, unless that is too much. Returns its positions."""
        self.halt()
        if self._failure is None and len(self._ready) + self.replay.reader.backlog() > most_shards:
            return 0
        return sum(iter(self.take, 0)) + self.replay.take_all()

    def _work(self) -> None:
        try:
            while not self._is_halted:
                pause = min(self._look() / _LOOKING_SHARE, _MAX_PAUSE_SECONDS)
                self.looks += 1
                self._read_until(time.monotonic() + max(pause, self._poll_seconds))
        except BaseException as error:
            self._failure = error

    def _look(self) -> float:
        """Finds out how many shards are waiting, and returns the seconds that this took."""
        started = time.monotonic()
        # A backlog is only an estimate, so a reader may have a shard even if that is 0.
        if self._unread == 0 and self._held < self._room and not self._read_one():
            return time.monotonic() - started
        started = time.monotonic()
        self._unread = self.replay.reader.backlog()
        self.seconds += (seconds := time.monotonic() - started)
        return seconds

    def _read_until(self, deadline: float) -> None:
        def has_work() -> bool:
            return self._unread > 0 and self._held < self._room

        while (left := deadline - time.monotonic()) > 0:
            with self._changed:
                if not self._changed.wait_for(lambda: self._is_halted or has_work(), left):
                    return
            if self._is_halted:
                return
            self._read_one()

    def _read_one(self) -> bool:
        started = time.monotonic()
        loaded = self.replay.load_next()
        self.seconds += time.monotonic() - started
        with self._changed:
            self._unread = max(0, self._unread - 1) if loaded else 0
            if loaded:
                self._ready.append(loaded)
                self._held += loaded.positions
                self._changed.notify_all()
        return loaded is not None
