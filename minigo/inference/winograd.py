"""3x3 convolution by Winograd's F(3x3, 3x3), on the points 0, 1, -1, 2 and infinity.

For a 5x5 patch d and a 3x3 filter g, the 3x3 output tile is

    A' [(G g G') * (B' d B)] A

which takes 25 products where direct convolution takes 81. Summed over input channels, the
elementwise product becomes 25 matrix products of [tiles, in] by [in, out].

Activations are flat arrays of [boards, side, side, channels]. Channels are padded to whole
vectors. Each board is padded with zeros to whole tiles plus a border of one; nothing ever writes
to that padding.
"""

from typing import NamedTuple

import numpy as np

from minigo.inference.simd import LANES, Vector, aligned_zeros, load, maximum, splat, store
from minigo.jit import inline_kernel, kernel

# Tiles in a register block. Six vectors of sums, one of weights and a broadcast input take 15 of
# AVX2's 16 registers and 29 of NEON's 32.
BLOCK_ROWS = 6

_G = np.array([[3, 0, 0], [-3, -3, -3], [-1, 1, -1], [1, 2, 4], [0, 0, 6]]) / 6

Three = tuple[Vector, Vector, Vector]
Five = tuple[Vector, Vector, Vector, Vector, Vector]


class Scratch(NamedTuple):
    """Room for the transformed tiles of a few boards of one size."""

    size: int  # N
    side: int  # of a padded board
    rows: int  # tiles that there is room for, in whole register blocks
    patches: np.ndarray  # [25, rows, in]
    products: np.ndarray  # [25, rows, out]


