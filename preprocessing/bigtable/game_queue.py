"""Games as rows, and Minigo's watermark, by which a trainer waits for fresh ones.

A writer takes game numbers from the counter, writes the moves, and last each game's `ct_` row.
Only games with that row exist for readers, so a writer that dies leaves a gap, never half a game.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
import secrets
import time
from typing import Callable, Iterator, Mapping, Sequence

from minigo.errors import MinigoError
from minigo.game import TrainingGame
from preprocessing import shards
from preprocessing.bigtable import copies, layout, rows
from preprocessing.bigtable.layout import STATE_ROW, Entry, TableState
from preprocessing.bigtable.rows import KeyRange
from preprocessing.bigtable.scan import Scan, side_by_side
from preprocessing.bigtable.table import Patience, Table
from preprocessing.config import BigtableConfig
from preprocessing.table_cursor import END

MAX_RECORDS = 1000  # of a game; its rows count them in three digits
MAIN_SHARE = 0.9  # of training; games without resignation make the rest

_GAMES_PER_PAGE = 2048
_ROWS_PER_PAGE = 4096
_SCANS_AT_ONCE = 8
_IDENTITY_BITS = 53  # Any reader of JSON keeps these exact.


class GameQueue:
    """One table of games. It is created if it is missing."""

    def __init__(
        self,
        project_name: str,
        instance_name: str,
        table_name: str,
        patience: Patience | None = None,
    ) -> None:
        self.table = Table(project_name, instance_name, table_name, patience or Patience())

    def close(self) -> None:
        self.table.close()

    def state(self) -> TableState:
        return TableState.of(self.table.row(STATE_ROW))

    def identified_state(self) -> TableState:
        """The same, after giving the table a random identity if it has none."""
        while not (state := self.state()).identity:
            identity = layout.set_number(layout.IDENTITY, 1 + secrets.randbits(_IDENTITY_BITS - 1))
            self.table.change_if(STATE_ROW, rows.holds(layout.IDENTITY), otherwise=[identity])
        return state

    @property
    def latest_game_number(self) -> int:
        """The last number that a writer took; its game may not be whole yet."""
        return self.state().latest

    @latest_game_number.setter
    def latest_game_number(self, number: int) -> None:
        changes = [layout.set_number(layout.COUNTER, number)]
        if number < self.latest_game_number:  # Numbers will be used again, as in a new table.
            changes += map(rows.delete_cell, (layout.IDENTITY, layout.TRIMMED))
        self.table.write([(STATE_ROW, changes)])

    def window_start(self, games: int) -> int:
        """The first of the last `games` numbers."""
        return self.state().window_start(games)

    def read_wait_cell(self) -> int | None:
        """The game number that the next training waits for."""
        return self.state().wait

    def require_fresh_games(self, number_fresh: int) -> None:
        """Makes the next training wait for this many more games. 0 releases it."""
        _set_watermark(self.table, number_fresh)

    def release(self) -> None:
        """Lets the next training start at once. For a way out, so it only warns if it cannot."""
        try:
            _set_watermark(self.table.briefly(), 0)
        except MinigoError as error:
            self.table.patience.warn(f"the watermark is not released: {error}")

    def wait_for_fresh_games(
        self,
        poll_interval: float = 15.0,
        progress: Callable[[int, int], None] = lambda latest, wanted: None,
    ) -> None:
        """Returns once the counter has reached the wait cell, as that stands now.

        If the table is emptied meanwhile, it waits for the games that were still missing.
        """
        state = self.state()
        latest, wanted = state.latest, state.wait or 0
        while latest < wanted:
            progress(latest, wanted)
            time.sleep(poll_interval)
            before, latest = latest, self.latest_game_number
            if latest < before:
                self.table.patience.warn(f"table {self.table.name} was emptied or replaced")
                wanted -= before

    def put(self, games: Sequence[TrainingGame]) -> None:
        """Once this returns, the games are stored, each once."""
        records = [(played.game_id, list(shards.encode_game(played))) for played in games]
        bleakest = {
            played.game_id: (_nearest_record(played, low.move_number), low.value)
            for played in games
            if (low := played.bleakest)
        }
        self.put_records(records, bleakest)

    def put_records(
        self,
        games: Sequence[tuple[str, Sequence[bytes]]],
        bleakest: Mapping[str, tuple[int, float]] | None = None,
    ) -> None:
        """As `put`, for each game's id and serialised examples, and its bleakest record and value.

        A retry writes the same rows again. Only a counter's lost answer wastes numbers. If the
        table is emptied meanwhile, the games get new numbers, since it will give theirs out again.
        """
        while games:
            last = self.table.increment(STATE_ROW, layout.COUNTER, len(games))
            moves, counts = [], {}
            for number, (game_id, records) in enumerate(games, last - len(games) + 1):
                low = (bleakest or {}).get(game_id)
                own_moves, counts[number] = layout.game_rows(number, game_id, records, low)
                moves += own_moves
            self.table.write(moves)
            if self.latest_game_number < last:
                continue
            self.table.write(list(counts.values()))
            latest = self.latest_game_number
            if latest >= last:
                return
            stale = (key for number, (key, _) in counts.items() if number > latest)
            self.table.write([(key, [rows.DELETE_ROW]) for key in stale])

    def entries(self, ranges: Sequence[tuple[int, int]], limit: int) -> list[Entry]:
        """The first games with a `ct_` row whose numbers lie from each start up to each end."""
        keys = [layout.count_keys(start, end) for start, end in ranges]
        found = map(Entry.of, Scan(self.table, keys, limit=limit or None).result())
        return list({entry.number: entry for entry in found}.values())

    def pages(self, start: int, end: int = END) -> Iterator[list[Entry]]:
        """All such games from `start` up to `end`."""
        while page := self.entries([(start, end)], _GAMES_PER_PAGE):
            yield page
            start = page[-1].number + 1

    def scan(self, keys: Sequence[KeyRange], of_copies: bool = False) -> Scan:
        """A read of the records in some `g_` rows, or of the copies there."""
        keep = rows.holds(copies.COLUMN) if of_copies else rows.in_family(rows.TFEXAMPLE)
        return Scan(self.table, keys, keep)

    def records(self, games: Sequence[Entry], share: float = 1.0) -> Iterator[tuple[int, bytes]]:
        """Yields game numbers and examples, in order. Each example has the chance `share`."""
        scans = ((part, self.scan(keys)) for part, keys in layout.drawn(sorted(games), share))
        for part, found in side_by_side(scans, _SCANS_AT_ONCE):
            yield from layout.records_in(found, part)

    def games(self, entries: Sequence[Entry]) -> dict[Entry, list[bytes]]:
        """Each game's records, as far as the table has them."""
        return layout.by_game(self.scan(layout.whole_games(entries)).result(), entries)

    def trim(self, keep: int) -> int:
        """Deletes all but the last `keep` numbers' games, and returns how many whole ones went."""
        state = self.state()
        end = max(0, state.latest - keep + 1)
        if end > state.trimmed_before:  # By this, readers know why a game lacks records.
            self.table.write([(STATE_ROW, [layout.set_number(layout.TRIMMED, end)])])
        games = self._delete(*layout.count_keys(0, end))  # First, so that no half game shows.
        self._delete(*layout.move_keys(0, end))
        return games

    def _delete(self, start: str, end: str) -> int:
        count = 0
        while found := Scan(
            self.table, [(start, end)], rows.WITHOUT_VALUES, _ROWS_PER_PAGE
        ).result():
            self.table.write([(row.key, [rows.DELETE_ROW]) for row in found])
            count, start = count + len(found), found[-1].key.decode()
        return count


