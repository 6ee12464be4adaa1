"""The CPU's executor: packs each layer of a network's description, and runs them in turn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigo import architecture, layer_kinds
from minigo.evaluator import RawOutputs
from minigo.inference import heads, small_layers, trunk
from minigo.inference.integer import layers as integer_layers
from minigo.inference.packing import Weights
from minigo.inference.program import PackedLayer, Program, assemble
from minigo.inference.tiles import Tile
from minigo.inference.workspace import PLANES, Group, Workspace
from minigo.jit import kernel
from minigo.model_file import Model

AnyLayer = layer_kinds.Layer | integer_layers.Survey | integer_layers.RoundedConvolution

# A new kind gets a row here, and a branch in `run`.
_PACKERS: dict[type, Callable[[Any, Weights, Tile], PackedLayer]] = {
    layer_kinds.Convolution: trunk.pack_convolution,
    layer_kinds.KomiShift: trunk.pack_komi_shift,
    layer_kinds.ViewShift: trunk.pack_view_shift,
    layer_kinds.Gate: trunk.pack_gate,
    layer_kinds.PooledHeads: heads.pack_pooled,
    layer_kinds.MinigoHeads: heads.pack_minigo,
    integer_layers.Survey: integer_layers.pack_survey,
    integer_layers.RoundedConvolution: integer_layers.pack_convolution,
}
KINDS = tuple(_PACKERS)
_CONVOLUTION, _KOMI_SHIFT, _VIEW_SHIFT, _GATE, _POOLED_HEADS, _MINIGO_HEADS = range(6)
_SURVEY, _ROUNDED_CONVOLUTION = range(6, len(KINDS))


def pack(model: Model, tile: Tile) -> Program:
    """The model as a program for boards that use this tile, with batch norm folded in."""
    weights = architecture.folded_weights(model.weights)
    return pack_layers(architecture.describe(model.config), weights, tile)


def pack_layers(layers: Sequence[AnyLayer], weights: Weights, tile: Tile) -> Program:
    return assemble(
        kinds=[KINDS.index(type(layer)) for layer in layers],
        layers=[_PACKERS[type(layer)](layer, weights, tile) for layer in layers],
    )


@kernel
def run(
    program: Program, work: Workspace, planes: np.ndarray, komi: np.ndarray, out: RawOutputs
) -> None:
    """Evaluates [B, N, N, P] planes into `out`, one group of boards at a time."""
    for first in range(0, len(planes), len(work.shifts)):
        end = first + len(work.shifts)
        group = Group(
            planes=planes[first:end],
            komi=komi[first:end],
            policy=out.policy[first:end],
            value=out.value[first:end],
            score=out.score[first:end],
            ownership=out.ownership[first:end],
        )
        small_layers.load_planes(group.planes, work.scratch, work.maps[PLANES])
        for step in program.steps:
            if step.kind == _CONVOLUTION:
                trunk.run_convolution(program, step, work, group)
            elif step.kind == _KOMI_SHIFT:
                trunk.run_komi_shift(program, step, work, group)
            elif step.kind == _VIEW_SHIFT:
                trunk.run_view_shift(program, step, work, group)
            elif step.kind == _GATE:
                trunk.run_gate(program, step, work, group)
            elif step.kind == _POOLED_HEADS:
                heads.run_pooled(program, step, work, group)
            elif step.kind == _MINIGO_HEADS:
                heads.run_minigo(program, step, work, group)
            elif step.kind == _SURVEY:
                integer_layers.run_survey(program, step, work, group)
            elif step.kind == _ROUNDED_CONVOLUTION:
                integer_layers.run_convolution(program, step, work, group)
