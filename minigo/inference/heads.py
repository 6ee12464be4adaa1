"""The whole forward pass of each architecture: the trunk by groups of boards, then its heads."""

from typing import NamedTuple

import numpy as np

from minigo.inference import layers, trunk
from minigo.inference.packing import MinigoHeads, PooledHeads, Trunk
from minigo.inference.simd import LANES, load, splat, total
from minigo.inference.trunk import Workspace
from minigo.jit import kernel


class Outputs(NamedTuple):
    """As `minigo.architecture` defines them. A head that a network lacks is left as it is."""

    policy: np.ndarray  # [B, N*N + 1] logits
    value: np.ndarray  # [B] logits
    score: np.ndarray  # [B]
    ownership: np.ndarray  # [B, N*N] logits


@kernel
def _area(logits: np.ndarray, scratch: np.ndarray) -> float:
    """The sum of tanh(logit / 2)."""
    for point in range((len(logits) + LANES - 1) // LANES * LANES):
        scratch[point] = logits[point] if point < len(logits) else 0
    halves = splat(0.0)
    for at in range(0, len(logits), LANES):
        halves = halves + (layers.sigmoid(load(scratch, at)) - splat(0.5))
    return 2 * total(halves)


@kernel
def forward_pooled(
    weights: Trunk,
    heads: PooledHeads,
    work: Workspace,
    planes: np.ndarray,
    komi: np.ndarray,
    out: Outputs,
) -> None:
    """Evaluates [B, N, N, P] planes into `out`."""
    group, width, scratch = len(work.biases), len(weights.stem_bias), work.scratch
    for row in range(len(planes)):
        board = row % group
        if board == 0:
            trunk.run(weights, work, planes[row : row + group], komi[row : row + group])
        layers.project(work.trunk, board, heads.moves, scratch, out.policy[row])
        layers.project(work.trunk, board, heads.ownership, scratch, out.ownership[row])
        lead = (_area(out.ownership[row], work.flat) + komi[row]) / scratch.size
        trunk.survey(work, board, komi[row])
        work.flat[2 * width + 1] = lead
        layers.dense(work.flat, heads.summary, work.hidden)
        layers.activate(work.hidden, heads.summary.shape[1], weights.swish)
        work.hidden[len(heads.outputs) - 2] = lead
        layers.dense(work.hidden, heads.outputs, work.flat)
        out.policy[row, -1] = work.flat[0]
        out.value[row] = work.flat[1]
        out.score[row] = work.flat[2]


@kernel
def _flat_head(
    work: Workspace, board: int, convolution: np.ndarray, dense: np.ndarray, swish: bool
) -> None:
    """Fills `work.hidden` with dense(flatten(act(conv1x1(trunk))))."""
    layers.project(work.trunk, board, convolution, work.scratch, work.flat)
    layers.activate(work.flat, len(dense) - 1, swish)
    layers.dense(work.flat, dense, work.hidden)


@kernel
def forward_minigo(
    weights: Trunk,
    heads: MinigoHeads,
    work: Workspace,
    planes: np.ndarray,
    komi: np.ndarray,
    out: Outputs,
) -> None:
    """Evaluates [B, N, N, P] planes into `out`."""
    group = len(work.biases)
    for row in range(len(planes)):
        board = row % group
        if board == 0:
            trunk.run(weights, work, planes[row : row + group], komi[row : row + group])
        _flat_head(work, board, heads.policy_conv, heads.policy, weights.swish)
        for action in range(out.policy.shape[1]):
            out.policy[row, action] = work.hidden[action]
        _flat_head(work, board, heads.value_conv, heads.summary, weights.swish)
        layers.activate(work.hidden, heads.summary.shape[1], weights.swish)
        layers.dense(work.hidden, heads.value, work.flat)
        out.value[row] = work.flat[0] * (2 if planes[row, 0, 0, heads.turn_plane] else -2)
