"""Batch norm with its skip connection and ReLU, in training. With n points in the batch:

    forward    y  = max(gamma * u + beta + skip, floor),  where u = (z - mean) / deviation
    backward   g  = dy where y > floor, and otherwise 0
               dz = gamma / deviation * (g - sum(g) / n - u * sum(g * u) / n)

Each direction has one pass that sums, board by board, and one that applies. Between them the
threads wait for each other. Maps are [boards, flat], with borders that stay zero.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from minigo.architecture import BATCH_NORM_EPSILON
from minigo.backprop.meeting import Seat, meet
from minigo.inference import staging
from minigo.inference.staging import LANES, Value, Variable, load, loop, staged, store
from minigo.inference.winograd import Scratch
from minigo.jit import inline_kernel, kernel

# The rows of a layer's `terms`, which are [TERMS, C].
TERMS = 10
MEAN, VARIANCE, UNBIASED_VARIANCE, SCALE, SHIFT = range(5)
GAMMA_GRADIENT, BETA_GRADIENT, SLOPE, OFFSET, ZEROS = range(5, TERMS)
_AHEAD = 1024  # floats. The processor's own prefetching stumbles over the borders.


class Norm(NamedTuple):
    """One batch norm, as one thread sees it."""

    z: np.ndarray
    y: np.ndarray
    floor: float
    terms: np.ndarray  # [TERMS, C]
    moments: np.ndarray  # [B, 2, C], from `measure`, for the boards of all threads
    sums: np.ndarray  # [B, 2, C], likewise, of g and of g * (z - mean)
    first: int  # this thread's first board among those
    seat: Seat


class Gradient(NamedTuple):
    """dz = SCALE * g + SLOPE * z + OFFSET, not yet computed."""

    g: np.ndarray
    z: np.ndarray
    terms: np.ndarray


def _rows(scratch: Scratch, board: Value, width: Value) -> Iterator[Value]:
    """Loops over a board. Yields where each row starts in a map."""
    for row in loop(scratch.size):
        yield ((board * scratch.side + row + 1) * scratch.side + 1) * width


def _vectors(scratch: Scratch, board: Value, width: Value) -> Iterator[tuple[Value, Value]]:
    """Loops over a board. Yields each vector's place in a map, and its first channel."""
    for start in _rows(scratch, board, width):
        for point in loop(scratch.size * width, width):
            for lane in loop(width, LANES):
                yield start + point + lane, lane


def _term(terms: Value, row: int, lane: Value) -> Value:
    return load(terms, row * terms.shape[1] + lane)


def _sum_boards(
    summands: Callable[[Value, Value], tuple[Value, Value]], scratch: Scratch, sums: Value
) -> None:
    """Fills [boards, 2, C] with each board's sums of two functions of a place and its channel."""
    boards, _, width = sums.shape
    for at in loop(boards * 2 * width, LANES):
        store(sums, at, staging.splat(0.0))
    for board in loop(boards):
        for start in _rows(scratch, board, width):  # Row by row keeps to the order of memory.
            for lane in loop(width, LANES):
                places = [(2 * board + index) * width + lane for index in range(2)]
                totals = [Variable(load(sums, place)) for place in places]
                for point in loop(scratch.size * width, width):
                    for total, value in zip(
                        totals, summands(start + point + lane, lane), strict=True
                    ):
                        total.value += value
                for total, place in zip(totals, places, strict=True):
                    store(sums, place, total.value)


@staged
def measure(z: Value, scratch: Scratch, moments: Value) -> None:
    """Fills [boards, 2, C] with each board's sums of z and of its square."""
    _sum_boards(lambda at, lane: (load(z, at), load(z, at) * load(z, at)), scratch, moments)


@inline_kernel
def _settle(
    moments: np.ndarray, points: int, gamma: np.ndarray, beta: np.ndarray, terms: np.ndarray
) -> None:
    """Fills the forward `terms` from the `moments` of the whole batch, which has `points`."""
    for channel in range(len(gamma)):
        total = squares = 0.0
        for board in range(len(moments)):
            total += np.float64(moments[board, 0, channel])
            squares += np.float64(moments[board, 1, channel])
        mean = total / points
        variance = abs(squares / points - mean * mean)
        scale = gamma[channel] / np.sqrt(variance + BATCH_NORM_EPSILON)
        terms[MEAN, channel], terms[VARIANCE, channel] = mean, variance
        terms[UNBIASED_VARIANCE, channel] = variance * points / (points - 1)
        terms[SCALE, channel], terms[SHIFT, channel] = scale, beta[channel] - scale * mean


