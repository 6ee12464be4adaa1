"""A run's place in tables of games, and going back in them. None of this needs Bigtable's client.

Games do not become whole in the order of their numbers. So the place in a table is the next number
to look at, and the gaps before it. A cursor holds:

    TABLE/START: END         for each range of games that is not yet taken
    TABLE#aside/START: END   for each range that a rollback has taken out of the run
    TABLE#id/IDENTITY: LAST  the table that these numbers belong to, and its counter as last seen

Others may share a table, so going back never changes it.
"""

from __future__ import annotations

from typing import Iterable, List, Mapping, Tuple

END = 10**10 - 1  # Beyond any game's number.
UNTIL_NOW = 0  # as an END: up to the last game that the table has when it is next opened

_ASIDE, _ID = "#aside", "#id"
# Only a writer that is still alive can fill a gap, and its gap is among the newest.
_MAX_GAPS = 2000

Ranges = List[Tuple[int, int]]  # of numbers, in order, from each start up to each end


def runs(numbers: Iterable[int]) -> Ranges:
    """Numbers as ranges."""
    found: Ranges = []
    for number in sorted(numbers):
        start = found.pop()[0] if found and found[-1][1] == number else number
        found.append((start, number + 1))
    return found


def without(ranges: Ranges, holes: Ranges) -> Ranges:
    """What is left of `ranges`. The holes may overlap."""
    left, first = [], 0
    for start, end in ranges:
        while first < len(holes) and holes[first][0] < end:
            hole_start, hole_end = holes[first]
            left.append((start, hole_start))
            start = max(start, hole_end)
            if hole_end > end:  # It may reach into the next range.
                break
            first += 1
        left.append((start, end))
    return [(start, end) for start, end in left if start < end]


def aside_prefix(table: str) -> str:
    return f"{table}{_ASIDE}/"


def _under(cursor: Mapping[str, int], prefix: str) -> Ranges:
    own = ((key, value) for key, value in cursor.items() if key.startswith(prefix))
    return sorted((int(key[len(prefix) :]), value) for key, value in own)


class TablePlace:
    """One table's part of a cursor, which it changes in place."""

    def __init__(self, table: str, cursor: dict[str, int]) -> None:
        self._cursor = cursor
        self._prefix = f"{table}/"
        self._aside_prefix = aside_prefix(table)
        self._id_prefix = f"{table}{_ID}/"

    @property
    def untaken(self) -> Ranges:
        """Empty only if the cursor does not know the table."""
        return _under(self._cursor, self._prefix)

    @untaken.setter
    def untaken(self, ranges: Ranges) -> None:
        self._store(self._prefix, ranges[-_MAX_GAPS:])

    @property
    def set_aside(self) -> Ranges:
        return _under(self._cursor, self._aside_prefix)

    @property
    def next_number(self) -> int:
        """The number after all that have been taken."""
        return self.untaken[-1][0]

    def remove(self, numbers: Iterable[int]) -> None:
        self.untaken = without(self.untaken, runs(numbers))

    def fits(self, identity: int, latest: int) -> bool:
        """Whether this is a place in the table that has this identity and counter."""
        for known, seen in _under(self._cursor, self._id_prefix):
            return identity == known and max(0, latest) >= seen
        return latest + 1 >= self.next_number  # A cursor of the first release tells no more.

    def note(self, identity: int, latest: int) -> None:
        self._store(self._id_prefix, [(identity, max(0, latest))])

    def start_at(self, number: int, identity: int, latest: int) -> None:
        """Forgets all else about the table."""
        self.untaken = [(number, END)]
        self._store(self._aside_prefix, [])
        self.note(identity, latest)

    def end_rollback(self, next_number: int) -> None:
        """Settles what was set aside `UNTIL_NOW`."""
        for start, end in self.set_aside:
            if end == UNTIL_NOW:
                self.untaken = [(next_number, END)]
                self._cursor[f"{self._aside_prefix}{start}"] = next_number

    def _store(self, prefix: str, pairs: Ranges) -> None:
        wanted = {f"{prefix}{start}": value for start, value in pairs}
        self._cursor.update(wanted)
        for key in [key for key in self._cursor if key.startswith(prefix) and key not in wanted]:
            del self._cursor[key]


def _next_numbers(cursor: Mapping[str, int]) -> dict[str, int]:
    """For each table, the number after all that have been taken."""
    numbers: dict[str, int] = {}
    for table, slash, start in (key.partition("/") for key in cursor):
        if slash and "#" not in table:
            numbers[table] = max(numbers.get(table, 0), int(start))
    return numbers


def rewound(then: Mapping[str, int], now: Mapping[str, int], later_games: int) -> dict[str, int]:
    """The cursor of `then`, with all games since set aside.

    For a table that `then` does not know, the last `later_games` games that were taken count. In
    one that has been emptied since, all games came later.
    """
    cursor, earlier = dict(then), _next_numbers(then)
    for table, number in _next_numbers(now).items():
        start, place = earlier.get(table, max(0, number - later_games)), TablePlace(table, cursor)
        for identity, latest in _under(now, f"{table}{_ID}/"):
            if table not in earlier:
                place.start_at(number, identity, latest)
            elif not place.fits(identity, latest):
                place.start_at(number, identity, latest)
                start = 0
        if not place.untaken:
            place.untaken = [(number, END)]
        cursor[f"{aside_prefix(table)}{start}"] = UNTIL_NOW
    return cursor


def has_tables(cursor: Mapping[str, int]) -> bool:
    return bool(_next_numbers(cursor))
