"""Rows, filters and mutations, in the terms of Bigtable's data API (google.bigtable.v2).

Filters and mutations are dictionaries with the fields of its messages.
"""

from __future__ import annotations

from typing import Any, Dict, Iterable, Iterator, NamedTuple, Tuple

METADATA, TFEXAMPLE = "metadata", "tfexample"  # the column families
SERVER_TIME = -1  # as a timestamp

Message = Dict[str, Any]
KeyRange = Tuple[str, str]  # from the first key, up to the second

NEWEST_CELLS: Message = {"cells_per_column_limit_filter": 1}
WITHOUT_VALUES: Message = {"strip_value_transformer": True}
DELETE_ROW: Message = {"delete_from_row": {}}


class StoredCell(NamedTuple):
    """One version of a column."""

    family: str
    qualifier: bytes
    microseconds: int
    value: bytes


class StoredRow(NamedTuple):
    """A row, as the chunks in which the server sent it.

    A chunk leaves out the family and qualifier that it shares with the one before. A large value
    comes in pieces, of which all but the last have a `value_size`.
    """

    key: bytes
    chunks: list[Any]

    @property
    def cells(self) -> list[StoredCell]:
        """A column's newest cell comes first."""
        cells, family, qualifier = [], "", b""
        pieces: list[Any] = []
        for chunk in self.chunks:
            family = chunk.family_name.value or family
            qualifier = chunk.qualifier.value if chunk.HasField("qualifier") else qualifier
            pieces.append(chunk)
            if not chunk.value_size:
                value = b"".join(piece.value for piece in pieces)
                cells.append(StoredCell(family, qualifier, pieces[0].timestamp_micros, value))
                pieces = []
        return cells

    def first_value(self) -> bytes:
        return self.chunks[0].value if len(self.chunks) == 1 else self.cells[0].value

    def cell(self, column: str) -> StoredCell | None:
        return next((cell for cell in self.cells if cell.qualifier == column.encode()), None)

    def value(self, column: str) -> bytes:
        """Empty if the column is missing."""
        return cell.value if (cell := self.cell(column)) else b""


def only(key: str) -> KeyRange:
    return key, f"{key}\0"


def chain(*filters: Message) -> Message:
    return {"chain": {"filters": filters}}


def in_family(family: str) -> Message:
    """A range rather than a pattern, which the emulator would compile again for each cell."""
    return {"column_range_filter": {"family_name": family}}


def holds(column: str, value: bytes | None = None) -> Message:
    """Matches if a column of `METADATA` exists and, if one is given, has that value now."""
    name = column.encode()
    columns = {"start_qualifier_closed": name, "end_qualifier_closed": name}
    filters = [{"column_range_filter": {"family_name": METADATA, **columns}}, NEWEST_CELLS]
    if value is not None:
        values = {"start_value_closed": value, "end_value_closed": value}
        filters.append({"value_range_filter": values})
    return chain(*filters)


def set_cell(
    column: str, value: bytes, microseconds: int = SERVER_TIME, family: str = METADATA
) -> Message:
    return {
        "set_cell": {
            "family_name": family,
            "column_qualifier": column.encode(),
            "timestamp_micros": microseconds,
            "value": value,
        }
    }


def delete_cell(column: str) -> Message:
    return {"delete_from_column": {"family_name": METADATA, "column_qualifier": column.encode()}}


def committed(chunks: Iterable[Any]) -> Iterator[StoredRow]:
    """The whole rows among a read's chunks. The server may take back a row that it has begun."""
    begun: list[Any] = []
    for chunk in chunks:
        begun.append(chunk)
        if chunk.commit_row:
            yield StoredRow(begun[0].row_key, begun)
            begun = []
        elif chunk.reset_row:
            begun = []
