"""3x3 convolution in three passes: transform the patches, multiply, and transform back.

`tiles` has the transforms. Summed over input channels, the product of each element of a patch
becomes a matrix product of [tiles, in] by [in, out].

Activations are flat arrays of [boards, side, side, channels]. Channels are padded to whole groups
of LANES, and each board with zeros to whole tiles plus a border of one. Transformed tiles are

    [blocks of ROWS tiles, groups of channels, 1 + elements, ROWS, LANES]

so that every stride in an inner loop is a constant, and a register block's data lies together. A
patch fills all slots but the first. Each product goes one slot down, over what has just been read,
which halves the memory that passes through the cache.
"""

import functools
from typing import NamedTuple

import numpy as np

from minigo.inference import staging, tiles
from minigo.inference.staging import LANES, REGISTERS, WIDTH, Value, Variable, aligned_zeros, staged
from minigo.inference.tiles import Tile
from minigo.jit import kernel, view_kernel

# The tiles of a register block, whose sums take three quarters of the registers: 6 x 2 with AVX2,
# 6 x 4 with NEON, and 12 x 1 with AVX-512, where more rows would not pay for their padding.
ROWS = min(12, max(2, 3 * REGISTERS // 4 * WIDTH // LANES // 2 * 2))
_BLOCK = ROWS * LANES


class Scratch(NamedTuple):
    """Room for the transformed tiles of a few boards of one size."""

    size: int  # N
    side: int  # of a padded board
    tile: int  # the side of a tile
    group_step: int  # in `buffer`
    block_step: int
    buffer: np.ndarray


def new_scratch(boards: int, size: int, channels: int, tile: Tile) -> Scratch:
    """Scratch for layers of up to `channels` padded channels."""
    across = -(-size // tile.side)
    group_step = (1 + tile.span**2) * _BLOCK
    block_step = channels // LANES * group_step
    buffer = aligned_zeros(-(-boards * across**2 // ROWS) * block_step)
    return Scratch(size, tile.side * across + 2, tile.side, group_step, block_step, buffer)


def transform_filters(filters: np.ndarray, tile: Tile) -> np.ndarray:
    """Turns padded [3, 3, in, out] filters into G g G', as [elements, out / LANES, in, LANES]."""
    transformed = tile.transform_filters(filters)
    return transformed.reshape(tile.span**2, filters.shape[2], -1, LANES).transpose(0, 2, 1, 3)


def _register(array: Value, offset: Value) -> Value:
    return staging.load(array, offset, WIDTH)


def _patch_in(
    tile: Tile, source: Value, at: Value, across: Value, down: Value, patches: Value, to: Value
) -> None:
    """B' d B for one vector of channels."""
    steps = range(tile.span)
    patch = ([_register(source, at + i * down + j * across) for j in steps] for i in steps)
    for j, column in enumerate(tiles.both_ways(tile.apply_b, patch)):
        for i, vector in enumerate(column):
            staging.store(patches, to + (i * tile.span + j) * _BLOCK, vector)


def _tile_out(
    tile: Tile,
    skip: bool,
    products: Value,
    at: Value,
    bias: Value,
    lane: Value,
    floor: Value,
    target: Value,
    to: Value,
    across: Value,
    down: Value,
) -> None:
    """max(A' m A + bias, floor) for one vector of channels, on top of the target's if `skip`."""
    steps, shift = range(tile.span), _register(bias, lane)
    square = (
        [_register(products, at + (i * tile.span + j) * _BLOCK) for j in steps] for i in steps
    )
    for j, column in enumerate(tiles.both_ways(tile.apply_a, square)):
        for i, vector in enumerate(column):
            point = to + i * down + j * across
            vector = vector + (shift + _register(target, point) if skip else shift)
            staging.store(target, point, staging.maximum(vector, floor))


def _block_product(
    rows: int,
    buffer: Value,
    at: Value,
    step: Value,
    groups: Value,
    filters: Value,
    panel: Value,
    to: Value,
) -> None:
    """[rows, in] times [in, LANES], with the sums in registers. Groups of `in` lie `step` apart."""
    lanes = range(0, LANES, WIDTH)
    sums = [Variable(staging.splat(0.0, WIDTH)) for _ in range(rows * len(lanes))]
    for group in staging.loop(groups):
        inputs, weights = at + group * step, panel + group * LANES * LANES
        for k in range(LANES):
            staging.prefetch(filters, weights + (groups * LANES + k) * LANES)  # the next panel's
            columns = [_register(filters, weights + k * LANES + lane) for lane in lanes]
            for row in range(rows):
                value = staging.broadcast(buffer, inputs + row * LANES + k, WIDTH)
                for index, column in enumerate(columns):
                    sums[row * len(lanes) + index].value += value * column
    for index, total in enumerate(sums):
        staging.store(buffer, to + index * WIDTH, total.value)


@staged
def _clear(target: Value, start: Value, count: Value) -> None:
    for at in staging.loop(count, LANES):
        staging.store(target, start + at, staging.splat(0.0))


_patch3, _patch4 = (staged(functools.partial(_patch_in, t)) for t in (tiles.THREE, tiles.FOUR))
_set3, _add3, _set4, _add4 = (
    staged(functools.partial(_tile_out, tile, skip))
    for tile in (tiles.THREE, tiles.FOUR)
    for skip in (False, True)
)
_whole_block, _half_block = (
    staged(functools.partial(_block_product, n)) for n in (ROWS, ROWS // 2)
)


@kernel
def transform_input(source: np.ndarray, boards: int, channels: int, scratch: Scratch) -> None:
    down, step, patches = scratch.side * channels, scratch.group_step, scratch.buffer
    index = 0
    for board in range(boards):
        for row in range(0, scratch.size, scratch.tile):
            for col in range(0, scratch.size, scratch.tile):
                at = (board * scratch.side + row) * down + col * channels
                first = _BLOCK + index // ROWS * scratch.block_step + index % ROWS * LANES
                index += 1
                for lane in range(0, channels, WIDTH):
                    to = first + lane // LANES * step + lane % LANES
                    if scratch.tile == 3:
                        _patch3(source, at + lane, channels, down, patches, to)
                    else:
                        _patch4(source, at + lane, channels, down, patches, to)


@kernel
def multiply(
    filters: np.ndarray, element: int, count: int, depth: int, width: int, scratch: Scratch
) -> None:
    """One element of `count` tiles. Later rows of the last block give results that nobody reads."""
    groups, panels = depth // LANES, width // LANES
    step, buffer = scratch.group_step, scratch.buffer
    for out in range(panels):
        panel = (element * panels + out) * depth * LANES
        at, to = (1 + element) * _BLOCK, element * _BLOCK + out * step
        for left in range(count, 0, -ROWS):
            if left > ROWS // 2:
                _whole_block(buffer, at, step, groups, filters, panel, to)
            else:
                _half_block(buffer, at, step, groups, filters, panel, to)
            at, to = at + scratch.block_step, to + scratch.block_step


@kernel
def _transform_board(
    target: np.ndarray, board: int, bias: np.ndarray, skip: bool, floor: float, scratch: Scratch
) -> None:
    width, products = len(bias), scratch.buffer
    down, step = scratch.side * width, scratch.group_step
    index = board * (scratch.side // scratch.tile) ** 2
    for row in range(0, scratch.size, scratch.tile):
        for col in range(0, scratch.size, scratch.tile):
            corner = (board * scratch.side + row + 1) * down + (col + 1) * width
            first = index // ROWS * scratch.block_step + index % ROWS * LANES
            index += 1
            for lane in range(0, width, WIDTH):
                at = first + lane // LANES * step + lane % LANES
                where = products, at, bias, lane, floor, target, corner + lane, width, down
                if scratch.tile == 3:
                    _add3(*where) if skip else _set3(*where)
                else:
                    _add4(*where) if skip else _set4(*where)


@kernel
def _clear_overhang(target: np.ndarray, board: int, width: int, scratch: Scratch) -> None:
    """Puts back the zeros where the last tiles reach past the board."""
    size, side = scratch.size, scratch.side
    for row in range(1, side - 1):
        first = size + 1 if row <= size else 1
        _clear(target, ((board * side + row) * side + first) * width, (side - 1 - first) * width)


@kernel
def transform_output(
    target: np.ndarray, boards: int, biases: np.ndarray, skip: bool, floor: float, scratch: Scratch
) -> None:
    for board in range(boards):
        _transform_board(target, board, biases[board % len(biases)], skip, floor, scratch)
        if scratch.size + 2 < scratch.side:
            _clear_overhang(target, board, biases.shape[1], scratch)


@view_kernel
def convolve(
    source: np.ndarray,
    filters: np.ndarray,
    biases: np.ndarray,
    skip: bool,
    floor: float,
    target: np.ndarray,
    boards: int,
    scratch: Scratch,
) -> None:
    """Sets `target` to max(conv(source) + bias, floor), adding its old value first if `skip`.

    `filters` is flat, from `transform_filters`. `biases` is [1, out], or [boards, out] to give
    each board its own. `target` may be `source`.
    """
    elements, width = (scratch.tile + 2) ** 2, biases.shape[1]
    depth, count = len(filters) // (elements * width), boards * (scratch.side // scratch.tile) ** 2
    transform_input(source, boards, depth, scratch)
    for element in range(elements):
        multiply(filters, element, count, depth, width, scratch)
    transform_output(target, boards, biases, skip, floor, scratch)
