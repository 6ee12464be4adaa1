"""A convolution's weights in the forms that the kernels read, and their gradient's way back."""

import numpy as np

from minigo.inference import staging, tiles
from minigo.inference.packing import whole_vectors
from minigo.inference.staging import LANES, Value, load, loop, staged
from minigo.jit import kernel
from minigo.layer_kinds import Convolution

_TAPS = 9


@staged
def _to_elements(transform: Value, taps: Value, packed: Value) -> None:
    """From [taps, in, out] to [elements, out / LANES, in, LANES]."""
    _, depth, width = taps.shape
    for out in loop(width, LANES):
        for row in loop(depth):
            vectors = [load(taps, (tap * depth + row) * width + out) for tap in range(_TAPS)]
            for element in loop(transform.shape[0]):
                factors = (staging.broadcast(transform, element * _TAPS + x) for x in range(_TAPS))
                first, *others = (a * b for a, b in zip(vectors, factors, strict=True))
                to = (element * width + out) * depth + row * LANES
                staging.store(packed, to, sum(others, first))


@staged
def _to_taps(transform: Value, packed: Value, taps: Value) -> None:
    """The transpose of `_to_elements`, for the sum of the rows of `packed`, which it clears."""
    _, depth, width = taps.shape
    for out in loop(width, LANES):
        for row in loop(depth):
            for lane in loop(LANES, staging.WIDTH):
                zeros = staging.splat(0.0, staging.WIDTH)
                sums = [staging.Variable(zeros) for _ in range(_TAPS)]
                for share in loop(packed.shape[0]):
                    for element in loop(transform.shape[0]):
                        at = share * packed.shape[1] + (element * width + out) * depth
                        vector = load(packed, at + row * LANES + lane, staging.WIDTH)
                        staging.store(packed, at + row * LANES + lane, zeros)
                        for tap, total in enumerate(sums):
                            total.value += vector * load(transform, element * _TAPS + tap, None)
                for tap, total in enumerate(sums):
                    staging.store(taps, (tap * depth + row) * width + out + lane, total.value)


@kernel
def _pack(
    weights: np.ndarray,
    transform: np.ndarray,
    taps: np.ndarray,
    flipped_taps: np.ndarray,
    plain: np.ndarray,
    flipped: np.ndarray,
) -> None:
    for tap in range(_TAPS):
        for source in range(weights.shape[2]):
            for target in range(weights.shape[3]):
                weight = weights[tap // 3, tap % 3, source, target]
                taps[tap, source, target] = flipped_taps[_TAPS - 1 - tap, target, source] = weight
    _to_elements(transform, taps, plain)
    _to_elements(transform, flipped_taps, flipped)


@kernel
def _unpack(
    sums: np.ndarray, transform: np.ndarray, flipped_taps: np.ndarray, gradient: np.ndarray
) -> None:
    _to_taps(transform, sums, flipped_taps)
    for tap in range(_TAPS):
        for source in range(gradient.shape[2]):
            for target in range(gradient.shape[3]):
                found = flipped_taps[_TAPS - 1 - tap, target, source]
                gradient[tap // 3, tap % 3, source, target] = found


class Filters:
    """One convolution's filters, which all shares use.

    `flipped` are those that take a gradient back to the source, and `sums` has each share's part of
    their gradient.
    """

    def __init__(self, layer: Convolution, size: int, shares: int) -> None:
        self._shape = (3, 3, layer.depth, layer.width)
        self._transform = tiles.for_board(size).square_g()
        depth, width = whole_vectors(layer.depth), whole_vectors(layer.width)
        self._taps = np.zeros((_TAPS, depth, width), np.float32)
        self._flipped_taps, self._spare = np.zeros((2, _TAPS, width, depth), np.float32)
        length = len(self._transform) * depth * width
        self.plain, self.flipped = staging.aligned_zeros(length), staging.aligned_zeros(length)
        self.sums = staging.aligned_zeros(shares * length).reshape(shares, length)

    def take(self, weights: np.ndarray) -> None:
        """Transforms [3, 3, in, out] weights."""
        _pack(weights, self._transform, self._taps, self._flipped_taps, self.plain, self.flipped)

    def gradient(self) -> np.ndarray:
        """[3, 3, in, out], from the `sums`, which it clears."""
        gradient = np.empty(self._shape, np.float32)
        _unpack(self.sums, self._transform, self._spare, gradient)
        return gradient
