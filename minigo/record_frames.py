"""Kernels that write a game's TFRecord frames, taking its first record as the pattern for all.

`minigo.record_scan` shows the form of a record. Within a game only a few keys change their values.
"""

from typing import NamedTuple

import numpy as np

from minigo.jit import inline_kernel, kernel, signed, unsigned
from minigo.record_scan import CHECKSUM_BYTES, checksum

_LENGTH_BYTES = 8
_HEADER_BYTES = _LENGTH_BYTES + CHECKSUM_BYTES
_MAX_VARINT_BYTES = 10
_NO_KEY = -1


class Changes(NamedTuple):
    """What differs among R records: K arrays, each of one size in all records, and J integers."""

    keys: tuple[np.ndarray, ...]  # K + J names as uint8, first those of the arrays
    arrays: tuple[np.ndarray, ...]  # K of [R, size] uint8
    integers: np.ndarray  # [J, R] int64


@kernel
def _put_bytes(out: np.ndarray, at: int, data: np.ndarray) -> int:
    """This and the other `_put` kernels write at `at`, and return the offset after that."""
    for index in range(len(data)):
        out[unsigned(at + index)] = data[index]
    return at + len(data)


@inline_kernel
def _put_little_endian(out: np.ndarray, at: int, number: int, size: int) -> int:
    for byte in range(size):
        out[at + byte] = number >> 8 * byte & 0xFF
    return at + size


@inline_kernel
def _varint_size(number: int) -> int:
    size = 1
    while size < _MAX_VARINT_BYTES and number >> 7 * size:
        size += 1
    return size


@inline_kernel
def _put_varint(out: np.ndarray, at: int, number: int) -> int:
    size = _varint_size(number)
    for byte in range(size):
        out[at + byte] = number >> 7 * byte & 0x7F | 0x80
    out[at + size - 1] &= 1 if number < 0 else 0x7F  # The tenth byte has only the 64th bit.
    return at + size


@inline_kernel
def _contents(data: np.ndarray, field: int) -> tuple[int, int]:
    """The start and the end of what the field at an offset holds."""
    at, length = field + 1, 0
    while True:
        length |= (signed(data[at]) & 0x7F) << 7 * (at - field - 1)
        at += 1
        if data[at - 1] < 0x80:
            return at, at + length


@inline_kernel
def _find_key(keys: tuple[np.ndarray, ...], name: np.ndarray) -> int:
    for index in range(len(keys)):
        is_same = len(keys[index]) == len(name)
        for at in range(len(name) if is_same else 0):
            is_same &= keys[index][at] == name[at]
        if is_same:
            return index
    return _NO_KEY


@kernel
def _put_entry(out: np.ndarray, at: int, entry: np.ndarray, changes: Changes, row: int) -> int:
    """An entry of the first record, with its value in record `row`. A value ends its entry."""
    name, feature = _contents(entry, _contents(entry, 0)[0])
    key = _find_key(changes.keys, entry[name:feature])
    if key == _NO_KEY:
        return _put_bytes(out, at, entry)
    if key < len(changes.arrays):
        value = changes.arrays[key][row]
        return _put_bytes(out, _put_bytes(out, at, entry[: len(entry) - len(value)]), value)
    numbers = changes.integers[key - len(changes.arrays)]
    old_size, new_size = _varint_size(numbers[0]), _varint_size(numbers[row])
    end = _put_varint(out, _put_bytes(out, at, entry[: len(entry) - old_size]), numbers[row])
    # The lengths of the entry, the feature, its list and the value take one byte each.
    for length in (1, feature + 1, feature + 3, feature + 5):
        out[at + length] = signed(entry[length]) + new_size - old_size
    return end


@inline_kernel
def _put_record(out: np.ndarray, at: int, first: np.ndarray, changes: Changes, row: int) -> int:
    entry, end = _contents(first, 0)
    length = end - entry
    for numbers in changes.integers:
        length += _varint_size(numbers[row]) - _varint_size(numbers[0])
    out[at] = first[0]
    at = _put_varint(out, at + 1, length)
    while entry < end:
        after = _contents(first, entry)[1]
        at, entry = _put_entry(out, at, first[entry:after], changes, row), after
    return at


@kernel
def _put_frames(out: np.ndarray, first: np.ndarray, changes: Changes) -> int:
    at = 0
    for row in range(changes.integers.shape[1]):
        start = at + _HEADER_BYTES
        end = _put_record(out, start, first, changes, row)
        after = _put_little_endian(out, at, end - start, _LENGTH_BYTES)
        _put_little_endian(out, after, checksum(out[at:after]), CHECKSUM_BYTES)
        at = _put_little_endian(out, end, checksum(out[start:end]), CHECKSUM_BYTES)
    return at


def frames(
    first: bytes, arrays: dict[str, np.ndarray], integers: dict[str, np.ndarray]
) -> np.ndarray:
    """The frames of R records, as uint8. They are like the `first` except for these keys.

    The `arrays` are [R, ...] and the `integers` [R]. Row 0 of each must be what `first` holds.
    """
    numbers = np.array(list(integers.values()), np.int64)
    count = numbers.shape[1]
    changes = Changes(
        keys=tuple(np.frombuffer(key.encode(), np.uint8) for key in (*arrays, *integers)),
        arrays=tuple(_as_bytes(array, count) for array in arrays.values()),
        integers=numbers,
    )
    # Each integer may grow, and so may the record's length.
    most = _HEADER_BYTES + len(first) + (len(integers) + 1) * _MAX_VARINT_BYTES + CHECKSUM_BYTES
    out = np.empty(count * most, np.uint8)
    return out[: _put_frames(out, np.frombuffer(first, np.uint8), changes)]


def _as_bytes(array: np.ndarray, rows: int) -> np.ndarray:
    """Kernels check no bounds, and Numba would compile anew for an array that is read-only."""
    if len(array) != rows:
        raise ValueError(f"an array has {len(array)} rows for {rows} records")
    return (array if array.flags.carray else array.copy()).reshape(rows, -1).view(np.uint8)


def warm_up() -> None:
    """With as many keys as self-play's records change, since Numba compiles for their number."""
    row = np.zeros(1, np.int64)
    frames(b"\x0a\x00", arrays=dict.fromkeys("abcd", row), integers=dict.fromkeys("ef", row))
