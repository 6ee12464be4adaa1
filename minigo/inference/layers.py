"""The small layers: dense products, activations and pooling, over whole vectors."""

import numpy as np

from minigo.inference.simd import LANES, Vector, load, maximum, splat, store, total
from minigo.inference.winograd import Scratch
from minigo.jit import inline_kernel, kernel


@inline_kernel
def point_at(scratch: Scratch, board: int, row: int, col: int) -> int:
    """The index of a point among those of the padded boards."""
    return (board * scratch.side + row + 1) * scratch.side + col + 1


@inline_kernel
def dot(array: np.ndarray, at: int, weights: np.ndarray) -> float:
    products = splat(0.0)
    for lane in range(0, len(weights), LANES):
        products = products + load(array, at + lane) * load(weights, lane)
    return total(products)


@kernel
def dense(inputs: np.ndarray, weights: np.ndarray, outputs: np.ndarray) -> None:
    """`weights` is [in + 1, out], with the biases last. The other two may be longer."""
    depth = len(weights) - 1
    for lane in range(0, weights.shape[1], LANES):
        sums = load(weights[depth], lane)
        for index in range(depth):
            sums = sums + splat(inputs[index]) * load(weights[index], lane)
        store(outputs, lane, sums)


@inline_kernel
def sigmoid(x: Vector) -> Vector:
    """Within 1e-6. exp(-x) is the 32nd power of a short Taylor series, for x cut to +-20."""
    one = splat(1.0)
    small = maximum(splat(0.0) - maximum(x, splat(-20.0)), splat(-20.0)) * splat(1 / 32)
    power = one
    for order in range(6, 0, -1):
        power = one + power * (small * splat(1 / order))
    for _ in range(5):
        power = power * power
    return one / (one + power)


@kernel
def activate(values: np.ndarray, count: int, swish: bool) -> None:
    """ReLU or swish on the first `count` values, in place. Both leave padding at zero."""
    for at in range(0, count, LANES):
        x = load(values, at)
        store(values, at, x * sigmoid(x) if swish else maximum(x, splat(0.0)))


@kernel
def pool(source: np.ndarray, board: int, width: int, scratch: Scratch, pooled: np.ndarray) -> None:
    """Fills `pooled` with each channel's mean over a board, and then its maximum or else 0."""
    size = scratch.size
    for lane in range(0, width, LANES):
        sums = peaks = splat(0.0)
        for row in range(size):
            for col in range(size):
                value = load(source, point_at(scratch, board, row, col) * width + lane)
                sums = sums + value
                peaks = maximum(value, peaks)
        store(pooled, lane, sums * splat(1.0 / (size * size)))
        store(pooled, width + lane, peaks)


@kernel
def project(
    source: np.ndarray, board: int, weights: np.ndarray, scratch: Scratch, outputs: np.ndarray
) -> None:
    """A 1x1 convolution of one board into `outputs`, as [N, N, K].

    `weights` is [K, C + LANES], with each bias after its C weights.
    """
    size, width = scratch.size, weights.shape[1] - LANES
    for channel in range(len(weights)):
        column, bias, to = weights[channel, :width], weights[channel, width], np.uintp(channel)
        for row in range(size):
            first = point_at(scratch, board, row, 0) * width
            for col in range(size):
                outputs[to] = dot(source, first + col * width, column) + bias
                to += np.uintp(len(weights))
