"""3x3 convolution in 8 bits, for processors with a dot product of four bytes.

A board's levels are bytes in [channels / LANES, points, LANES]. Its rows lie end to end with one
border point between them, so that any RUN points in a line have their neighbours at fixed offsets.
A register block holds the sums of such a run: on 9x9 that is one row.
"""

from typing import NamedTuple

import numpy as np

from minigo.inference import staging
from minigo.inference.integer.instruction_sets import InstructionSet
from minigo.inference.integer.operands import (
    Finisher,
    Operands,
    RoundedFilters,
    levels,
)
from minigo.inference.staging import LANES, Value, Variable, load, loop

RUN = 9
_TOP = 255
_HEADROOM = 1.5  # over the sample positions' largest value. Clipping costs more than coarse levels.
_LARGEST_WEIGHT = 127
_WORDS = LANES // 4  # for each point
# Swish goes down to -0.28, so there the lowest levels stand for negative values.
_SWISH_ZERO, _SWISH_DEPTH = 24, 0.28


class Room(NamedTuple):
    """The levels of one board, and the runs that cover it."""

    zero: float  # the level of 0.0
    levels: np.ndarray  # [groups, points * LANES]
    starts: np.ndarray  # [runs, 3]: the first point, and the first filter row and their number
    targets: np.ndarray  # [runs, RUN]: each point's place in a float32 map


def _zero(swish: bool) -> int:
    return _SWISH_ZERO if swish else 0


def _lowest(isa: InstructionSet) -> int:
    """The byte that stands for level 0."""
    return int(np.iinfo(isa.activations).min)


def new_room(
    isa: InstructionSet, boards: int, size: int, side: int, channels: int, swish: bool
) -> Room:
    stride, border = size + 1, _zero(swish) + _lowest(isa)
    places = {
        (row + 1) * stride + col + 1: (row + 1) * side + col + 1
        for row in range(size)
        for col in range(size)
    }
    starts, targets, covered = [], [], 0
    for first in places:
        if first >= covered:
            covered = first + RUN
            # Filter rows that meet only a border of zeros add nothing.
            skips_top = border == 0 and covered <= 2 * stride
            skips_bottom = border == 0 and first > size * stride
            starts.append((first, int(skips_top), 3 - skips_top - skips_bottom))
            targets.append([places.get(point, 0) for point in range(first, covered)])
    points = (size + 2) * stride + 1 + RUN
    memory = staging.aligned_zeros(channels * points, isa.activations)
    memory[:] = border
    return Room(
        zero=float(_zero(swish)),
        levels=memory.reshape(channels // LANES, -1),
        starts=np.array(starts),
        targets=np.array(targets),
    )


def _rounded_keeping_sums(filters: np.ndarray) -> np.ndarray:
    """Rounds [3, 3, in, out] so that each filter's sum stays right too.

    Neighbouring points hold similar values, so errors that add up to zero mostly cancel.
    """
    taps = filters.reshape(9, -1)
    rounded = np.rint(taps)
    missing = np.rint((taps - rounded).sum(axis=0))
    while len(wrong := np.flatnonzero(missing)):
        way = np.sign(missing[wrong])
        nearest = ((taps[:, wrong] - rounded[:, wrong]) * way).argmax(axis=0)
        rounded[nearest, wrong] += way
        missing[wrong] -= way
    return rounded.clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT).reshape(filters.shape)


