"""The stem and the residual blocks that `minigo.architecture` describes."""

import math
from typing import NamedTuple

import numpy as np

from minigo.architecture import FIRST_VIEW, LAYERS_BETWEEN_VIEWS, NetworkConfig
from minigo.inference import layers
from minigo.inference.packing import Trunk, whole_vectors
from minigo.inference.simd import LANES, aligned_zeros, load, splat, store
from minigo.inference.winograd import Scratch, convolve, new_scratch
from minigo.jit import kernel

# All layers run over a group of boards before the next group starts, which keeps activations in
# the cache. Wider layers have more weights to fetch, and need more boards to share that cost.
_CHANNELS_FOR_EACH_BOARD = 48


class Workspace(NamedTuple):
    """The activations of one group of boards, laid out as `winograd` describes."""

    scratch: Scratch
    inputs: np.ndarray
    trunk: np.ndarray
    inner: np.ndarray  # between the two convolutions of a block
    biases: np.ndarray  # [group, C], for a layer in which each board has its own
    # For one board's dense layers, each with room for the longest:
    flat: np.ndarray
    hidden: np.ndarray


def new_workspace(config: NetworkConfig) -> Workspace:
    """Room to evaluate boards of the config's size, in batches of any length."""
    size, width = config.board_size, whole_vectors(config.conv_width)
    depth = whole_vectors(config.num_planes)
    group = 2 * -(-width // (2 * _CHANNELS_FOR_EACH_BOARD))  # Pairs fill whole register blocks.
    scratch = new_scratch(group, size, max(width, depth))
    points = group * scratch.side**2
    flattened = size**2 * max(config.policy_conv_width, config.value_conv_width)
    longest = whole_vectors(max(2 * width, flattened, config.fc_width) + 2)
    return Workspace(
        scratch,
        inputs=aligned_zeros(points * depth),
        trunk=aligned_zeros(points * width),
        inner=aligned_zeros(points * width),
        biases=aligned_zeros(group * width).reshape(group, width),
        flat=aligned_zeros(longest),
        hidden=aligned_zeros(longest),
    )


@kernel
def _load_board(
    weights: Trunk, work: Workspace, board: int, planes: np.ndarray, komi: float
) -> None:
    size, _, num_planes = planes.shape
    depth = (num_planes + LANES - 1) // LANES * LANES
    for row in range(size):
        for col in range(size):
            at = layers.point_at(work.scratch, board, row, col) * depth
            for plane in range(num_planes):  # Unsigned indices spare a check for negative ones.
                work.inputs[np.uintp(at + plane)] = planes[row, col, np.uintp(plane)]
    for lane in range(0, len(weights.stem_bias), LANES):
        bias = load(weights.stem_bias, lane) + splat(komi) * load(weights.komi_bias, lane)
        store(work.biases[board], lane, bias)


@kernel
def survey(work: Workspace, board: int, komi: float) -> None:
    """Fills `work.flat` with the trunk's means, its maxima and komi."""
    width = work.biases.shape[1]
    layers.pool(work.trunk, board, width, work.scratch, work.flat)
    work.flat[2 * width] = komi


@kernel
def _add_gated(weights: Trunk, work: Workspace, block: int, board: int) -> None:
    """Adds a board's residual, which is in `work.inner`, to the trunk through a block's gate."""
    width, scratch = len(weights.stem_bias), work.scratch
    layers.pool(work.inner, board, width, scratch, work.flat)
    layers.dense(work.flat, weights.squeeze[block], work.hidden)
    layers.activate(work.hidden, weights.squeeze.shape[2], weights.swish)
    layers.dense(work.hidden, weights.excite[block], work.flat)
    for lane in range(0, width, LANES):
        gate, shift = layers.sigmoid(load(work.flat, lane)), load(work.flat, width + lane)
        for row in range(scratch.size):
            for col in range(scratch.size):
                at = layers.point_at(scratch, board, row, col) * width + lane
                store(work.trunk, at, load(work.trunk, at) + shift + gate * load(work.inner, at))


@kernel
def run(weights: Trunk, work: Workspace, planes: np.ndarray, komi: np.ndarray) -> None:
    """Fills `work.trunk` for up to a group of [B, N, N, P] planes."""
    boards, scratch = len(planes), work.scratch
    count = boards * scratch.side**2 * len(weights.stem_bias)
    for board in range(boards):
        _load_board(weights, work, board, planes[board], komi[board])
    for layer in range(-1, len(weights.filters)):
        ends_block = layer > 0 and layer % 2 == 1
        gated = ends_block and len(weights.squeeze) > 0
        # ReLU is fused into the convolution. Swish, and whatever follows a gate, is a second pass.
        fused = not (weights.swish or gated)
        result = work.inner if layer % 2 == 0 else work.trunk
        if layer < 0:
            source, filters, biases = work.inputs, weights.stem_filters, work.biases
        else:
            source = work.inner if ends_block else work.trunk
            filters, biases = weights.filters[layer], weights.biases[layer : layer + 1]
            view, offset = divmod(layer - FIRST_VIEW, LAYERS_BETWEEN_VIEWS)
            if offset == 0 and 0 <= view < len(weights.views):
                biases, dense = work.biases, weights.views[view]
                for board in range(boards):
                    survey(work, board, komi[board])
                    layers.dense(work.flat, dense, biases[board])
        target, floor = work.inner if gated else result, 0.0 if fused else -math.inf
        convolve(source, filters, biases, ends_block and not gated, floor, target, boards, scratch)
        for board in range(boards if gated else 0):
            _add_gated(weights, work, layer // 2, board)
        if not fused:
            layers.activate(result, count, weights.swish)
