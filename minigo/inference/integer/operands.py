"""What the two integer convolutions share: their operands, and the ways in and out of integers.

Each rounds its float32 source to *levels*, sums products of levels and rounded filters in int32,
and scales those sums back into a float32 target.
"""

from typing import NamedTuple

import numpy as np

from minigo.inference import staging
from minigo.inference.staging import Value, convert, load


class RoundedFilters(NamedTuple):
    """One convolution's weights. Channels are padded to whole vectors."""

    words: np.ndarray  # flat, in the order in which the kernel reads them; only their bits count
    to_levels: np.ndarray  # [in] float32, the levels in 1.0 of the source
    from_sums: np.ndarray  # [out] float32, what 1 of a sum is in the target
    corrections: np.ndarray  # [out] float32, which are added to the biases


class Operands(NamedTuple):
    """One call: target = max(conv(source) + bias + keep * target, floor).

    Maps are flat [boards, side, side, channels]. Their borders are never read, and those of the
    target are overwritten. The target may be the source.
    """

    source: np.ndarray
    target: np.ndarray
    boards: int
    size: int
    side: int
    depth: int  # the channels of the source that are not padding
    filters: RoundedFilters
    biases: np.ndarray  # [1, out], or [boards, out] to give each board its own
    keep: float  # 1 for a skip connection, and otherwise 0
    floor: float


def levels(job: Operands, point: Value, lane: Value, zero: Value, top: int) -> Value:
    """LANES channels of the source as int32 from 0 to `top`, where 0.0 is the level `zero`."""
    values = load(job.source, point * job.filters.to_levels.shape[0] + lane)
    scaled = values * load(job.filters.to_levels, lane) + (zero + 0.5)
    return convert(staging.minimum(staging.maximum(scaled, 0.0), float(top)), np.int32)


class Finisher:
    """Writes the sums of one vector of channels, on one board, to the target."""

    def __init__(self, job: Operands, board: Value, lane: Value, lanes: int) -> None:
        self._job, self._lane, self._lanes = job, lane, lanes
        rows, self._width = job.biases.shape
        biases = load(job.biases, staging.minimum(board, rows - 1) * self._width + lane, lanes)
        self._shift = biases + load(job.filters.corrections, lane, lanes)
        self._scale = load(job.filters.from_sums, lane, lanes)

    def write(self, point: Value, sums: Value) -> None:
        job, at = self._job, point * self._width + self._lane
        base = load(job.target, at, self._lanes) * job.keep + self._shift
        value = convert(sums, np.float32) * self._scale + base
        staging.store(job.target, at, staging.maximum(value, job.floor))
