"""A convolution's passes over a batch, a few boards at a time, by Winograd's method.

The gradient of the source x is the convolution of the result's gradient d with the flipped filters
f. So the filters' gradient is that of sum(x * conv(d, f)), which shares d's transformed patches:

    df = G' [the sum over tiles of (B' d B) * (A x A')] G

Maps and tiles are laid out as `minigo.inference.winograd` describes.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from minigo.backprop import batch_norm
from minigo.inference import staging, tiles, winograd
from minigo.inference.staging import LANES, REGISTERS, WIDTH, Value, Variable, load, loop, staged
from minigo.inference.tiles import Tile
from minigo.inference.winograd import ROWS, Scratch
from minigo.jit import kernel

_BLOCK = ROWS * LANES
# The channels of d in a register block, whose sums take three quarters of the registers.
_CHANNELS = min(LANES, 3 * REGISTERS // 4 * WIDTH // LANES)


class Bench(NamedTuple):
    """One thread's room for a group of boards."""

    group: int
    scratch: Scratch
    source_tiles: np.ndarray  # A x A', laid out as the scratch's buffer
    gradient: np.ndarray  # d, as a map


def new_bench(group: int, size: int, width: int, channels: int) -> Bench:
    """For a trunk of `width` padded channels, and sources of up to `channels`."""
    scratch = winograd.new_scratch(group, size, channels, tiles.for_board(size))
    return Bench(
        group=group,
        scratch=scratch,
        source_tiles=staging.aligned_zeros(len(scratch.buffer)),
        gradient=staging.aligned_zeros(group * scratch.side**2 * width),
    )


def _spread_tile(
    tile: Tile, source: Value, at: Value, across: Value, down: Value, spread: Value, to: Value
) -> None:
    """A x A' for one vector of channels."""
    steps = range(tile.side)
    square = ([load(source, at + i * down + j * across, WIDTH) for j in steps] for i in steps)
    for j, column in enumerate(tiles.both_ways(tile.spread, square)):
        for i, vector in enumerate(column):
            staging.store(spread, to + (i * tile.span + j) * _BLOCK, vector)


_spread3, _spread4 = (staged(functools.partial(_spread_tile, t)) for t in (tiles.THREE, tiles.FOUR))


def _add_products(
    channels: range,
    bench: Bench,
    count: Value,
    patches: Value,
    tiles_at: Value,
    sums: Value,
    to: Value,
) -> None:
    """Adds [channels, tiles] times [tiles, LANES] to the sums."""
    places = [[to + row * LANES + lane for lane in range(0, LANES, WIDTH)] for row in channels]
    totals = [[Variable(load(sums, place, WIDTH)) for place in line] for line in places]
    for first in loop(count, ROWS):
        block = first // ROWS * bench.scratch.block_step
        for row in loop(staging.minimum(count - first, ROWS) * LANES, LANES):
            at = tiles_at + block + row
            columns = [load(bench.source_tiles, at + x, WIDTH) for x in range(0, LANES, WIDTH)]
            for channel, line in zip(channels, totals, strict=True):
                value = staging.broadcast(
                    bench.scratch.buffer, patches + block + row + channel, WIDTH
                )
                for total, column in zip(line, columns, strict=True):
                    total.value += value * column
    for line, line_places in zip(totals, places, strict=True):
        for total, place in zip(line, line_places, strict=True):
            staging.store(sums, place, total.value)


