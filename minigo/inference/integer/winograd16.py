"""3x3 convolution in 16 bits by Winograd's method, for processors with no dot product of bytes.

Tiles are always 3x3, whose transforms of patches and products have small whole coefficients and so
are exact. One block of tiles goes through all three passes before the next, in the first cache:

    patches    [channels / LANES, elements, rows, LANES] int16
    products   [elements, rows, LANES] int32, for LANES output channels at a time
"""

from typing import NamedTuple

import numpy as np

from minigo.inference import staging, tiles
from minigo.inference.integer.instruction_sets import InstructionSet
from minigo.inference.integer.operands import (
    Finisher,
    Operands,
    RoundedFilters,
    levels,
)
from minigo.inference.staging import LANES, Value, Variable, load, loop, store

TILE = tiles.THREE
_ELEMENTS = TILE.span**2
_LARGEST_LEVEL = 900  # The transform of a patch multiplies by at most 36, and must fit int16.
_HEADROOM = 3  # over the largest value in the sample positions
_LARGEST_WEIGHT = 2**15 - 1
_LARGEST_SUM = 2**30  # Sums may wrap on the way, as long as each result fits int32.
_STRETCH = 8  # input channels in one round of the innermost loop


class Room(NamedTuple):
    """The levels of a few boards, and one block of their tiles."""

    levels: np.ndarray  # laid out as a float32 map, with a border of zeros
    tiles: np.ndarray  # [boards, tiles, 2]: the point at each patch's corner, and the board
    patches: np.ndarray
    products: np.ndarray


def _rows(isa: InstructionSet) -> int:
    """The tiles of a block, whose sums take twelve registers."""
    return 12 * isa.lanes // LANES


def new_room(
    isa: InstructionSet, boards: int, size: int, side: int, channels: int, swish: bool
) -> Room:
    lines = range(0, size, TILE.side)
    corners = [
        [((board * side + row) * side + col, board) for row in lines for col in lines]
        for board in range(boards)
    ]
    return Room(
        levels=staging.aligned_zeros(boards * side * side * channels, np.int16),
        tiles=np.array(corners),
        patches=staging.aligned_zeros(channels * _ELEMENTS * _rows(isa), np.int16),
        products=staging.aligned_zeros(_ELEMENTS * _rows(isa) * LANES, np.int32),
    )


