"""Minigo's rows: their keys, and what they hold. docs/formats.md has the table of them."""

from __future__ import annotations

import time
from typing import Iterable, Iterator, NamedTuple, Sequence, Tuple

import numpy as np

from preprocessing.bigtable import copies, rows
from preprocessing.bigtable.rows import KeyRange, Message, StoredRow
from preprocessing.table_cursor import runs

STATE_ROW = "table_state"
COUNTER, WAIT = "game_counter", "wait_for_game_number"
IDENTITY, TRIMMED = "table_id", "trimmed_before"  # Minigo has neither, and ignores them.

_ROWS_PER_SCAN = 768  # At 19x19 they about fill a stream's buffer.

RowChange = Tuple[str, Sequence[Message]]


class Entry(NamedTuple):
    """A game that has its `ct_` row in a table."""

    number: int
    records: int
    game_id: str  # empty in Minigo's tables

    @classmethod
    def of(cls, row: StoredRow) -> Entry:
        _, number, count = row.key.split(b"_")
        return cls(int(number), int(count), row.value("game_id").decode(errors="replace"))


class TableState(NamedTuple):
    """The numbers in the row `table_state`."""

    latest: int  # the last game number that a writer took
    wait: int | None
    identity: int  # The first reader sets it. It is 0 until then, and once the table is emptied.
    trimmed_before: int

    @classmethod
    def of(cls, row: StoredRow) -> TableState:
        values = {cell.qualifier: cell.value for cell in row.cells}

        def number(column: str) -> int | None:
            value = values.get(column.encode())
            return int.from_bytes(value, "big", signed=True) if value else None

        return cls(
            latest=number(COUNTER) or 0,
            wait=number(WAIT),
            identity=number(IDENTITY) or 0,
            trimmed_before=number(TRIMMED) or 0,
        )

    def window_start(self, games: int) -> int:
        """The first of the last `games` numbers. Minigo's importer starts at 0, writers at 1."""
        return 0 if 0 < games >= self.latest else self.latest - games + 1


def set_number(column: str, number: int) -> Message:
    return rows.set_cell(column, number.to_bytes(8, "big", signed=True))


def move_key(number: int, move: int) -> str:
    return f"g_{number:010d}_m_{move:03d}"


def count_keys(start: int, end: int) -> KeyRange:
    return f"ct_{max(0, start):010d}", f"ct_{max(0, end):010d}"


def move_keys(start: int, end: int) -> KeyRange:
    return f"g_{start:010d}", f"g_{end:010d}"


def whole_games(games: Iterable[Entry]) -> list[KeyRange]:
    return [move_keys(start, end) for start, end in runs(game.number for game in games)]


def drawn(games: Iterable[Entry], share: float) -> Iterator[tuple[list[Entry], list[KeyRange]]]:
    """Draws each record with the chance `share`. Yields some games and their drawn rows at a time.

    The counts tell which rows exist, so the server reads only those drawn. With a filter that
    samples, it would read them all.
    """
    rng = np.random.default_rng()
    part: list[Entry] = []
    keys: list[KeyRange] = []
    count = 0
    for game in games:
        moves = np.flatnonzero(rng.random(game.records) < share).tolist()
        for start, end in runs(moves):
            last_key = move_key(game.number, end - 1)
            keys.append((move_key(game.number, start), f"{last_key}\0"))
        part.append(game)
        count += len(moves)
        if count >= _ROWS_PER_SCAN:
            yield part, keys
            part, keys, count = [], [], 0
    if keys:
        yield part, keys


def records_in(found: Iterable[StoredRow], games: Iterable[Entry]) -> Iterator[tuple[int, bytes]]:
    """Each row's game number and record, without the rows beyond their game's count."""
    counts = {game.number: game.records for game in games}
    for row in found:
        _, digits, _, move = row.key.split(b"_")
        if int(move) < counts[(number := int(digits))]:
            yield number, row.first_value()


def by_game(found: Iterable[StoredRow], games: Sequence[Entry]) -> dict[Entry, list[bytes]]:
    records: dict[int, list[bytes]] = {game.number: [] for game in games}
    for number, record in records_in(found, games):
        records[number].append(record)
    return {game: records[game.number] for game in games}


def first_rows(games: Iterable[Entry]) -> list[KeyRange]:
    return [rows.only(move_key(game.number, 0)) for game in games]


def by_copy(found: Iterable[StoredRow], games: Sequence[Entry]) -> dict[Entry, list[bytes]]:
    """As `by_game`, from `first_rows` that hold only their copies."""
    cells = {row.key.decode(): row.first_value() for row in found}
    return {x: copies.records_in(cells.get(move_key(x.number, 0), b""), x.game_id) for x in games}


def game_rows(
    number: int, game_id: str, records: Sequence[bytes], bleakest: tuple[int, float] | None
) -> tuple[list[RowChange], RowChange]:
    """A game's `g_` rows and its `ct_` row. They carry their time, so a retry adds no version."""
    now = time.time_ns() // 1_000_000 * 1000  # Tables count in whole milliseconds.
    about = [
        rows.set_cell("move_count", b"%d" % len(records), now),
        rows.set_cell("game_id", game_id.encode(), now),
    ]
    moves: list[RowChange] = []
    for move, record in enumerate(records):
        cells = [
            rows.set_cell("example", record, now, rows.TFEXAMPLE),
            rows.set_cell("move", b"%d" % move, now),
        ]
        if bleakest and move == bleakest[0]:
            cells.append(rows.set_cell("bleakest_q", str(bleakest[1]).encode(), now))
        if move == 0:
            cells += [*about, rows.set_cell(copies.COLUMN, copies.dumps(game_id, records), now)]
        moves.append((move_key(number, move), cells))
    return moves, (f"ct_{number:010d}_{len(records)}", about)
