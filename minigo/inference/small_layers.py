"""All arithmetic besides the 3x3 convolutions: dense products, activations, pooling and gates.

These are staged functions over whole vectors. Feature maps are laid out as `winograd` describes.
"""

import math
from collections.abc import Iterator

import numpy as np

from minigo.inference import staging
from minigo.inference.staging import LANES, Value, Variable, load, loop, maximum, staged, store
from minigo.inference.winograd import Scratch
from minigo.jit import kernel


def points(scratch: Scratch, board: Value) -> Iterator[tuple[Value, Value]]:
    """Loops over a board. Yields each point's action, and its index among the padded boards."""
    for row in loop(scratch.size):
        first = (board * scratch.side + row + 1) * scratch.side + 1
        for col in loop(scratch.size):
            yield row * scratch.size + col, first + col


@staged
def load_planes(planes: Value, scratch: Scratch, target: Value) -> None:
    """Copies [G, N, N, P] uint8 planes into a map.

    Whole vectors run on into the next point's planes, which then meet the padding's zero weights.
    """
    boards, size, _, count = planes.shape
    depth = (count + LANES - 1) // LANES * LANES
    last = boards * size * size - 1
    for board in loop(boards):
        for action, point in points(scratch, board):
            index = board * size * size + action
            in_vectors = staging.if_greater(last, index, depth, 0)  # None runs past the end.
            for lane in loop(in_vectors, LANES):
                values = staging.convert(load(planes, index * count + lane), np.float32)
                store(target, point * depth + lane, values)
            for plane in loop(count - in_vectors):
                value = staging.convert(load(planes, index * count + plane, None), np.float32)
                store(target, point * depth + plane, value)


def _sigmoid(x: Value) -> Value:
    """Within 1e-6. exp(-x) is the 32nd power of a short Taylor series, for x cut to +-20."""
    small = maximum(0.0 - maximum(x, -20.0), -20.0) * (1 / 32)
    power = staging.splat(1.0)
    for order in range(6, 0, -1):
        power = 1.0 + power * (small * (1 / order))
    for _ in range(5):
        power = power * power
    return 1.0 / (1.0 + power)


@staged
def dense(inputs: Value, weights: Value, outputs: Value) -> None:
    """`weights` is [in + 1, out], with the biases last. The other two may be longer."""
    depth, width = weights.shape[0] - 1, weights.shape[1]
    for lane in loop(width, LANES):
        sums = Variable(load(weights, depth * width + lane))
        for index in loop(depth):
            sums.value += staging.broadcast(inputs, index) * load(weights, index * width + lane)
        store(outputs, lane, sums.value)


@staged
def _relu(values: Value, count: Value) -> None:
    for at in loop(count, LANES):
        store(values, at, maximum(load(values, at), 0.0))


@staged
def _swish(values: Value, count: Value) -> None:
    for at in loop(count, LANES):
        x = load(values, at)
        store(values, at, x * _sigmoid(x))


@kernel
def activate(values: np.ndarray, count: int, swish: bool) -> None:
    """ReLU or swish on the first `count` values, in place. Both leave padding at zero."""
    if swish:
        _swish(values, count)
    else:
        _relu(values, count)


@staged
def sum_of_half_tanhs(logits: Value, count: Value, result: Value) -> None:
    """Sets `result[0]` to the sum of tanh(logit / 2) / 2. The last vector must end in zeros."""
    halves = Variable(staging.splat(0.0))
    for at in loop(count, LANES):
        halves.value += _sigmoid(load(logits, at)) - 0.5
    store(result, 0, staging.total(halves.value))


@staged
def pool(source: Value, board: Value, width: Value, scratch: Scratch, pooled: Value) -> None:
    """Fills `pooled` with each channel's mean over a board, and then each one's maximum."""
    share = 1.0 / staging.convert(scratch.size * scratch.size, np.float32)
    for lane in loop(width, LANES):
        sums, peaks = Variable(staging.splat(0.0)), Variable(staging.splat(-math.inf))
        for _, point in points(scratch, board):
            value = load(source, point * width + lane)
            sums.value += value
            peaks.value = maximum(value, peaks.value)
        store(pooled, lane, sums.value * share)
        store(pooled, width + lane, peaks.value)


@staged
def project(source: Value, board: Value, weights: Value, scratch: Scratch, outputs: Value) -> None:
    """A 1x1 convolution of one board into `outputs`, as [N, N, K].

    `weights` is [K, C + LANES], with each bias after its C weights.
    """
    channels, stride = weights.shape
    width = stride - LANES
    for channel in loop(channels):
        bias = load(weights, channel * stride + width, lanes=None)
        for action, point in points(scratch, board):
            products = Variable(staging.splat(0.0))
            for lane in loop(width, LANES):
                features = load(source, point * width + lane)
                products.value += features * load(weights, channel * stride + lane)
            store(outputs, action * channels + channel, staging.total(products.value) + bias)


@staged
def add_gated(
    residual: Value, gates: Value, board: Value, width: Value, scratch: Scratch, target: Value
) -> None:
    """Adds sigmoid(g) * residual + b to one board. `gates` holds `width` of g and then of b."""
    for lane in loop(width, LANES):
        gate, shift = _sigmoid(load(gates, lane)), load(gates, width + lane)
        for _, point in points(scratch, board):
            at = point * width + lane
            store(target, at, load(target, at) + shift + gate * load(residual, at))
