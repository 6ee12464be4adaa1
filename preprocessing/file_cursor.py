"""A reader's place in a folder of shards, as a dict of numbers that a checkpoint can hold.

A shard is named `<milliseconds>-<writer>-<sequence>.tfrecord.zz`. The keys are:

    WRITER: SEQUENCE      the highest that has been taken
    WRITER-START: END     a gap below that, which has not
    WRITER+: MILLISECONDS how far its clock was behind the other shards when its first was taken

A file that anyone else has named is its own writer. Keys with a slash belong to `table_cursor`.
"""

from __future__ import annotations

import collections
import re
from typing import Container, Mapping, NamedTuple

from preprocessing import schema

_NAME = re.compile(r"(\d+)-([0-9a-f]+)-(\d+)" + re.escape(schema.SUFFIX))
_GAP = re.compile(r"([0-9a-f]+)-(\d+)")
_LATE = "+"
_LATE_MILLISECONDS = 60_000  # Less than this is the usual difference between hosts.


class Origin(NamedTuple):
    """What a shard's name tells."""

    writer: str
    sequence: int
    milliseconds: int  # since 1970; 0 if the name is not of ours

    @classmethod
    def of(cls, name: str) -> Origin:
        match = _NAME.fullmatch(name)
        return cls(match[2], int(match[3]), int(match[1])) if match else cls(name, 1, 0)


def is_writer(key: str) -> bool:
    return key.endswith(schema.SUFFIX) or key.isalnum()


def lateness(entries: Mapping[str, int], writer: str) -> int:
    """The milliseconds to add to a writer's times, to put its files in order with the others'."""
    return entries.get(writer + _LATE, 0)


class FileCursor:
    """Reads and moves a cursor, whose `entries` it changes in place."""

    def __init__(self, entries: Mapping[str, int]) -> None:
        self.entries = dict(entries)
        self._gaps: dict[str, list[range]] = collections.defaultdict(list)
        self._newest = 0  # of the `time` of the shards that are known to be taken
        for key, end in self.entries.items():
            if match := _GAP.fullmatch(key):
                self._gaps[match[1]].append(range(int(match[2]), end))

    def has_taken(self, shard: Origin) -> bool:
        is_below = shard.sequence <= self.entries.get(shard.writer, 0)
        return is_below and not any(shard.sequence in x for x in self._gaps.get(shard.writer, ()))

    def time(self, shard: Origin) -> int:
        """What to sort shards by. A clock that was set back does not make new ones seem old."""
        return shard.milliseconds + lateness(self.entries, shard.writer)

    def note_taken(self, shard: Origin) -> None:
        """Tells it of a shard that was taken before."""
        self._newest = max(self._newest, self.time(shard))

    def take(self, shard: Origin) -> None:
        writer, sequence, milliseconds = shard
        if writer not in self.entries and 0 < milliseconds < self._newest - _LATE_MILLISECONDS:
            self.entries[writer + _LATE] = self._newest + 1 - milliseconds
        self.note_taken(shard)
        highest = self.entries.get(writer, 0)
        self._add_gap(writer, range(highest + 1, sequence))
        self.entries[writer] = max(highest, sequence)
        for gap in [gap for gap in self._gaps.get(writer, ()) if sequence in gap]:
            self._gaps[writer].remove(gap)
            del self.entries[f"{writer}-{gap.start}"]
            self._add_gap(writer, range(gap.start, sequence))
            self._add_gap(writer, range(sequence + 1, gap.stop))

    def writers_besides(self, present: Container[str]) -> dict[str, int]:
        """The highest sequence number of each writer that is not `present`."""
        return {x: last for x, last in self.entries.items() if is_writer(x) and x not in present}

    def forget(self, writer: str) -> None:
        for gap in self._gaps.pop(writer, ()):
            del self.entries[f"{writer}-{gap.start}"]
        self.entries.pop(writer + _LATE, None)
        del self.entries[writer]

    def _add_gap(self, writer: str, gap: range) -> None:
        if gap:
            self._gaps[writer].append(gap)
            self.entries[f"{writer}-{gap.start}"] = gap.stop
