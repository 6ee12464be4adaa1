"""A queue of games in a folder: any number of writers, one reader, and no locks.

A shard is named `<milliseconds>-<writer>-<sequence>.tfrecord.zz`, and lies in the folder or one
level below it. Each writer counts its own shards, so the reader's whole position is a few numbers
for each writer (see `file_cursor`), whatever the writers' clocks say. Shards are never moved or
changed, and old ones may be deleted.
"""

from __future__ import annotations

import collections
import contextlib
import time
import uuid
from pathlib import Path
from typing import Callable, Container, Iterable, Iterator, Mapping, NamedTuple, Sequence

from minigo import files
from minigo.game import TrainingGame
from preprocessing import folder_watch, schema, shards
from preprocessing.file_cursor import FileCursor, Origin

_MILLISECOND = 1_000_000  # in nanoseconds


def new_writer_name() -> str:
    return uuid.uuid4().hex[:12]


def hour_folder(root: Path) -> Path:
    """Where files go now. A folder for each hour keeps listings short in a run of days."""
    return root / time.strftime("%Y-%m-%d-%H", time.gmtime())


class SteadyClock:
    """The time for file names. It goes on as before if the system's clock is set back."""

    def __init__(self) -> None:
        self._time, self._asked_at = 0, time.monotonic_ns()

    def milliseconds(self) -> int:
        """Since 1970, and more than the last time."""
        before, self._asked_at = self._asked_at, time.monotonic_ns()
        self._time = max(self._time + max(_MILLISECOND, self._asked_at - before), time.time_ns())
        return self._time // _MILLISECOND


class QueueWriter:
    """A `preprocessing.queues.Writer` of shards. Each writer needs a `name` that is new."""

    def __init__(
        self,
        root: Path,
        name: str,
        by_hour: bool = True,
        publish: Callable[[Path, bytes], None] = files.publish,
        encode: Callable[[Sequence[TrainingGame]], bytes] = shards.dumps,
    ) -> None:
        self._encode = encode
        self._publish = publish
        self._root = root
        self._by_hour = by_hour
        self._name = name
        self._clock = SteadyClock()
        self.published = 0

    def put(self, games: Sequence[TrainingGame]) -> Path:
        return self.put_encoded(self._encode(games))

    def put_encoded(self, shard: bytes) -> Path:
        name = f"{self._clock.milliseconds()}-{self._name}-{self.published + 1:06d}{schema.SUFFIX}"
        path = (hour_folder(self._root) if self._by_hour else self._root) / name
        self._publish(path, shard)
        self.published += 1
        return path


def written_at(path: Path) -> float | None:
    """The Unix time in a shard's name, if a `QueueWriter` named it."""
    return Origin.of(path.name).milliseconds / 1000 or None


def cursor_after(paths: Iterable[Path]) -> dict[str, int]:
    """The cursor of a reader that has taken these shards, and all before them."""
    return dict(sorted(Origin.of(path.name)[:2] for path in paths))


class _Found(NamedTuple):
    """A shard in a listing. These sort from old to new."""

    time: int
    name: str
    folder: Path
    origin: Origin

    @property
    def path(self) -> Path:
        return self.folder / self.name


class QueueReader:
    """A `preprocessing.queues.Reader` that hands out each shard's path once, oldest first."""

    poll_seconds = 0.05

    def __init__(self, root: Path, cursor: Mapping[str, int] | None = None) -> None:
        self._root = root
        self._place = FileCursor(cursor or {})
        self.cursor = self._place.entries
        self._watch = folder_watch.FolderWatch(root)
        # By writer and sequence number, since a copy of a shard is not a new one.
        self._waiting: collections.OrderedDict[tuple[str, int], _Found] = collections.OrderedDict()
        self._finished: collections.deque[tuple[str, int]] = collections.deque()

    def take(self) -> Path | None:
        """The next shard, or None if there is none yet."""
        if not self._waiting:
            self._look()
        if not self._waiting:
            return None
        _, shard = self._waiting.popitem(last=False)
        self._place.take(shard.origin)
        return shard.path

    def skip_all(self) -> None:
        while self.take():
            pass

    def read(self, path: Path) -> shards.Shard:
        return shards.read(path)

    def read_each_shape(self, path: Path) -> list[shards.Shard]:
        """A file has only one."""
        return [self.read(path)]

    def backlog(self) -> int:
        self._look()
        return len(self._waiting)

    def prune(self, max_bytes: int, needed: Container[Path]) -> None:
        """Deletes taken shards that are not `needed`, beyond the newest `max_bytes` of them."""
        self.prune_before(self.cursor, max_bytes, needed)
        self._forget_finished_writers()

    def prune_before(
        self, cursor: Mapping[str, int], max_bytes: int, needed: Container[Path]
    ) -> None:
        """`prune` as of an earlier cursor. Another thread may go on taking shards meanwhile."""
        place, writers = FileCursor(cursor), set()
        for shard in self._newest_first(place):
            if place.has_taken(shard.origin):
                with contextlib.suppress(FileNotFoundError):
                    path = shard.path
                    max_bytes -= path.stat().st_size
                    if max_bytes < 0 and path not in needed:
                        path.unlink()
                        continue
            writers.add(shard.origin.writer)
        self._finished.extend(place.writers_besides(writers).items())

    def taken(self) -> Iterator[Path]:
        """Yields the shards before the cursor that still exist, newest first."""
        place = self._place
        return (x.path for x in self._newest_first(place) if place.has_taken(x.origin))

    def untaken(self) -> list[Path]:
        """All other shards, newest first."""
        place = self._place
        return [x.path for x in self._newest_first(place) if not place.has_taken(x.origin)]

    def _newest_first(self, place: FileCursor) -> list[_Found]:
        folders = [self._root, *folder_watch.subfolders(self._root)]
        listings = ((folder, folder_watch.names_in(folder)) for folder in folders)
        return sorted(_shards_in(listings, place), reverse=True)

    def _look(self) -> None:
        self._forget_finished_writers()
        new = []
        for shard in _shards_in(self._watch.look(likely=[hour_folder(self._root)]), self._place):
            if self._place.has_taken(shard.origin):
                self._place.note_taken(shard.origin)
            else:
                new.append(shard)
        for shard in sorted(new):
            self._waiting.setdefault(shard.origin[:2], shard)

    def _forget_finished_writers(self) -> None:
        """A writer without files needs no entry, unless it has written since."""
        while self._finished:
            writer, last = self._finished.popleft()
            if self.cursor.get(writer) == last:
                self._place.forget(writer)


def _shards_in(listings: Iterable[tuple[Path, Iterable[str]]], place: FileCursor) -> list[_Found]:
    found = []
    for folder, names in listings:
        for name in names:
            if name.endswith(schema.SUFFIX) and not name.startswith("."):
                origin = Origin.of(name)
                found.append(_Found(place.time(origin), name, folder, origin))
    return found
