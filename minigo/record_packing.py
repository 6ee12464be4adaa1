"""A kernel that checks the boards in records, and packs them as the replay window holds them.

`minigo.record_scan` has found them. A board has N*N points, and one more action for passing.
"""

from typing import NamedTuple

import numpy as np

from minigo.jit import inline_kernel, kernel, signed, unsigned
from minigo.record_scan import Places, Texts, is_text, little_endian

_LOWEST_BITS = np.uint64(0x0101010101010101)  # of eight bytes
# A product with this has those bits in its top byte, with the first byte's as the highest.
_GATHERING = np.uint64(0x8040201008040201)
_ONE = 0x3F800000  # as a float32's bits
_LEAST_NORMAL_HALF = 0x38800000  # 2^-14


class Columns(NamedTuple):
    """Which of the keys of `Places` is which."""

    x: int
    pi: int
    legal: int
    ownership: int
    to_play: int
    game_id: int
    input_features: int
    input_layout: int


class Form(NamedTuple):
    """What the records must be like."""

    columns: Columns
    points: int
    planes: int
    texts: Texts  # the feature set's name, and the layout's
    most_policy: float  # that a record's may add up to


class Boards(NamedTuple):
    """The parts of R packed positions. Bits are in the order of `np.packbits`."""

    planes: np.ndarray  # [R, ceil(N*N * P / 8)] uint8
    legal: np.ndarray  # [R, ceil((N*N + 1) / 8)] uint8
    policy: np.ndarray  # [R, N*N + 1] uint16, the bits of float16
    ownership: np.ndarray  # [R, N*N] int8, for the player to move
    ends_game: np.ndarray  # [R] bool: whether no record of the same game follows here


@inline_kernel
def _pack_bits(values: np.ndarray, packed: np.ndarray) -> int:
    """Returns the highest value: 0, 1, or 2 for any higher."""
    seen, whole = np.uint64(0), len(values) // 8
    words = values[: 8 * whole].view(np.uint64)
    for index in range(whole):
        seen |= words[index]
        packed[index] = (words[index] * _GATHERING) >> np.uint64(56)
    if whole < len(packed):
        last = np.uint64(little_endian(values, 8 * whole, len(values) % 8))
        seen |= last
        packed[whole] = (last * _GATHERING) >> np.uint64(56)
    return 2 if seen & ~_LOWEST_BITS else int(seen > 0)


@inline_kernel
def _pack_policy(data: np.ndarray, legal: np.ndarray, packed: np.ndarray) -> float:
    """Rounds to the nearest float16, and returns the sum: infinity if a value is impossible."""
    values, all_bits = data.view(np.float32), data.view(np.uint32)
    faults = 0
    for action in range(len(packed)):
        bits = np.int64(all_bits[action])
        faults |= (bits > _ONE) | ((bits != 0) & (legal[action] == 0))
        # The exponent's bias falls from 127 to 15, and 13 bits go, with ties to even.
        normal = (bits - (112 << 23) + 0xFFF + (bits >> 13 & 1)) >> 13
        tiny = np.int32(np.rint(values[action] * np.float32(2**24)))
        packed[action] = normal if bits >= _LEAST_NORMAL_HALF else tiny
    total = np.float32(0)
    for action in range(len(packed)):
        total += values[action]
    return np.inf if faults else float(total)


@inline_kernel
def _turn_ownership(owners: np.ndarray, to_play: int, turned: np.ndarray) -> bool:
    """False if one is not -1, 0 or 1."""
    faults = 0
    for point in range(len(turned)):
        owner = signed(np.int8(owners[point]))
        faults |= (owner < -1) | (owner > 1)
        turned[point] = to_play * owner
    return faults == 0


@inline_kernel
def _fits(data: np.ndarray, places: Places, row: int, form: Form) -> bool:
    at, sizes, key = places.values[:, row], places.sizes[:, row], form.columns
    return (
        sizes[key.x] == form.points * form.planes
        and sizes[key.pi] == 4 * (form.points + 1)
        and sizes[key.legal] == form.points + 1
        and sizes[key.ownership] == form.points
        and is_text(data, at[key.input_features], sizes[key.input_features], form.texts, 0)
        and is_text(data, at[key.input_layout], sizes[key.input_layout], form.texts, 1)
    )


@inline_kernel
def _has_value_of_next(data: np.ndarray, places: Places, key: int, row: int) -> bool:
    if places.sizes[key, row] != places.sizes[key, row + 1]:
        return False
    one, other, differences = places.values[key, row], places.values[key, row + 1], 0
    for at in range(places.sizes[key, row]):
        differences |= data[unsigned(one + at)] ^ data[unsigned(other + at)]
    return differences == 0


@kernel
def pack_boards(data: np.ndarray, places: Places, form: Form, boards: Boards) -> bool:
    """Fills `boards` from as many records. False if one is out of the ordinary in any way."""
    count, key, points = len(boards.ends_game), form.columns, form.points
    for row in range(count):
        if not _fits(data, places, row, form):
            return False
        at = places.values[:, row]
        planes = data[at[key.x] : at[key.x] + points * form.planes]
        policy = data[at[key.pi] : at[key.pi] + 4 * (points + 1)]
        legal = data[at[key.legal] : at[key.legal] + points + 1]
        owners = data[at[key.ownership] : at[key.ownership] + points]
        is_sound = (
            _pack_bits(planes, boards.planes[row]) <= 1
            and _pack_bits(legal, boards.legal[row]) == 1
            and _pack_policy(policy, legal, boards.policy[row]) <= form.most_policy
            and _turn_ownership(owners, at[key.to_play], boards.ownership[row])
        )
        if not is_sound:
            return False
        is_last = row + 1 == count
        boards.ends_game[row] = is_last or not _has_value_of_next(data, places, key.game_id, row)
    return True