def new_scratch(boards: int, size: int, channels: int) -> Scratch:
    """Scratch for layers of up to `channels` padded channels."""
    tiles = -(-size // 3)
    rows = -(-boards * tiles**2 // BLOCK_ROWS) * BLOCK_ROWS
    floats = 25 * rows * channels
    return Scratch(size, 3 * tiles + 2, rows, aligned_zeros(floats), aligned_zeros(floats))


def transform_filters(filters: np.ndarray) -> np.ndarray:
    """Turns padded [3, 3, in, out] filters into G g G', as [25, out / LANES, in, LANES]."""
    transformed = np.einsum("jb,ibcd->ijcd", _G, np.einsum("ia,abcd->ibcd", _G, filters))
    return transformed.reshape(25, filters.shape[2], -1, LANES).transpose(0, 2, 1, 3)


@inline_kernel
def _apply_b(d0: Vector, d1: Vector, d2: Vector, d3: Vector, d4: Vector) -> Five:
    """B' d, where B' is [2 -1 -2 1 0; 0 -2 -1 1 0; 0 2 -3 1 0; 0 -1 0 1 0; 0 2 -1 -2 1]."""
    odd = d3 - d1
    return (
        odd + splat(2.0) * (d0 - d2),
        odd - (d1 + d2),
        odd + splat(3.0) * (d1 - d2),
        odd,
        (d4 - d2) - splat(2.0) * odd,
    )


@inline_kernel
def _apply_a(m0: Vector, m1: Vector, m2: Vector, m3: Vector, m4: Vector) -> Three:
    """A' m, where A' is [1 1 1 1 0; 0 1 -1 2 0; 0 1 1 4 1]."""
    even = m1 + m2
    return m0 + even + m3, (m1 - m2) + splat(2.0) * m3, (even + m4) + splat(4.0) * m3


@inline_kernel
def _load_five(array: np.ndarray, at: int, step: int) -> Five:
    return (
        load(array, at),
        load(array, at + step),
        load(array, at + 2 * step),
        load(array, at + 3 * step),
        load(array, at + 4 * step),
    )


@inline_kernel
def _transform_patch(
    source: np.ndarray, at: int, across: int, down: int, patches: np.ndarray, to: int, step: int
) -> None:
    """B' d B for one vector of channels. Element (i, j) goes to `to + (5 i + j) * step`."""
    a = _apply_b(*_load_five(source, at, across))
    b = _apply_b(*_load_five(source, at + down, across))
    c = _apply_b(*_load_five(source, at + 2 * down, across))
    d = _apply_b(*_load_five(source, at + 3 * down, across))
    e = _apply_b(*_load_five(source, at + 4 * down, across))
    for j in range(5):
        column = _apply_b(a[j], b[j], c[j], d[j], e[j])
        for i in range(5):
            store(patches, to + (5 * i + j) * step, column[i])


@kernel
def _transform_input(source: np.ndarray, boards: int, channels: int, scratch: Scratch) -> None:
    down = scratch.side * channels
    step = scratch.rows * channels
    to = 0
    for board in range(boards):
        for row in range(0, scratch.size, 3):
            for col in range(0, scratch.size, 3):
                at = (board * scratch.side + row) * down + col * channels
                for lane in range(0, channels, LANES):
                    _transform_patch(source, at + lane, channels, down, scratch.patches, to, step)
                    to += LANES


@inline_kernel
def _multiply_block(
    patches: np.ndarray,
    at: int,
    depth: int,
    filters: np.ndarray,
    panel: int,
    products: np.ndarray,
    to: int,
    width: int,
) -> None:
    """[BLOCK_ROWS, depth] times [depth, LANES], with the sums held in registers."""
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(0.0)
    for k in range(depth):
        weights = load(filters, panel + k * LANES)
        # Unsigned indices spare Numba's check for negative ones.
        sum0 = sum0 + splat(patches[np.uintp(at + k)]) * weights
        sum1 = sum1 + splat(patches[np.uintp(at + k + depth)]) * weights
        sum2 = sum2 + splat(patches[np.uintp(at + k + 2 * depth)]) * weights
        sum3 = sum3 + splat(patches[np.uintp(at + k + 3 * depth)]) * weights
        sum4 = sum4 + splat(patches[np.uintp(at + k + 4 * depth)]) * weights
        sum5 = sum5 + splat(patches[np.uintp(at + k + 5 * depth)]) * weights
    store(products, to, sum0)
    store(products, to + width, sum1)
    store(products, to + 2 * width, sum2)
    store(products, to + 3 * width, sum3)
    store(products, to + 4 * width, sum4)
    store(products, to + 5 * width, sum5)


@kernel
def _multiply(filters: np.ndarray, tiles: int, depth: int, width: int, scratch: Scratch) -> None:
    """The 25 matrix products. Rows past `tiles` in the last block give results nobody reads."""
    for element in range(25):
        first = element * scratch.rows
        for lane in range(0, width, LANES):
            panel = (element * width + lane) * depth
            for row in range(first, first + tiles, BLOCK_ROWS):
                at, to = row * depth, row * width + lane
                _multiply_block(
                    scratch.patches, at, depth, filters, panel, scratch.products, to, width
                )


@inline_kernel
def _transform_tile(products: np.ndarray, at: int, step: int) -> tuple[Three, Three, Three]:
    """A' m A for one vector of channels, by rows."""
    a = _apply_a(*_load_five(products, at, 5 * step))
    b = _apply_a(*_load_five(products, at + step, 5 * step))
    c = _apply_a(*_load_five(products, at + 2 * step, 5 * step))
    d = _apply_a(*_load_five(products, at + 3 * step, 5 * step))
    e = _apply_a(*_load_five(products, at + 4 * step, 5 * step))
    return (
        _apply_a(a[0], b[0], c[0], d[0], e[0]),
        _apply_a(a[1], b[1], c[1], d[1], e[1]),
        _apply_a(a[2], b[2], c[2], d[2], e[2]),
    )


@kernel
def _transform_output(
    target: np.ndarray, board: int, bias: np.ndarray, skip: bool, floor: float, scratch: Scratch
) -> None:
    size, side, width = scratch.size, scratch.side, len(bias)
    at = board * (side // 3) ** 2 * width
    for row in range(0, size, 3):
        for col in range(0, size, 3):
            corner = ((board * side + row + 1) * side + col + 1) * width
            for lane in range(0, width, LANES):
                tile = _transform_tile(scratch.products, at, scratch.rows * width)
                at += LANES
                shift = load(bias, lane)
                for i in range(3):
                    for j in range(3):
                        if row + i < size and col + j < size:
                            to = corner + (i * side + j) * width + lane
                            value = tile[i][j] + shift
                            if skip:
                                value = value + load(target, to)
                            store(target, to, maximum(value, splat(floor)))


@kernel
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
    width = biases.shape[1]
    depth = len(filters) // (25 * width)
    _transform_input(source, boards, depth, scratch)
    _multiply(filters, boards * (scratch.side // 3) ** 2, depth, width, scratch)
    for board in range(boards):
        _transform_output(target, board, biases[board % len(biases)], skip, floor, scratch)
