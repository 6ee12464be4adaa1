"""Reads the shards that self-play writes several times as fast as `shards` does, through Numba.

Whatever is not plainly such a shard goes to `shards`, which reads it or names its fault. So both
give the same answers. Little of the work holds Python's lock, so a trainer can go on beside it.
"""

from __future__ import annotations

import contextlib
import math
from pathlib import Path

import google_crc32c
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from zlib_ng import zlib_ng

from minigo import record_scan
from minigo.errors import InputError
from minigo.record_scan import CHECKSUM_BYTES, FAILED, HEADER_BYTES
from preprocessing import limits, schema, shards, tfrecord
from preprocessing.schema import Shape
from preprocessing.shards import Shard

_MAX_BYTES = 1 << 28  # of a file, packed or not
_LEAST_RECORD_BYTES = 256  # Our keys alone take more.
_FLOAT_KEYS = (*schema.FLOAT_KEYS, schema.BLEAKEST_KEY)
_TAGS = {
    **dict.fromkeys([*schema.ARRAY_KEYS, *schema.TEXT_KEYS, schema.MOVES_KEY], record_scan.BYTES),
    **dict.fromkeys(_FLOAT_KEYS, record_scan.FLOATS),
    **dict.fromkeys(schema.INT_KEYS, record_scan.INTEGERS),
}
_KEYS = record_scan.Keys(
    names=np.array(list(_TAGS), bytes).view(np.uint8).reshape(len(_TAGS), -1),
    sizes=np.array([len(name) for name in _TAGS]),
    tags=np.array(list(_TAGS.values())),
)


def read(path: Path) -> Shard:
    """As `shards.read`."""
    with contextlib.suppress(InputError, OSError, zlib_ng.error):
        data = _contents(path)
        return _Records(data, *_checked_frames(data)).to_shard()
    return shards.read(path)


def decode(records: list[bytes]) -> Shard:
    """As `shards.decode`."""
    sizes = np.array([len(record) for record in records], np.int64)
    ends = sizes.cumsum()
    with contextlib.suppress(InputError):
        return _Records(b"".join(records), ends - sizes, ends).to_shard()
    return shards.decode(records)


def _require(condition: object) -> None:
    if not condition:
        raise InputError("it is not a plain shard")


def _contents(path: Path) -> bytes:
    _require(path.stat().st_size <= _MAX_BYTES)
    stream = zlib_ng.decompressobj()
    data = stream.decompress(path.read_bytes(), _MAX_BYTES)
    _require(stream.eof and not stream.unused_data)
    return data


def _rows(data: bytes, offsets: np.ndarray, size: int, dtype: str) -> np.ndarray:
    """[R, n]: the `size` bytes at each of R offsets."""
    return sliding_window_view(np.frombuffer(data, np.uint8), size)[offsets].view(dtype)


def _checked_frames(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The start and the end of each record, if all their checksums are right."""
    starts, ends = np.empty((2, len(data) // _LEAST_RECORD_BYTES), np.int64)
    count = record_scan.find_records(np.frombuffer(data, np.uint8), starts, ends)
    _require(count > 0)
    starts, ends = starts[:count], ends[:count]

    lengths, which = np.unique(ends - starts, return_inverse=True)
    _require(lengths[-1] <= tfrecord.MAX_RECORD_BYTES)
    headers = np.frombuffer(b"".join(map(tfrecord.frame_header, lengths.tolist())), np.uint8)
    stated = _rows(data, starts - HEADER_BYTES, HEADER_BYTES, "u1")
    _require(np.array_equal(stated, headers.reshape(-1, HEADER_BYTES)[which]))

    records = map(data.__getitem__, map(slice, starts.tolist(), ends.tolist()))
    checksums = tfrecord.masked(np.fromiter(map(google_crc32c.value, records), np.int64, count))
    _require(np.array_equal(_rows(data, ends, CHECKSUM_BYTES, "<u4")[:, 0], checksums))
    return starts, ends


class _Records:
    """Serialised examples that have all our keys, and where each value lies in them."""

    def __init__(self, data: bytes, starts: np.ndarray, ends: np.ndarray) -> None:
        places = record_scan.Places(
            values=np.empty((len(_TAGS), len(starts)), np.int64),
            sizes=np.full((len(_TAGS), len(starts)), FAILED, np.int64),
            order=np.zeros(len(_TAGS), np.int64),
        )
        _require(len(starts))
        _require(record_scan.find_values(np.frombuffer(data, "u1"), starts, ends, _KEYS, places))
        self._data = data
        self._values = dict(zip(_TAGS, places.values))
        self._sizes = dict(zip(_TAGS, places.sizes))

    def to_shard(self) -> Shard:
        shape = self._shape()
        columns = {key: self._values[key] for key in schema.INT_KEYS}
        columns.update({key: self._array(key, (), "<f4") for key in _FLOAT_KEYS})
        for key, dimensions in shape.arrays().items():
            columns[key] = self._array(key, dimensions, schema.ARRAY_KEYS[key])
        examples = shards.checked_examples(columns, shape, is_minigos=False)
        return Shard(shape, examples, self._games(columns), schema.LAYOUT)

    def _shape(self) -> Shape:
        version, size = self._values["format_version"], self._values["board_size"]
        _require((version == schema.FORMAT_VERSION).all() and (size == size[0]).all())
        limits.require_within("board_size", size[:1])
        for key in ("input_layout", "input_features"):
            texts = self._texts(key)
            _require((texts == texts[0]).all())
        _require(self._bytes("input_layout", 0) == schema.LAYOUT.encode())
        return Shape(int(size[0]), self._bytes("input_features", 0).decode(errors="replace"))

    def _games(self, columns: dict[str, np.ndarray]) -> list[shards.GameSummary]:
        """Only the last record of a game is looked at."""
        ids = self._texts("game_id")
        rows = [*np.flatnonzero((ids[1:] != ids[:-1]).any(axis=1)).tolist(), len(ids) - 1]
        last = {key: columns[key][rows].tolist() for key in (*schema.INT_KEYS, *_FLOAT_KEYS)}
        for key in ("game_id", schema.MOVES_KEY):
            last[key] = [self._bytes(key, row) for row in rows]
        return shards.summaries(last)

    def _array(self, key: str, dimensions: tuple[int, ...], dtype: str) -> np.ndarray:
        size = math.prod(dimensions) * np.dtype(dtype).itemsize
        _require(size and (self._sizes[key] == size).all())
        return _rows(self._data, self._values[key], size, dtype).reshape(-1, *dimensions)

    def _texts(self, key: str) -> np.ndarray:
        """[R, n] uint8, for texts of one length."""
        return self._array(key, (int(self._sizes[key][0]),), "u1")

    def _bytes(self, key: str, row: int) -> bytes:
        start = self._values[key][row]
        return self._data[start : start + self._sizes[key][row]]
