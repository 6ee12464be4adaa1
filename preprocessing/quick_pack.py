"""Takes a shard from its file straight to the replay window's packed form, through Numba.

The file is unpacked and packed again piece by piece, each small enough to stay in the processor's
cache. Little of that holds Python's lock, so a trainer can go on beside it. Whatever is not plainly
a sound shard of self-play is left to `shards`, which reads it or names its fault.
"""

from __future__ import annotations

import contextlib
import math
from pathlib import Path
from typing import Iterator

import numpy as np
from zlib_ng import zlib_ng

from minigo import feature_sets, record_packing, record_scan
from minigo.errors import InputError
from minigo.game import MIN_BOARD_SIZE
from preprocessing import limits, packing, schema, shards, tfrecord
from preprocessing.packing import PackedShard
from preprocessing.quick_read import FLOAT_KEYS, KEYS, ROWS, new_places, require, texts
from preprocessing.schema import Shape

_PIECE_BYTES = 96 << 10  # of the file; it grows about ninefold
_MAX_RECORDS_IN_A_PIECE = 1024
_COLUMNS = record_packing.Columns(*(ROWS[key] for key in record_packing.Columns._fields))


def read(path: Path, shape: Shape) -> PackedShard | None:
    """What `packing.of_shard(shards.read(path))` gives, or None."""
    with contextlib.suppress(InputError, OSError, zlib_ng.error):  # type: ignore[arg-type]
        packer, rest = _Packer(shape), b""
        for piece in _pieces(path):
            rest = packer.add(rest + piece)
        require(not rest)
        return packer.result()
    return None


def _pieces(path: Path) -> Iterator[bytes]:
    stream = zlib_ng.decompressobj()
    with open(path, "rb", buffering=0) as file:
        while packed := file.read(_PIECE_BYTES):
            yield stream.decompress(packed)
    require(stream.eof and not stream.unused_data)


class _Packer:
    """Gathers the records of one file. Its methods raise an InputError to give up."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._dtype = packing.dtype(shape)
        self._form = record_packing.Form(
            columns=_COLUMNS,
            points=shape.board_size**2,
            planes=shape.arrays()["x"][-1],
            texts=texts([shape.input_features, schema.LAYOUT]),
            most_policy=1 + limits.ROUNDING / 2,  # Close calls are left to `shards`.
        )
        self._starts, self._ends = np.empty((2, _MAX_RECORDS_IN_A_PIECE), np.int64)
        self._places = new_places(_MAX_RECORDS_IN_A_PIECE)
        self._count = 0
        # For each piece so far: its packed rows as bytes, and its values.
        self._rows: list[np.ndarray] = []
        self._values: list[np.ndarray] = []
        self._games: dict[bytes, tuple[int, bytes]] = {}  # by id: the last record, and the moves

    def add(self, data: bytes) -> bytes:
        """Takes the whole records at the start of `data`, and returns the rest."""
        array, places = np.frombuffer(data, np.uint8), self._places
        count = record_scan.find_records(array, tfrecord.MAX_RECORD_BYTES, self._starts, self._ends)
        require(count != record_scan.FAILED)
        if count == 0:
            return data
        starts, ends = self._starts[:count], self._ends[:count]
        rows, ends_game = np.empty(count, self._dtype), np.empty(count, bool)
        boards = record_packing.Boards(
            planes=rows["planes"],
            legal=rows["legal"],
            policy=rows["policy"].view(np.uint16),
            ownership=rows["ownership"],
            ends_game=ends_game,
        )
        require(record_scan.find_values(array, starts, ends, KEYS, places))
        require(record_packing.pack_boards(array, places, self._form, boards))
        for row in ends_game.nonzero()[0].tolist():
            moves = self._bytes(data, schema.MOVES_KEY, row)
            self._games[self._bytes(data, "game_id", row)] = self._count + row, moves
        self._count += count
        self._rows.append(rows.view(np.uint8))
        self._values.append(places.values[:, :count].copy())
        rest = data[ends[-1] + record_scan.CHECKSUM_BYTES :]
        return self.add(rest) if count == _MAX_RECORDS_IN_A_PIECE else rest

    def result(self) -> PackedShard:
        require(self._count)
        columns = self._checked_numbers(np.hstack(self._values))
        packed = np.concatenate(self._rows).view(self._dtype)
        sign = columns["to_play"].astype(np.float32)
        for name, column in schema.movers_numbers(columns, sign, columns["value_target"]).items():
            packed[name] = column
        last_rows, moves = map(list, zip(*self._games.values()))
        last = {key: column[last_rows].tolist() for key, column in columns.items()}
        games = shards.summaries({**last, "game_id": list(self._games), schema.MOVES_KEY: moves})
        return PackedShard(self._shape, packed, games)

    def _checked_numbers(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """The column of each key that holds one number."""
        integers = values[[ROWS[key] for key in schema.INT_KEYS]]
        floats = values[[ROWS[key] for key in FLOAT_KEYS]].astype(np.uint32).view(np.float32)
        limits.require_all_within(schema.INT_KEYS, integers)
        limits.require_all_within(FLOAT_KEYS, floats)
        columns = {**dict(zip(schema.INT_KEYS, integers)), **dict(zip(FLOAT_KEYS, floats))}
        require((columns["format_version"] == schema.FORMAT_VERSION).all())
        require((columns["board_size"] == self._shape.board_size).all())
        require(columns["to_play"].all())
        return columns

    def _bytes(self, data: bytes, key: str, row: int) -> bytes:
        start = self._places.values[ROWS[key], row]
        return data[start : start + self._places.sizes[ROWS[key], row]]


def warm_up() -> None:
    """Uses the kernels of both quick readers once."""
    shape = Shape(MIN_BOARD_SIZE, feature_sets.DEFAULT)
    numbers = {**schema.defaults(shape), **shards.header(shape), "outcome": 0.0, "to_play": 1}
    arrays = {"x": bytes(math.prod(shape.arrays()["x"])), "pi": bytes(4 * len(numbers["legal"]))}
    record = shards.serialise({**numbers, **arrays})
    _Packer(shape).add(tfrecord.frames([record, record]))
