"""Follows one table: finds its new games, fetches them ahead, and notices a fresh start."""

from __future__ import annotations

import math
import time
from typing import Callable, Dict, Iterator, List, NamedTuple, Sequence

from preprocessing import table_cursor
from preprocessing.bigtable import layout, scan
from preprocessing.bigtable.game_queue import END, GameQueue
from preprocessing.bigtable.layout import Entry, TableState
from preprocessing.table_cursor import TablePlace

POLL_SECONDS = 0.25
SCANS_AT_ONCE = 4  # More were no faster on the emulator, and each has a buffer.

_LISTED_AT_ONCE = 1024  # games
# Minigo's C++ writer sends a game's rows in any order. Its moves get this long to follow its count.
_LATE_SECONDS = 600.0
_PAUSE_SHARE = 0.25  # of the time that a game has been late, until it is asked for again

Records = Dict[Entry, List[bytes]]


class _LateGame(NamedTuple):
    """When a game was first found to lack records, and when it is asked for again."""

    since: float
    due: float


class Follower:
    """Hands out the whole games of a table, `size` at a time, and keeps their place in `cursor`.

    The cursor moves only for games that are handed out or given up, never for those fetched ahead.
    """

    def __init__(
        self,
        queue: GameQueue,
        cursor: dict[str, int],
        size: int,
        window_size: int,
        warn: Callable[[str], None],
    ) -> None:
        self.queue = queue
        self._place = place = TablePlace(queue.table.name, cursor)
        self._size = size
        self._window_size = window_size
        self._warn = warn
        self._fetches: Iterator[Records] = iter(())
        self._late: dict[int, _LateGame] = {}
        self._listed = 0  # games that `_fetches` still holds
        self._unlisted_from = 0
        self._latest = 0
        self._checked_at = self._idle_at = -math.inf
        state = queue.identified_state()
        if not place.untaken:
            self._start_anew(state)
        self._check(state)
        place.end_rollback(state.latest + 1)
        self._forget_fetches()

    @property
    def is_idle(self) -> bool:
        """Whether the table had nothing a moment ago."""
        return time.monotonic() - self._idle_at < POLL_SECONDS

    def take(self) -> Records:
        """The next whole games, or none. The table is asked for new ones at most once."""
        found = self._next_whole()
        if not found:
            self._look()
            found = self._next_whole()
        self._idle_at = -math.inf if found else time.monotonic()
        return found

    def skip_all(self) -> None:
        self._check()
        self._place.untaken = [(self._latest + 1, END)]
        self._forget_fetches()

    def backlog(self) -> int:
        """About how many games are waiting. It asks the table a few times a second at most."""
        if time.monotonic() - self._checked_at >= POLL_SECONDS:
            self._check()
        return self._listed + max(0, self._latest + 1 - self._unlisted_from)

    def taken(self) -> Iterator[Records]:
        """The whole games before the cursor that are not set aside, newest first."""
        for games in self._fetch(self._taken_parts()):
            if whole := {x: records for x, records in games.items() if len(records) == x.records}:
                yield whole

    def _taken_parts(self) -> Iterator[list[Entry]]:
        place, oldest = self._place, self.queue.entries([(0, END)], 1)
        left_out = sorted(place.untaken + place.set_aside)
        for end in range(place.next_number, oldest[0].number if oldest else END, -_LISTED_AT_ONCE):
            block = table_cursor.without([(max(0, end - _LISTED_AT_ONCE), end)], left_out)
            entries = self.queue.entries(block, 2 * _LISTED_AT_ONCE)
            for at in range(len(entries), 0, -self._size):
                yield entries[max(0, at - self._size) : at]

    def _fetch(self, parts: Iterator[list[Entry]]) -> Iterator[Records]:
        """From the games' copies where they have them, and else from their rows."""

        def start(part: list[Entry]) -> tuple[tuple[list[Entry], bool], scan.Scan]:
            of_copies = all(entry.game_id for entry in part)  # Minigo's games have neither.
            keys = layout.first_rows(part) if of_copies else layout.whole_games(part)
            return (part, of_copies), self.queue.scan(keys, of_copies)

        for (part, of_copies), found in scan.side_by_side(map(start, parts), SCANS_AT_ONCE):
            games = (layout.by_copy if of_copies else layout.by_game)(found, part)
            lacking = [x for x in part if of_copies and len(games[x]) != x.records]
            yield {**games, **self.queue.games(lacking)}

    def _look(self) -> None:
        """Lists the new games and the late ones that are due, and prepares to fetch them."""
        self._check()
        now, untaken = time.monotonic(), self._place.untaken
        fresh = table_cursor.without(untaken, table_cursor.runs(self._late))
        entries = self.queue.entries(fresh, _LISTED_AT_ONCE)
        is_all = len(entries) < _LISTED_AT_ONCE
        # Numbers may still be out, but a dead writer's games never come, so they are no backlog.
        self._unlisted_from = self._latest + 1 if is_all else entries[-1].number + 1
        due = [number for number, late in self._late.items() if late.due <= now][:_LISTED_AT_ONCE]
        again = self.queue.entries(table_cursor.runs(due), 2 * _LISTED_AT_ONCE)
        for deleted in set(due) - {entry.number for entry in again}:
            del self._late[deleted]
        entries = sorted(entries + again)
        parts = (entries[at : at + self._size] for at in range(0, len(entries), self._size))
        self._fetches, self._listed = self._fetch(parts), len(entries)

    def _next_whole(self) -> Records:
        # After a failure the fetches are over, and the next look lists their games again.
        for games in self._fetches:
            self._listed -= len(games)
            state = self._check()  # After the fetch, or its games might be those of a new table.
            if state is None:
                break
            whole = {x: records for x, records in games.items() if len(records) == x.records}
            lost = self._sort_out_late([entry for entry in games if entry not in whole], state)
            done = [entry.number for entry in whole] + lost
            self._place.remove(done)
            for number in done:
                self._late.pop(number, None)
            if whole:
                return whole
        return {}

    def _sort_out_late(self, entries: Sequence[Entry], state: TableState) -> list[int]:
        """Notes games that lack records, and returns the numbers of those that are given up."""
        now, trimmed, overdue = time.monotonic(), [], []
        for number in (entry.number for entry in entries):
            since = self._late[number].since if number in self._late else now
            self._late[number] = _LateGame(since, due=now + _PAUSE_SHARE * (now - since))
            if number < state.trimmed_before:
                trimmed.append(number)
            elif now - since > _LATE_SECONDS:
                overdue.append(number)
        if overdue:
            self._warn(
                f"after {_LATE_SECONDS:g} s, table {self.queue.table.name} still lacks records of "
                f"game {', '.join(map(str, overdue))}; skipping that"
            )
        return trimmed + overdue

    def _check(self, state: TableState | None = None) -> TableState | None:
        """The table's state, or None if the cursor was that of an earlier table and is reset."""
        state = state or self.queue.identified_state()
        self._latest, self._checked_at = state.latest, time.monotonic()
        if self._place.fits(state.identity, state.latest):
            self._place.note(state.identity, state.latest)
            return state
        self._warn(
            f"table {self.queue.table.name} was emptied or replaced; taking its games from the "
            "start"
        )
        self._start_anew(state)
        return None

    def _start_anew(self, state: TableState) -> None:
        first = state.window_start(self._window_size)
        self._place.start_at(first, state.identity, state.latest)
        self._forget_fetches()

    def _forget_fetches(self) -> None:
        self._fetches, self._late, self._listed = iter(()), {}, 0
        self._unlisted_from = max(1, self._place.next_number)