def round_filters(
    isa: InstructionSet, filters: np.ndarray, depth: int, maxima: np.ndarray, swish: bool
) -> RoundedFilters:
    """Takes padded [3, 3, in, out]. The words are [out / LANES, elements, depth / 2, LANES]."""
    steps = _HEADROOM * np.maximum(maxima, 0.1 * swish) / _LARGEST_LEVEL
    per_level = (filters * steps[:, None])[:, :, : -(-depth // _STRETCH) * _STRETCH]
    transformed = TILE.transform_filters(per_level)
    from_sums = np.maximum(
        np.abs(transformed).max(axis=(0, 1)) / _LARGEST_WEIGHT,
        np.abs(per_level).sum(axis=(0, 1, 2)) * (_LARGEST_LEVEL / _LARGEST_SUM),
    ).clip(1e-30)
    rounded = np.rint(transformed / from_sums).astype(np.int16)
    words = rounded.reshape(_ELEMENTS, -1, 2, len(from_sums) // LANES, LANES)
    return RoundedFilters(
        words=words.transpose(3, 0, 1, 4, 2).ravel().view(np.int32),
        to_levels=(1 / steps).astype(np.float32),
        from_sums=from_sums.astype(np.float32),
        corrections=np.zeros(len(from_sums), np.float32),
    )


def _channels(room: Room, job: Operands) -> Value:
    """Of `room.levels`, which keeps one layout for all layers so that its border stays zero."""
    return room.levels.shape[0] // (room.tiles.shape[0] * job.side * job.side)


def _round_boards(room: Room, job: Operands) -> None:
    channels = _channels(room, job)
    for board in loop(job.boards):
        for lane in loop(job.depth, LANES):
            for row in loop(job.size):
                first = (board * job.side + row + 1) * job.side + 1
                for col in loop(job.size):
                    found = levels(job, first + col, lane, _LARGEST_LEVEL, 2 * _LARGEST_LEVEL)
                    signed = staging.convert(found, np.int16) - _LARGEST_LEVEL
                    store(room.levels, (first + col) * channels + lane, signed)


def _transform_patch(room: Room, job: Operands, block: int, tile: Value, row: Value) -> None:
    channels, steps = _channels(room, job), range(TILE.span)
    corner = load(room.tiles, 2 * tile, None)
    for lane in loop(job.depth, LANES):
        patch = (
            [load(room.levels, (corner + i * job.side + j) * channels + lane) for j in steps]
            for i in steps
        )
        to = lane // LANES * (_ELEMENTS * block) + row * LANES
        for j, column in enumerate(tiles.both_ways(TILE.apply_b, patch)):
            for i, vector in enumerate(column):
                store(room.patches, to + (i * TILE.span + j) * block, vector)


def _multiply(isa: InstructionSet, room: Room, job: Operands, out: Value, element: Value) -> None:
    """[rows, in] times [in, LANES], with the sums in registers."""
    rows, lanes, pairs = _rows(isa), range(0, LANES, isa.lanes), _STRETCH // 2
    words, stretches = (
        staging.viewed(room.patches, np.int32),
        (job.depth + _STRETCH - 1) // _STRETCH,
    )
    panel = (out // LANES * _ELEMENTS + element) * stretches * (pairs * LANES)
    filters = staging.viewed(job.filters.words, np.int32)
    sums = [[Variable(staging.splat(0, isa.lanes, np.int32)) for _ in lanes] for _ in range(rows)]
    for stretch in loop(stretches):
        group, half = stretch // (LANES // _STRETCH), stretch % (LANES // _STRETCH)
        at = (group * _ELEMENTS + element) * (rows * LANES // 2) + half * pairs
        for pair in range(pairs):
            first = panel + (stretch * pairs + pair) * LANES
            weights = [load(filters, first + lane, isa.lanes) for lane in lanes]
            for row, line in enumerate(sums):
                inputs = staging.broadcast(words, at + row * LANES // 2 + pair, isa.lanes)
                for total, column in zip(line, weights, strict=True):
                    total.value = isa.dot(total.value, inputs, column)
    for row, line in enumerate(sums):
        for lane, total in zip(lanes, line, strict=True):
            store(room.products, (element * rows + row) * LANES + lane, total.value)


def _transform_products(
    isa: InstructionSet, room: Room, job: Operands, tile: Value, row: Value, out: Value
) -> None:
    corner, board = (load(room.tiles, 2 * tile + index, None) for index in range(2))
    steps, block = range(TILE.span), _rows(isa) * LANES
    for lane in loop(LANES, isa.lanes):
        at, finisher = row * LANES + lane, Finisher(job, board, out + lane, isa.lanes)
        square = (
            [load(room.products, at + (i * TILE.span + j) * block, isa.lanes) for j in steps]
            for i in steps
        )
        for j, column in enumerate(tiles.both_ways(TILE.apply_a, square)):
            for i, sums in enumerate(column):
                finisher.write(corner + (i + 1) * job.side + j + 1, sums)


def convolve(isa: InstructionSet, room: Room, job: Operands) -> None:
    """To be staged."""
    _round_boards(room, job)
    count, rows = job.boards * room.tiles.shape[1], _rows(isa)
    for first in loop(count, rows):
        filled = staging.minimum(count - first, rows)
        for row in loop(filled):
            _transform_patch(room, job, rows * LANES, first + row, row)
        for out in loop(job.biases.shape[1], LANES):
            for element in loop(_ELEMENTS):
                _multiply(isa, room, job, out, element)
            for row in loop(filled):
                _transform_products(isa, room, job, first + row, row, out)