@staged
def _add_filter_gradient(
    bench: Bench, element: Value, count: Value, depth: Value, width: Value, sums: Value
) -> None:
    """`sums` is laid out as the transformed filters of conv(d, f), whose input is `width` deep."""
    slot, step = (1 + element) * _BLOCK, bench.scratch.group_step
    for out in loop(depth // LANES):
        for group in loop(width // LANES):
            to = ((element * (depth // LANES) + out) * width + group * LANES) * LANES
            for first in range(0, LANES, _CHANNELS):
                channels = range(first, min(LANES, first + _CHANNELS))
                patches, tiles_at = slot + group * step, slot + out * step
                _add_products(channels, bench, count, patches, tiles_at, sums, to)


@staged
def _fetch(flat_map: Value, first: Value, bench: Bench, element: Value) -> None:
    """Asks for one element's part of a group of boards, so that memory works during products."""
    span = bench.scratch.tile + 2
    share = bench.group * flat_map.shape[1] // (span * span * LANES) * LANES + LANES
    for at in loop(share, LANES):
        staging.prefetch(flat_map, first * flat_map.shape[1] + element * share + at)


@kernel
def _spread_source(source: np.ndarray, boards: int, depth: int, bench: Bench) -> None:
    scratch, spread = bench.scratch, bench.source_tiles
    down, index = scratch.side * depth, 0
    for board in range(boards):
        for row in range(0, scratch.size, scratch.tile):
            for col in range(0, scratch.size, scratch.tile):
                at = (board * scratch.side + row + 1) * down + (col + 1) * depth
                first = _BLOCK + index // ROWS * scratch.block_step + index % ROWS * LANES
                index += 1
                for lane in range(0, depth, WIDTH):
                    to = first + lane // LANES * scratch.group_step + lane % LANES
                    if scratch.tile == 3:
                        _spread3(source, at + lane, depth, down, spread, to)
                    else:
                        _spread4(source, at + lane, depth, down, spread, to)


@kernel
def forward(
    source: np.ndarray,
    filters: np.ndarray,
    shifts: np.ndarray,
    norm: batch_norm.Norm,
    gamma: np.ndarray,
    beta: np.ndarray,
    skip: np.ndarray,
    bench: Bench,
) -> None:
    """z = conv(source) + shifts, and then its batch norm. Maps are [B, flat], and shifts [B, C]."""
    result, moments = norm.z, norm.moments[norm.first :]
    scratch, width = bench.scratch, shifts.shape[1]
    depth = source.shape[1] // scratch.side**2
    for first in range(0, len(source), bench.group):
        end = min(len(source), first + bench.group)
        count = (end - first) * (scratch.side // scratch.tile) ** 2
        winograd.transform_input(source[first:].reshape(-1), end - first, depth, scratch)
        for element in range((scratch.tile + 2) ** 2):
            _fetch(result, first, bench, element)
            _fetch(source, end, bench, element)
            winograd.multiply(filters, element, count, depth, width, scratch)
        target = result[first:].reshape(-1)
        winograd.transform_output(target, end - first, shifts[first:], False, -math.inf, scratch)
        batch_norm.measure(result[first:end], scratch, moments[first:end])
    batch_norm.forward(norm, gamma, beta, skip, scratch)


@kernel
def backward(
    dy: np.ndarray,
    norm: batch_norm.Norm,
    source: np.ndarray,
    flipped: np.ndarray,
    filter_sums: np.ndarray,
    source_gradient: np.ndarray,
    adds: bool,
    bench: Bench,
) -> None:
    """Takes a gradient back through batch norm and its convolution.

    It adds to `filter_sums`, and sets `source_gradient` or `adds` to it, unless that is empty.
    """
    batch_norm.backward(norm, dy, bench.scratch)
    incoming = batch_norm.Gradient(dy, norm.z, norm.terms)
    scratch, width = bench.scratch, incoming.terms.shape[1]
    depth = source.shape[1] // scratch.side**2
    for first in range(0, len(source), bench.group):
        boards = min(len(source) - first, bench.group)
        count = boards * (scratch.side // scratch.tile) ** 2
        batch_norm.pass_back(incoming, first, boards, scratch, bench.gradient)
        winograd.transform_input(bench.gradient, boards, width, scratch)
        _spread_source(source[first:].reshape(-1), boards, depth, bench)
        for element in range((scratch.tile + 2) ** 2):
            _fetch(incoming.z, first + boards, bench, element)
            _fetch(incoming.g, first + boards, bench, element)
            _add_filter_gradient(bench, element, count, depth, width, filter_sums)
            _fetch(source, first + boards, bench, element)
            if len(source_gradient):
                _fetch(source_gradient, first, bench, element)
                winograd.multiply(flipped, element, count, width, depth, scratch)
        if len(source_gradient):
            target, zeros = source_gradient[first:].reshape(-1), incoming.terms[batch_norm.ZEROS :]
            winograd.transform_output(target, boards, zeros, adds, -math.inf, scratch)
