"""Games as rows, and Minigo's watermark, by which a trainer waits for fresh ones.

A writer takes game numbers from the counter, writes the moves, and last each game's `ct_` row.
Only games with that row exist for readers, so a writer that dies leaves a gap, never half a game.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
import time
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

from google.cloud.bigtable import data
from google.cloud.bigtable.data import row_filters

from minigo.errors import MinigoError
from minigo.game import TrainingGame
from preprocessing import shards
from preprocessing.bigtable.table import METADATA, TFEXAMPLE, Patience, Table
from preprocessing.config import BigtableConfig

END = 10**10 - 1  # Beyond any game's number.
MAX_RECORDS = 1000  # of a game; its rows count them in three digits
MAIN_SHARE = 0.9  # of training; games without resignation make the rest

_STATE_ROW = "table_state"
_COUNTER, _WAIT = "game_counter", "wait_for_game_number"
_GAMES_PER_PAGE = 2048
_ROWS_PER_PAGE = 4096
_RELEASE_SECONDS = 5.0


class Entry(NamedTuple):
    """A whole game in a table."""

    number: int
    records: int
    game_id: str  # empty in Minigo's tables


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

    @property
    def latest_game_number(self) -> int:
        """The last number that a writer took; its game may not be whole yet."""
        return self._state(_COUNTER) or 0

    @latest_game_number.setter
    def latest_game_number(self, number: int) -> None:
        self.table.write([(_STATE_ROW, [data.SetCell(METADATA, _COUNTER, number)])])

    def window_start(self, games: int) -> int:
        """The first of the last `games` numbers. Minigo's importer starts at 0, writers at 1."""
        latest = self.latest_game_number
        return 0 if 0 < games >= latest else latest - games + 1

    def read_wait_cell(self) -> int | None:
        """The game number that the next training waits for."""
        return self._state(_WAIT)

    def require_fresh_games(self, number_fresh: int) -> None:
        """Makes the next training wait for this many more games. 0 releases it."""
        wait = self.latest_game_number + number_fresh
        self.table.write([(_STATE_ROW, [data.SetCell(METADATA, _WAIT, wait)])])

    def release(self) -> None:
        """Lets the next training start at once. For a way out, so it only warns if it cannot."""
        patience = self.table.patience
        self.table.patience = Patience(min(patience.seconds, _RELEASE_SECONDS))
        try:
            self.require_fresh_games(0)
        except MinigoError as error:
            patience.warn(f"the watermark is not released: {error}")
        finally:
            self.table.patience = patience

    def wait_for_fresh_games(
        self,
        poll_interval: float = 15.0,
        progress: Callable[[int, int], None] = lambda latest, wanted: None,
    ) -> None:
        """Returns once the counter has reached the wait cell, as that stands now."""
        wanted = self.read_wait_cell() or 0
        while (latest := self.latest_game_number) < wanted:
            progress(latest, wanted)
            time.sleep(poll_interval)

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

        A retry writes the same rows again. Only a counter's lost answer wastes numbers.
        """
        if not games:
            return
        first = self.table.increment(_STATE_ROW, _COUNTER, len(games)) - len(games) + 1
        moves, counts = [], []
        for number, (game_id, records) in enumerate(games, first):
            about = [
                data.SetCell(METADATA, "move_count", str(len(records))),
                data.SetCell(METADATA, "game_id", game_id),
            ]
            low_move, low = (bleakest or {}).get(game_id, (None, None))
            for move, record in enumerate(records):
                cells = [
                    data.SetCell(TFEXAMPLE, "example", record),
                    data.SetCell(METADATA, "move", str(move)),
                ]
                if move == low_move:
                    cells.append(data.SetCell(METADATA, "bleakest_q", str(low)))
                moves.append((f"g_{number:010d}_m_{move:03d}", cells if move else cells + about))
            counts.append((f"ct_{number:010d}_{len(records)}", about))
        self.table.write(moves)
        self.table.write(counts)

    def entries(self, ranges: Sequence[tuple[int, int]], limit: int) -> list[Entry]:
        """The first whole games whose numbers lie from each start up to each end."""
        keys = [(f"ct_{start:010d}", f"ct_{end:010d}") for start, end in ranges if start < end]
        found = {}
        for row in self.table.read(keys, limit):
            _, number, count = row.row_key.split(b"_")
            game_id = b"".join(cell.value for cell in row if cell.qualifier == b"game_id")
            found[int(number)] = Entry(int(number), int(count), game_id.decode(errors="replace"))
        return list(found.values())

    def pages(self, start: int, end: int = END) -> Iterator[list[Entry]]:
        """All whole games from `start` up to `end`."""
        while page := self.entries([(start, end)], _GAMES_PER_PAGE):
            yield page
            start = page[-1].number + 1

    def records(self, games: Sequence[Entry], share: float = 1.0) -> Iterator[tuple[int, bytes]]:
        """Yields game numbers and examples, in order. The server draws a `share` below 1."""
        counts = {game.number: game.records for game in games}
        keep: row_filters.RowFilter = row_filters.FamilyNameRegexFilter(TFEXAMPLE)
        if share < 1:
            keep = row_filters.RowFilterChain([row_filters.RowSampleFilter(share), keep])
        for start, end in _runs(sorted(counts)):
            for row in self._scan(f"g_{start:010d}", f"g_{end:010d}", keep):
                _, number, _, move = row.row_key.split(b"_")
                if int(move) < counts[int(number)]:
                    yield int(number), row[0].value

    def games(self, entries: Sequence[Entry]) -> dict[Entry, list[bytes]]:
        """Each game's records."""
        found: dict[int, list[bytes]] = {entry.number: [] for entry in entries}
        for number, record in self.records(entries):
            found[number].append(record)
        return {entry: found[entry.number] for entry in entries}

    def trim(self, keep: int) -> int:
        """Deletes all but the last `keep` numbers' games, and returns how many whole ones went."""
        end = max(0, self.latest_game_number - keep + 1)
        games = self._delete("ct_", f"ct_{end:010d}")  # First, so that no half game shows.
        self._delete("g_", f"g_{end:010d}")
        return games

    def _delete(self, start: str, end: str) -> int:
        count, keys_only = 0, row_filters.StripValueTransformerFilter(True)
        while rows := self.table.read([(start, end)], _ROWS_PER_PAGE, keys_only):
            self.table.write([(row.row_key, [data.DeleteAllFromRow()]) for row in rows])
            count, start = count + len(rows), rows[-1].row_key.decode()
        return count

    def _scan(self, start: str, end: str, keep: row_filters.RowFilter) -> Iterator[data.Row]:
        """In pages, so that memory is bounded and an outage costs one page."""
        while True:
            rows = self.table.read([(start, end)], _ROWS_PER_PAGE, keep)
            yield from rows
            if len(rows) < _ROWS_PER_PAGE:
                return
            start = rows[-1].row_key.decode() + "\0"

    def _state(self, column: str) -> int | None:
        cells = (cell for row in self.table.read([(_STATE_ROW, _STATE_ROW + "\0")]) for cell in row)
        return next((int(c) for c in cells if c.qualifier == column.encode() and c.value), None)


def _nearest_record(played: TrainingGame, move_number: int) -> int:
    return int(abs(played.move_numbers - move_number).argmin())


def _runs(numbers: Sequence[int]) -> list[tuple[int, int]]:
    """Sorted numbers as ranges."""
    runs: list[tuple[int, int]] = []
    for number in numbers:
        start = runs.pop()[0] if runs and runs[-1][1] == number else number
        runs.append((start, number + 1))
    return runs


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
        played = game_queue.latest_game_number - count_from
        owed = math.ceil(window_size * MAIN_SHARE * fresh_fraction)
        game_queue.require_fresh_games(max(0, owed - played))
