"""The two kinds of heads. Each has a function that packs it, and a kernel that runs it.

`minigo.layer_kinds` has their formulas. An output that a network lacks is left as it is.
"""

import numpy as np

from minigo import layer_kinds
from minigo.inference import packing, small_layers, trunk
from minigo.inference.packing import Weights, pad
from minigo.inference.program import PackedLayer, Program, Step, matrix
from minigo.inference.staging import LANES
from minigo.inference.tiles import Tile
from minigo.inference.workspace import TRUNK, Group, Workspace
from minigo.jit import inline_kernel, kernel


def pack_pooled(layer: layer_kinds.PooledHeads, weights: Weights, tile: Tile) -> PackedLayer:
    moves, ownership = (packing.projection(weights, head) for head in layer_kinds.POINT_HEADS)
    summary = packing.viewing(packing.with_bias(weights, "summary"), layer.width)
    outputs = np.hstack([packing.with_bias(weights, head) for head in layer_kinds.SUMMARY_HEADS])
    return PackedLayer([moves, ownership, summary, pad(outputs, 1)])


@inline_kernel
def _owned_area(logits: np.ndarray, work: Workspace) -> float:
    """The sum of tanh(logit / 2)."""
    for point in range((len(logits) + LANES - 1) // LANES * LANES):
        work.flat[point] = logits[point] if point < len(logits) else 0
    small_layers.sum_of_half_tanhs(work.flat, len(logits), work.hidden)
    return 2 * work.hidden[0]


@kernel
def run_pooled(program: Program, step: Step, work: Workspace, group: Group) -> None:
    moves, ownership = matrix(program, step, 0), matrix(program, step, 1)
    summary, outputs = matrix(program, step, 2), matrix(program, step, 3)
    features, width, scratch = work.maps[TRUNK], work.shifts.shape[1], work.scratch
    for board in range(len(group.komi)):
        small_layers.project(features, board, moves, scratch, group.policy[board])
        small_layers.project(features, board, ownership, scratch, group.ownership[board])
        lead = (_owned_area(group.ownership[board], work) + group.komi[board]) / scratch.size
        trunk.take_view(work, board, group.komi[board])
        work.flat[2 * width + 1] = lead
        small_layers.dense(work.flat, summary, work.hidden)
        small_layers.activate(work.hidden, summary.shape[1], swish=False)
        work.hidden[len(outputs) - 2] = lead
        small_layers.dense(work.hidden, outputs, work.flat)
        group.policy[board, -1] = work.flat[0]
        group.value[board, 0] = work.flat[1]
        group.score[board, 0] = work.flat[2]


def pack_minigo(layer: layer_kinds.MinigoHeads, weights: Weights, tile: Tile) -> PackedLayer:
    return PackedLayer(
        matrices=[
            packing.projection(weights, "policy_conv"),
            pad(packing.with_bias(weights, "policy_head"), 1),
            packing.projection(weights, "value_conv"),
            pad(packing.with_bias(weights, "summary"), 1),
            pad(packing.with_bias(weights, "value_head"), 1),
        ],
        options=[layer.swish, layer.turn_plane],
    )


@kernel
def _flat_head(
    work: Workspace, board: int, convolution: np.ndarray, dense: np.ndarray, swish: bool
) -> None:
    """Fills `work.hidden` with dense(flatten(act(conv1x1(trunk))))."""
    small_layers.project(work.maps[TRUNK], board, convolution, work.scratch, work.flat)
    small_layers.activate(work.flat, len(dense) - 1, swish)
    small_layers.dense(work.flat, dense, work.hidden)


@kernel
def run_minigo(program: Program, step: Step, work: Workspace, group: Group) -> None:
    policy_conv, policy = matrix(program, step, 0), matrix(program, step, 1)
    value_conv, summary = matrix(program, step, 2), matrix(program, step, 3)
    swish, turn_plane = step.options[0] != 0, step.options[1]
    for board in range(len(group.komi)):
        _flat_head(work, board, policy_conv, policy, swish)
        for action in range(group.policy.shape[1]):
            group.policy[board, action] = work.hidden[action]
        _flat_head(work, board, value_conv, summary, swish)
        small_layers.activate(work.hidden, summary.shape[1], swish)
        small_layers.dense(work.hidden, matrix(program, step, 4), work.flat)
        # This turns the argument of Black's tanh into the mover's logit.
        side = 2 if group.planes[board, 0, 0, turn_plane] else -2
        group.value[board, 0] = side * work.flat[0]
