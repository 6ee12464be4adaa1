"""What views and heads read from a map, and its gradients. Maps are [boards, flat].

That is each channel's mean and maximum over the board, and 1x1 convolutions.
"""

import numpy as np

from minigo.inference import small_layers, staging
from minigo.inference.staging import LANES, Value, Variable, load, loop, staged
from minigo.inference.winograd import Scratch
from minigo.jit import kernel


@kernel
def pool(source: np.ndarray, scratch: Scratch, pooled: np.ndarray) -> None:
    """Fills [boards, 2, C] with the means and the maxima."""
    for board in range(len(source)):
        small_layers.pool(source, board, pooled.shape[2], scratch, pooled[board])


@staged
def _pool_backward(
    source: Value, pooled: Value, incoming: Value, scratch: Scratch, out: Value
) -> None:
    boards, _, width = pooled.shape
    share = 1.0 / staging.convert(scratch.size * scratch.size, np.float32)
    for board in loop(boards):
        for lane in loop(width, LANES):
            means, maxima = 2 * board * width + lane, (2 * board + 1) * width + lane
            of_each, peak = load(incoming, means) * share, load(pooled, maxima)
            unclaimed = Variable(load(incoming, maxima))
            for _, point in small_layers.points(scratch, board):
                at = point * width + lane
                claimed = staging.if_greater(peak, load(source, at), 0.0, unclaimed.value)
                unclaimed.value -= claimed
                staging.store(out, at, load(out, at) + of_each + claimed)


@kernel
def pool_backward(
    source: np.ndarray, pooled: np.ndarray, incoming: np.ndarray, scratch: Scratch, out: np.ndarray
) -> None:
    """Adds the source's gradient to `out`. Of equal maxima, the first takes it all."""
    _pool_backward(source, pooled, incoming, scratch, out)


@kernel
def project(source: np.ndarray, weights: np.ndarray, scratch: Scratch, outputs: np.ndarray) -> None:
    """Fills [boards, N, N, K]. `weights` are as `small_layers.project` takes them."""
    for board in range(len(source)):
        small_layers.project(source, board, weights, scratch, outputs[board])


@staged
def _project_backward(
    source: Value, weights: Value, incoming: Value, scratch: Scratch, out: Value, sums: Value
) -> None:
    channels, stride = weights.shape
    width = stride - LANES
    for board in loop(source.shape[0]):
        first = board * scratch.size * scratch.size
        for channel in loop(channels):
            keep = staging.convert(staging.minimum(channel, 1), np.float32)
            for lane in loop(width, LANES):
                weight = load(weights, channel * stride + lane)
                total = Variable(load(sums, channel * stride + lane))
                for action, point in small_layers.points(scratch, board):
                    at = point * width + lane
                    factor = staging.broadcast(incoming, (first + action) * channels + channel)
                    total.value += factor * load(source, at)
                    before = staging.if_greater(staging.splat(keep), 0.0, load(out, at), 0.0)
                    staging.store(out, at, before + factor * weight)
                staging.store(sums, channel * stride + lane, total.value)


@kernel
def project_backward(
    source: np.ndarray,
    weights: np.ndarray,
    incoming: np.ndarray,
    scratch: Scratch,
    out: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Sets `out` to the source's gradient, and adds that of the weights to `sums`."""
    _project_backward(source, weights, incoming, scratch, out, sums)
