"""The forward pass of the network that `minigo.architecture` describes."""

from typing import NamedTuple

import numpy as np

from minigo.inference.packing import PackedWeights, whole_vectors
from minigo.inference.simd import LANES, aligned_zeros, load, maximum, splat, store, total
from minigo.inference.winograd import Scratch, convolve, new_scratch
from minigo.jit import inline_kernel, kernel

# All layers run over a group of boards before the next group starts, which keeps activations in
# the cache. A group has about this many points per channel: wider layers have more weights to
# fetch, and need more boards to share that cost.
_GROUP_POINTS_PER_CHANNEL = 10


class Workspace(NamedTuple):
    """The activations of one group of boards, laid out as `winograd` describes."""

    scratch: Scratch
    inputs: np.ndarray
    trunk: np.ndarray
    inner: np.ndarray  # between the two convolutions of a block
    stem_biases: np.ndarray  # [group, C]
    pooled: np.ndarray  # [2 C + 2]
    summary: np.ndarray  # [F]


def new_workspace(weights: PackedWeights, size: int, num_planes: int) -> Workspace:
    """Room to evaluate boards of one size, in batches of any length."""
    width, depth = len(weights.stem_bias), whole_vectors(num_planes)
    group = 2 * max(1, round(_GROUP_POINTS_PER_CHANNEL * width / (2 * size**2)))
    scratch = new_scratch(group, size, max(width, depth))
    points = group * scratch.side**2
    return Workspace(
        scratch,
        inputs=aligned_zeros(points * depth),
        trunk=aligned_zeros(points * width),
        inner=aligned_zeros(points * width),
        stem_biases=aligned_zeros(group * width).reshape(group, width),
        pooled=aligned_zeros(2 * width + 2),
        summary=aligned_zeros(weights.summary_weights.shape[1]),
    )


@inline_kernel
def _point(scratch: Scratch, board: int, row: int, col: int) -> int:
    """The index of a point among those of the padded boards."""
    return (board * scratch.side + row + 1) * scratch.side + col + 1


@inline_kernel
def _dot(array: np.ndarray, at: int, weights: np.ndarray) -> float:
    products = splat(0.0)
    for lane in range(0, len(weights), LANES):
        products = products + load(array, at + lane) * load(weights, lane)
    return total(products)


@kernel
def _load_board(
    weights: PackedWeights, work: Workspace, board: int, planes: np.ndarray, komi: float
) -> None:
    size, _, num_planes = planes.shape
    depth = (num_planes + LANES - 1) // LANES * LANES
    for row in range(size):
        for col in range(size):
            inputs = work.inputs[_point(work.scratch, board, row, col) * depth :]
            for plane in range(num_planes):
                inputs[plane] = planes[row, col, plane]
    for lane in range(0, len(weights.stem_bias), LANES):
        bias = load(weights.stem_bias, lane) + splat(komi) * load(weights.komi_bias, lane)
        store(work.stem_biases[board], lane, bias)


@kernel
def _point_head(
    weights: PackedWeights, work: Workspace, board: int, head: int, logits: np.ndarray
) -> None:
    size, column = work.scratch.size, weights.point_weights[head]
    for row in range(size):
        for col in range(size):
            at = _point(work.scratch, board, row, col) * len(column)
            logits[row * size + col] = _dot(work.trunk, at, column) + weights.point_biases[head]


@kernel
def _summarise(weights: PackedWeights, work: Workspace, board: int, komi: float) -> None:
    """Fills `work.summary` with the hidden layer over the pooled trunk."""
    size, width = work.scratch.size, len(weights.stem_bias)
    for lane in range(0, width, LANES):
        sums = peaks = splat(0.0)  # After a ReLU nothing is below zero.
        for row in range(size):
            for col in range(size):
                value = load(work.trunk, _point(work.scratch, board, row, col) * width + lane)
                sums = sums + value
                peaks = maximum(value, peaks)
        store(work.pooled, lane, sums * splat(1.0 / (size * size)))
        store(work.pooled, width + lane, peaks)
    work.pooled[2 * width] = komi
    work.pooled[2 * width + 1] = 1.0
    for lane in range(0, len(work.summary), LANES):
        sums = splat(0.0)
        for index in range(len(work.pooled)):
            sums = sums + splat(work.pooled[index]) * load(weights.summary_weights[index], lane)
        store(work.summary, lane, maximum(sums, splat(0.0)))


@kernel
def forward(
    weights: PackedWeights,
    work: Workspace,
    planes: np.ndarray,
    komi: np.ndarray,
    point_logits: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Evaluates [B, N, N, P] planes.

    Fills `point_logits`, [2, B, at least N*N], and `outputs`, [3, B], in the order of the
    architecture's POINT_HEADS and SUMMARY_HEADS.
    """
    group, scratch = len(work.stem_biases), work.scratch
    for first in range(0, len(planes), group):
        boards = min(group, len(planes) - first)
        for board in range(boards):
            _load_board(weights, work, board, planes[first + board], komi[first + board])
        convolve(
            work.inputs, weights.stem_filters, work.stem_biases, False, work.trunk, boards, scratch
        )
        for layer in range(len(weights.filters)):
            skip = layer % 2 == 1
            source, target = (work.inner, work.trunk) if skip else (work.trunk, work.inner)
            biases = weights.biases[layer : layer + 1]
            convolve(source, weights.filters[layer], biases, skip, target, boards, scratch)
        for board in range(boards):
            for head in range(len(point_logits)):
                _point_head(weights, work, board, head, point_logits[head, first + board])
            _summarise(weights, work, board, komi[first + board])
            for head in range(len(outputs)):
                output = _dot(work.summary, 0, weights.output_weights[head])
                outputs[head, first + board] = output + weights.output_biases[head]
