"""Convolutions whose numbers survive rounding, so that a kernel must match plain integers."""

from typing import NamedTuple

import numpy as np

from minigo.inference.integer import convolution
from minigo.inference.integer.operands import Operands
from minigo.inference.packing import pad, whole_vectors

# Board size, input channels, output channels, and whether the source may be negative.
SHAPES = [(9, 21, 32, False), (5, 48, 48, True), (19, 16, 16, False), (13, 3, 20, True)]
BOARDS = 2


class Case(NamedTuple):
    room: tuple
    job: Operands
    expected: np.ndarray  # [BOARDS, N, N, padded out]

    def result(self, target):
        size, side = self.job.size, self.job.side
        return target.reshape(BOARDS, side, side, -1)[:, 1 : size + 1, 1 : size + 1]


def plain_convolution(source, filters):
    size, padded = source.shape[1], np.pad(source, [(0, 0), (1, 1), (1, 1), (0, 0)])
    taps = [(row, col) for row in range(3) for col in range(3)]
    return sum(padded[:, y : y + size, x : x + size] @ filters[y, x] for y, x in taps)


def new_case(isa, size, depth, width, signed):
    """Each level stands for 1, and the source reaches beyond both ends of their range."""
    rng = np.random.default_rng(size)
    if isa.bits == 8:
        low, high = (-24, 231) if signed else (0, 255)
        largest, filters = high / 1.5, rng.integers(-127, 128, (3, 3, depth, width))
        filters[1, 1, 0] = 127
    else:  # Winograd's filters are whole if the plain ones are multiples of 36.
        low, high = -900, 900
        largest, filters = 300, 36 * rng.integers(-9, 10, (3, 3, depth, width))
        filters[:, :, 0], filters[2, 2, 0] = 0, 32767  # It sets the scale, and meets only zeros.
    source = rng.integers(low - 200, high + 200, (BOARDS, size, size, depth))
    source[..., 0] *= isa.bits == 8
    skip = rng.integers(-99, 99, (BOARDS, size, size, whole_vectors(width)))
    biases = rng.integers(-99, 99, (BOARDS, whole_vectors(width)))
    sums = pad(plain_convolution(source.clip(low, high), filters), 3)
    assert np.abs(sums).max() < 2**24

    side, method = 3 * -(-size // 3) + 2, convolution.method(isa)

    def as_map(values):
        border = [(0, 0), (1, side - size - 1), (1, side - size - 1), (0, 0)]
        return np.pad(pad(values, 3), border, constant_values=7).astype(np.float32).ravel()

    maxima = np.full(whole_vectors(depth), largest, np.float32)
    job = Operands(
        source=as_map(source),
        target=as_map(skip),
        boards=BOARDS,
        size=size,
        side=side,
        depth=depth,
        filters=method.round_filters(
            isa, pad(filters, 2, 3).astype(np.float32), depth, maxima, signed
        ),
        biases=biases.astype(np.float32),
        keep=np.float32(1),
        floor=np.float32(-5000),
    )
    room = method.new_room(isa, BOARDS, size, side, whole_vectors(max(depth, width)), signed)
    return Case(room, job, np.maximum(sums + skip + biases[:, None, None], -5000))
