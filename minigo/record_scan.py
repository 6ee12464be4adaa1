"""Kernels that find the records in a TFRecord file, and the values in `tf.train.Example`s.

They know only the plain form that protobuf writes when each key has one value, and give up on
anything else. Every field there is a tag, a length and that many bytes:

    Example { 0x0A Features { 0x0A Entry { 0x0A key, 0x12 Feature { TAG List { 0x0A value }}}...}}

TAG tells a list of bytes, floats or integers. All offsets are into `data`, which is [D] uint8.
"""

from typing import NamedTuple

import numpy as np

from minigo.crc32c import crc32c
from minigo.jit import inline_kernel, kernel, signed, unsigned

BYTES, FLOATS, INTEGERS = 0x0A, 0x12, 0x1A  # the TAGs
CHECKSUM_BYTES = 4
FAILED = -1
_LENGTH_BYTES, _FLOAT_BYTES = 8, 4
_FIRST_FIELD, _SECOND_FIELD = 0x0A, 0x12
_MAX_LENGTH_BYTES, _MAX_INTEGER_BYTES = 3, 10  # as varints


class Texts(NamedTuple):
    """T short texts."""

    letters: np.ndarray  # [T, L] uint8, padded
    sizes: np.ndarray  # [T] int64


class Keys(NamedTuple):
    """The K keys that each record must have."""

    names: Texts
    tags: np.ndarray  # [K] int64


class Places(NamedTuple):
    """The values of up to R records."""

    values: np.ndarray  # [K, R] int64: an integer, a float32's bits, or the offset of bytes
    sizes: np.ndarray  # [K, R] int64, in bytes
    order: np.ndarray  # [K] int64, the keys as they came in the last record


@inline_kernel
def little_endian(data: np.ndarray, at: int, size: int) -> int:
    """The number in `size` bytes, where a constant size compiles to one load."""
    number = 0
    for byte in range(size):
        number |= signed(data[unsigned(at + byte)]) << 8 * byte
    return number


@kernel
def checksum(data: np.ndarray) -> int:
    """TFRecord's, which is a masked CRC-32C."""
    crc = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@inline_kernel
def _is_intact(data: np.ndarray, start: int, end: int) -> bool:
    """Whether the checksum that follows some bytes is theirs."""
    return checksum(data[start:end]) == little_endian(data, end, CHECKSUM_BYTES)


@kernel
def find_records(data: np.ndarray, max_length: int, starts: np.ndarray, ends: np.ndarray) -> int:
    """Fills in the whole records at the start of `data`, as many as fit, and counts them.

    Each has a length, its checksum, the data and its checksum. Any damage gives FAILED.
    """
    count = at = 0
    while count < len(starts) and at + _LENGTH_BYTES + CHECKSUM_BYTES <= len(data):
        length, start = little_endian(data, at, _LENGTH_BYTES), at + _LENGTH_BYTES + CHECKSUM_BYTES
        if not (_is_intact(data, at, at + _LENGTH_BYTES) and 0 <= length <= max_length):
            return FAILED
        at = start + length + CHECKSUM_BYTES
        if at > len(data):
            break
        if not _is_intact(data, start, start + length):
            return FAILED
        starts[count], ends[count] = start, start + length
        count += 1
    return count


@inline_kernel
def _varint(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """The number at `at` and the offset after it, which is FAILED if it does not end by `end`."""
    number = shift = 0
    while at < end:
        byte = signed(data[unsigned(at)])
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
    if at + 1 < end and data[unsigned(at + 1)] < 0x80:  # Most lengths take one byte.
        length, start = signed(data[unsigned(at + 1)]), at + 2
    else:
        length, start = _varint(data, at + 1, min(end, at + 1 + _MAX_LENGTH_BYTES))
    return (FAILED, FAILED) if start == FAILED or start + length > end else (start, start + length)


@inline_kernel
def _only_field(data: np.ndarray, at: int, end: int, tag: int) -> int:
    """The start of the contents of a field that reaches to `end`, or FAILED."""
    start, its_end = _field(data, at, end, tag)
    return start if its_end == end else FAILED


@inline_kernel
def is_text(data: np.ndarray, start: int, size: int, texts: Texts, which: int) -> bool:
    if size != texts.sizes[which]:
        return False
    letters, at = texts.letters[unsigned(which)], 0
    while at + 4 <= size and little_endian(data, start + at, 4) == little_endian(letters, at, 4):
        at += 4
    while at < size and data[unsigned(start + at)] == letters[unsigned(at)]:
        at += 1
    return at == size


@inline_kernel
def _find_key(data: np.ndarray, start: int, size: int, names: Texts, guess: int) -> int:
    if is_text(data, start, size, names, guess):
        return guess
    for key in range(len(names.sizes)):
        if is_text(data, start, size, names, key):
            return key
    return FAILED


@inline_kernel
def _scan_record(data: np.ndarray, at: int, end: int, keys: Keys, places: Places, row: int) -> bool:
    at = _only_field(data, at, end, _FIRST_FIELD)
    found = 0  # a bit for each key
    for turn in range(len(keys.tags)):
        entry, at = _field(data, at, end, _FIRST_FIELD)
        name, after_name = _field(data, entry, at, _FIRST_FIELD)
        key = _find_key(data, name, after_name - name, keys.names, places.order[turn])
        if key == FAILED or found >> key & 1:
            return False
        feature = _only_field(data, after_name, at, _SECOND_FIELD)
        values = _only_field(data, feature, at, keys.tags[key])
        value = _only_field(data, values, at, _FIRST_FIELD)
        size = at - value
        if value == FAILED or (keys.tags[key] == FLOATS and size != _FLOAT_BYTES):
            return False
        if keys.tags[key] == FLOATS:
            value = little_endian(data, value, _FLOAT_BYTES)
        elif keys.tags[key] == INTEGERS:
            value, after_value = _varint(data, value, min(at, value + _MAX_INTEGER_BYTES))
            if after_value != at:
                return False
        found |= 1 << key
        places.order[turn], places.values[key, row], places.sizes[key, row] = key, value, size
    return at == end


@kernel
def find_values(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, keys: Keys, places: Places
) -> bool:
    """Fills in `places` for some records. False unless each has each key once, and no other."""
    for row in range(len(starts)):
        if not _scan_record(data, starts[row], ends[row], keys, places, row):
            return False
    return True