def _set_watermark(table: Table, games_ahead: int) -> None:
    wait = TableState.of(table.row(STATE_ROW)).latest + games_ahead
    table.write([(STATE_ROW, [layout.set_number(layout.WAIT, wait)])])


def _nearest_record(played: TrainingGame, move_number: int) -> int:
    return int(abs(played.move_numbers - move_number).argmin())


def open_queue(
    config: BigtableConfig, patience: Patience | None = None, suffix: str = ""
) -> GameQueue:
    """The patience's length comes from `config`."""
    patience = dataclasses.replace(patience or Patience(), seconds=config.cbt_patience)
    return GameQueue(config.cbt_project, config.cbt_instance, config.cbt_table + suffix, patience)


@contextlib.contextmanager
def open_queues(
    config: BigtableConfig, patience: Patience | None = None
) -> Iterator[tuple[GameQueue, GameQueue]]:
    """The main table, and that of games without resignation."""
    with contextlib.ExitStack() as stack:
        main, no_resign = (
            stack.enter_context(contextlib.closing(open_queue(config, patience, suffix)))
            for suffix in ("", "-nr")
        )
        yield main, no_resign


def set_fresh_watermark(
    game_queue: GameQueue,
    count_from: int,
    window_size: int,
    fresh_fraction: float = 0.05,
    minimum_fresh: int = 20_000,
) -> None:
    """After training on games up to `count_from`, sets what the next training waits for.

    Until the window has filled that is `minimum_fresh` games. Then it is `fresh_fraction` of the
    window, less those played meanwhile. The main table owes only its share of either.
    """
    if window_size > count_from:
        game_queue.require_fresh_games(int(MAIN_SHARE * minimum_fresh))
    else:
        played = max(0, game_queue.latest_game_number - count_from)  # It may have been emptied.
        owed = math.ceil(window_size * MAIN_SHARE * fresh_fraction)
        game_queue.require_fresh_games(max(0, owed - played))
