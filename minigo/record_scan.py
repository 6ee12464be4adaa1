"""Kernels that find the records in a TFRecord file, and the values in `tf.train.Example`s.

They know only the plain form that protobuf writes when each key has one value, and give up on
anything else. Every field there is a tag, a length and that many bytes:

    Example { 0x0A Features { 0x0A Entry { 0x0A key, 0x12 Feature { TAG List { 0x0A value }}}...}}

TAG tells a list of bytes, floats or integers. All offsets are into `data`, which is [D] uint8.
"""

from typing import NamedTuple

import numpy as np

from minigo.jit import inline_kernel, kernel, unsigned

BYTES, FLOATS, INTEGERS = 0x0A, 0x12, 0x1A  # the TAGs
HEADER_BYTES, CHECKSUM_BYTES = 12, 4  # before and after each record of a file
FAILED = -1
_FIRST_FIELD, _SECOND_FIELD = 0x0A, 0x12
_MAX_LENGTH_BYTES, _MAX_INTEGER_BYTES = 3, 10


class Keys(NamedTuple):
    """The K keys that each record must have."""

    names: np.ndarray  # [K, L] uint8, padded
    sizes: np.ndarray  # [K] int64, of the names
    tags: np.ndarray  # [K] int64


class Places(NamedTuple):
    """Where the values of R records are."""

    values: np.ndarray  # [K, R] int64: an integer itself, and else the offset of its bytes
    sizes: np.ndarray  # [K, R] int64, in bytes; FAILED until the key is found
    order: np.ndarray  # [K] int64, the keys as they came in the last record


@kernel
def find_records(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> int:
    """Fills in each record's offsets, and returns their number or FAILED. It checks no checksum."""
    count = at = 0
    while at < len(data):
        if at + HEADER_BYTES > len(data) or count == len(starts):
            return FAILED
        length = 0
        for byte in range(_MAX_LENGTH_BYTES):
            length |= np.int64(data[at + byte]) << 8 * byte
        starts[count] = at + HEADER_BYTES
        ends[count] = starts[count] + length
        at = ends[count] + CHECKSUM_BYTES
        count += 1
    return count if at == len(data) else FAILED


@inline_kernel
def _varint(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """The number at `at` and the offset after it, which is FAILED if it does not end by `end`."""
    number = shift = 0
    while at < end:
        byte = np.int64(data[unsigned(at)])
        number |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return number, at
    return 0, FAILED


@inline_kernel
def _field(data: np.ndarray, at: int, end: int, tag: int) -> tuple[int, int]:
    """The start and end of the contents of the field at `at`. Both are FAILED if there is none."""
    if not 0 <= at < end or data[unsigned(at)] != tag:
        return FAILED, FAILED
    length, start = _varint(data, at + 1, min(end, at + 1 + _MAX_LENGTH_BYTES))
    return (FAILED, FAILED) if start == FAILED or start + length > end else (start, start + length)


@inline_kernel
def _only_field(data: np.ndarray, at: int, end: int, tag: int) -> int:
    """The start of the contents of a field that reaches to `end`, or FAILED."""
    start, its_end = _field(data, at, end, tag)
    return start if its_end == end else FAILED


@inline_kernel
def _is_key(data: np.ndarray, start: int, end: int, keys: Keys, key: int) -> bool:
    if end - start != keys.sizes[key]:
        return False
    differences = 0
    for at in range(end - start):
        differences |= data[unsigned(start + at)] ^ keys.names[unsigned(key), unsigned(at)]
    return differences == 0


@inline_kernel
def _find_key(data: np.ndarray, start: int, end: int, keys: Keys, guess: int) -> int:
    if _is_key(data, start, end, keys, guess):
        return guess
    for key in range(len(keys.sizes)):
        if _is_key(data, start, end, keys, key):
            return key
    return FAILED


@inline_kernel
def _scan_record(data: np.ndarray, at: int, end: int, keys: Keys, places: Places, row: int) -> bool:
    at = _only_field(data, at, end, _FIRST_FIELD)
    for turn in range(len(keys.sizes)):
        entry, at = _field(data, at, end, _FIRST_FIELD)
        name, after_name = _field(data, entry, at, _FIRST_FIELD)
        key = _find_key(data, name, after_name, keys, places.order[turn])
        if key == FAILED or places.sizes[key, row] != FAILED:
            return False
        feature = _only_field(data, after_name, at, _SECOND_FIELD)
        values = _only_field(data, feature, at, keys.tags[key])
        value = _only_field(data, values, at, _FIRST_FIELD)
        if value == FAILED:
            return False
        places.order[turn], places.sizes[key, row] = key, at - value
        if keys.tags[key] == INTEGERS:
            value, after_value = _varint(data, value, min(at, value + _MAX_INTEGER_BYTES))
            if after_value != at:
                return False
        places.values[key, row] = value
    return at == end


@kernel
def find_values(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, keys: Keys, places: Places
) -> bool:
    """Fills in `places`. False unless each record has each key once, and no other."""
    for row in range(len(starts)):
        if not _scan_record(data, starts[row], ends[row], keys, places, row):
            return False
    return True


def warm_up() -> None:
    data, none = np.frombuffer(b"", np.uint8), np.zeros(0, np.int64)
    keys = Keys(np.zeros((0, 0), np.uint8), none, none)
    find_records(data, none, none)
    find_values(data, none, none, keys, Places(none.reshape(0, 0), none.reshape(0, 0), none))