@staged
def _apply(z: Value, terms: Value, skip: Value, floor: Value, scratch: Scratch, y: Value) -> None:
    def write(boards: Value, has_skip: bool) -> None:
        for board in loop(boards):
            for at, lane in _vectors(scratch, board, terms.shape[1]):
                for array in (z, y, skip) if has_skip else (z, y):
                    staging.prefetch(array, at + _AHEAD)
                value = load(z, at) * _term(terms, SCALE, lane) + _term(terms, SHIFT, lane)
                store(y, at, staging.maximum(value + load(skip, at) if has_skip else value, floor))

    write(skip.shape[0], has_skip=True)
    write(z.shape[0] - skip.shape[0], has_skip=False)


@kernel
def forward(
    norm: Norm, gamma: np.ndarray, beta: np.ndarray, skip: np.ndarray, scratch: Scratch
) -> None:
    """Fills `y` once all threads have measured. Without a skip connection, `skip` has no boards."""
    meet(norm.seat)
    _settle(norm.moments, len(norm.moments) * scratch.size**2, gamma, beta, norm.terms)
    _apply(norm.z, norm.terms, skip, norm.floor, scratch, norm.y)


@staged
def _mask(incoming: Gradient, y: Value, floor: Value, scratch: Scratch, sums: Value) -> None:
    def summands(at: Value, lane: Value) -> tuple[Value, Value]:
        for array in (y, incoming.g, incoming.z):
            staging.prefetch(array, at + _AHEAD)
        g = staging.if_greater(load(y, at), floor, load(incoming.g, at), 0.0)
        store(incoming.g, at, g)
        return g, g * (load(incoming.z, at) - _term(incoming.terms, MEAN, lane))

    _sum_boards(summands, scratch, sums)


@inline_kernel
def _settle_backward(sums: np.ndarray, points: int, terms: np.ndarray) -> None:
    """Fills the other `terms` from the `sums` of the whole batch, which has `points`."""
    for channel in range(terms.shape[1]):
        plain = weighted = 0.0
        for board in range(len(sums)):
            plain += np.float64(sums[board, 0, channel])
            weighted += np.float64(sums[board, 1, channel])
        variance, scale = terms[VARIANCE, channel] + BATCH_NORM_EPSILON, terms[SCALE, channel]
        slope = -scale * weighted / (variance * points)
        terms[GAMMA_GRADIENT, channel] = weighted / np.sqrt(variance)
        terms[BETA_GRADIENT, channel], terms[SLOPE, channel] = plain, slope
        terms[OFFSET, channel] = -scale * plain / points - slope * terms[MEAN, channel]


@inline_kernel
def backward(norm: Norm, dy: np.ndarray, scratch: Scratch) -> None:
    """Turns dy into g in place, and fills the `terms` that `pass_back` needs."""
    own_sums = norm.sums[norm.first : norm.first + len(dy)]
    _mask(Gradient(dy, norm.z, norm.terms), norm.y, norm.floor, scratch, own_sums)
    meet(norm.seat)
    _settle_backward(norm.sums, len(norm.sums) * scratch.size**2, norm.terms)


@staged
def pass_back(incoming: Gradient, first: Value, boards: Value, scratch: Scratch, dz: Value) -> None:
    """Fills `dz` for some boards from `first` on."""
    terms, skipped = incoming.terms, first * incoming.g.shape[1]
    for board in loop(boards):
        for at, lane in _vectors(scratch, board, terms.shape[1]):
            for array in (incoming.z, incoming.g):
                staging.prefetch(array, skipped + at + _AHEAD)
            base = load(incoming.z, skipped + at) * _term(terms, SLOPE, lane)
            scaled = load(incoming.g, skipped + at) * _term(terms, SCALE, lane)
            store(dz, at, scaled + (base + _term(terms, OFFSET, lane)))