def round_filters(
    isa: InstructionSet, filters: np.ndarray, depth: int, maxima: np.ndarray, swish: bool
) -> RoundedFilters:
    """Takes padded [3, 3, in, out]. The words are [out / lanes, 3, depth / 4, 3, lanes]."""
    zero = _zero(swish)
    steps = np.maximum(_HEADROOM * maxima / (_TOP - zero), _SWISH_DEPTH / zero if swish else 0)
    per_level = filters * steps[:, None]
    from_sums = np.abs(per_level).max(axis=(0, 1, 2)).clip(1e-30) / _LARGEST_WEIGHT
    rounded = _rounded_keeping_sums(np.nan_to_num(per_level / from_sums, posinf=0, neginf=0))
    of_zeros = (zero + _lowest(isa)) * rounded.sum(axis=(0, 1, 2)) * from_sums
    quads = -(-depth // 4)
    words = rounded[:, :, : 4 * quads].astype(np.int8).reshape(3, 3, quads, 4, -1, isa.lanes)
    return RoundedFilters(
        words=words.transpose(4, 0, 2, 1, 5, 3).ravel().view(np.int32),
        to_levels=(1 / steps).astype(np.float32),
        from_sums=from_sums.astype(np.float32),
        corrections=(-of_zeros).astype(np.float32),
    )


def _round_board(isa: InstructionSet, room: Room, job: Operands, board: Value) -> None:
    for lane in loop(job.depth, LANES):
        group = lane // LANES * room.levels.shape[1]
        for row in loop(job.size):
            point = (board * job.side + row + 1) * job.side + 1
            to = group + ((row + 1) * (job.size + 1) + 1) * LANES
            for col in loop(job.size):
                found = levels(job, point + col, lane, room.zero, _TOP) + _lowest(isa)
                staging.store(
                    room.levels, to + col * LANES, staging.convert(found, isa.activations)
                )


def _sum_run(
    isa: InstructionSet, room: Room, job: Operands, run: Value, vectors: list[Value]
) -> list[list[Variable]]:
    """The sums for some vectors of output channels, [vectors][RUN]."""
    start, first_row, rows = (load(room.starts, 3 * run + index, None) for index in range(3))
    words, quads = staging.viewed(room.levels, np.int32), (job.depth + 3) // 4
    filters = staging.viewed(job.filters.words, np.int32)
    sums = [[Variable(staging.splat(0, isa.lanes, np.int32)) for _ in range(RUN)] for _ in vectors]
    for count in loop(rows):
        row = first_row + count
        leftmost = (start - 1 + (row - 1) * (job.size + 1)) * _WORDS
        for quad in loop(quads):
            at = leftmost + quad // _WORDS * (room.levels.shape[1] // 4) + quad % _WORDS
            panels = [((vector * 3 + row) * quads + quad) * (3 * isa.lanes) for vector in vectors]
            taps = [
                [load(filters, panel + col * isa.lanes, isa.lanes) for col in range(3)]
                for panel in panels
            ]
            for neighbour in range(RUN + 2):  # Each is loaded once, for up to three points.
                inputs = staging.broadcast(words, at + neighbour * _WORDS, isa.lanes)
                for point in range(max(0, neighbour - 2), min(RUN, neighbour + 1)):
                    for line, weights in zip(sums, taps, strict=True):
                        total = line[point]
                        total.value = isa.dot(total.value, inputs, weights[neighbour - point])
    return sums


def _convolve_vectors(
    isa: InstructionSet, room: Room, job: Operands, board: Value, vectors: list[Value]
) -> None:
    corner = board * job.side * job.side
    for run in loop(room.starts.shape[0]):
        for vector, line in zip(vectors, _sum_run(isa, room, job, run, vectors), strict=True):
            finisher = Finisher(job, board, vector * isa.lanes, isa.lanes)
            for point, total in enumerate(line):
                finisher.write(corner + load(room.targets, run * RUN + point, None), total.value)


def convolve(isa: InstructionSet, room: Room, job: Operands) -> None:
    """To be staged."""
    count = job.biases.shape[1] // isa.lanes
    together = isa.registers // (RUN + 4)  # Each vector takes RUN sums and three taps.
    for board in loop(job.boards):
        _round_board(isa, room, job, board)
        for block in loop(count // together):
            vectors = [block * together + index for index in range(together)]
            _convolve_vectors(isa, room, job, board, vectors)
        if LANES // isa.lanes % together:
            for left in loop(count % together):
                _convolve_vectors(isa, room, job, board, [count - 1 - left])
