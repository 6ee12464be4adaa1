"""Decodes self-play's records several times as fast as `shards` does, through Numba.

Whatever is not plainly such a record goes to `shards`, which reads it or names its fault. So both
give the same answers.
"""

from __future__ import annotations

import contextlib
import math
from typing import Iterable

import numpy as np

from minigo import record_scan
from minigo.errors import InputError
from preprocessing import limits, schema, shards
from preprocessing.schema import Shape
from preprocessing.shards import Shard


def texts(words: Iterable[str]) -> record_scan.Texts:
    encoded = [word.encode() for word in words]
    letters = np.array(encoded).view(np.uint8).reshape(len(encoded), -1)
    return record_scan.Texts(letters, sizes=np.array([len(word) for word in encoded]))


FLOAT_KEYS = (*schema.FLOAT_KEYS, schema.BLEAKEST_KEY)
_TAGS = {
    **dict.fromkeys([*schema.ARRAY_KEYS, *schema.TEXT_KEYS, schema.MOVES_KEY], record_scan.BYTES),
    **dict.fromkeys(FLOAT_KEYS, record_scan.FLOATS),
    **dict.fromkeys(schema.INT_KEYS, record_scan.INTEGERS),
}
KEYS = record_scan.Keys(names=texts(_TAGS), tags=np.array(list(_TAGS.values())))
ROWS = {key: row for row, key in enumerate(_TAGS)}  # in `Places`


def new_places(records: int) -> record_scan.Places:
    values, sizes = np.empty((2, len(ROWS), records), np.int64)
    return record_scan.Places(values, sizes, order=np.zeros(len(ROWS), np.int64))


def require(condition: object) -> None:
    """Gives up on a quick way, unless `condition` holds."""
    if not condition:
        raise InputError("it is not a plain shard")


def decode(records: list[bytes]) -> Shard:
    """As `shards.decode`."""
    with contextlib.suppress(InputError):
        return _Records(records).to_shard()
    return shards.decode(records)


class _Records:
    """Serialised examples that have all our keys, and where each value lies in them."""

    def __init__(self, records: list[bytes]) -> None:
        require(records)
        self._data = b"".join(records)
        array, places = np.frombuffer(self._data, np.uint8), new_places(len(records))
        lengths = np.array([len(record) for record in records])
        ends = lengths.cumsum()
        require(record_scan.find_values(array, ends - lengths, ends, KEYS, places))
        self._values = dict(zip(ROWS, places.values))
        self._sizes = dict(zip(ROWS, places.sizes))

    def to_shard(self) -> Shard:
        shape = self._shape()
        columns = {key: self._values[key] for key in schema.INT_KEYS}
        for key in FLOAT_KEYS:
            columns[key] = self._values[key].astype(np.uint32).view(np.float32)
        for key, dimensions in shape.arrays().items():
            columns[key] = self._array(key, dimensions, schema.ARRAY_KEYS[key])
        examples = shards.checked_examples(columns, shape, is_minigos=False)
        return Shard(shape, examples, self._games(columns), schema.LAYOUT)

    def _shape(self) -> Shape:
        version, size = self._values["format_version"], self._values["board_size"]
        require((version == schema.FORMAT_VERSION).all() and (size == size[0]).all())
        limits.require_within("board_size", size[:1])
        for key in ("input_layout", "input_features"):
            names = self._texts(key)
            require((names == names[0]).all())
        require(self._bytes("input_layout", 0) == schema.LAYOUT.encode())
        return Shape(int(size[0]), self._bytes("input_features", 0).decode(errors="replace"))

    def _games(self, columns: dict[str, np.ndarray]) -> list[shards.GameSummary]:
        """Only the last record of a game is looked at."""
        ids = self._texts("game_id")
        rows = [*np.flatnonzero((ids[1:] != ids[:-1]).any(axis=1)).tolist(), len(ids) - 1]
        last = {key: columns[key][rows].tolist() for key in (*schema.INT_KEYS, *FLOAT_KEYS)}
        for key in ("game_id", schema.MOVES_KEY):
            last[key] = [self._bytes(key, row) for row in rows]
        return shards.summaries(last)

    def _array(self, key: str, dimensions: tuple[int, ...], dtype: str) -> np.ndarray:
        size = math.prod(dimensions) * np.dtype(dtype).itemsize
        require(size and (self._sizes[key] == size).all())
        offsets = len(self._data) - size + 1
        from_each_offset = np.ndarray((offsets, size), np.uint8, self._data, strides=(1, 1))
        return from_each_offset[self._values[key]].view(dtype).reshape(-1, *dimensions)

    def _texts(self, key: str) -> np.ndarray:
        """[R, n] uint8, for texts of one length."""
        return self._array(key, (int(self._sizes[key][0]),), "u1")

    def _bytes(self, key: str, row: int) -> bytes:
        start = self._values[key][row]
        return self._data[start : start + self._sizes[key][row]]
