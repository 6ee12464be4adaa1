"""The trunk's kinds of layer. Each has a function that packs it, and a kernel that runs it.

`minigo.layer_kinds` has their formulas.
"""

import math

import numpy as np

from minigo import layer_kinds
from minigo.architecture import KOMI_SCALE
from minigo.inference import packing, small_layers
from minigo.inference.packing import Weights, pad
from minigo.inference.program import PackedLayer, Program, Step, matrix
from minigo.inference.tiles import Tile
from minigo.inference.winograd import convolve, transform_filters
from minigo.inference.workspace import INNER, MAP_NAMES, TRUNK, Group, Workspace
from minigo.jit import inline_kernel, kernel


@kernel
def take_view(work: Workspace, board: int, komi: float) -> None:
    """Fills `work.flat` with the trunk's means, its maxima and komi."""
    width = work.shifts.shape[1]
    small_layers.pool(work.maps[TRUNK], board, width, work.scratch, work.flat)
    work.flat[2 * width] = komi


@inline_kernel
def floats_in_map(work: Workspace, group: Group) -> int:
    return len(group.komi) * work.scratch.side**2 * work.shifts.shape[1]


def pack_komi_shift(layer: layer_kinds.KomiShift, weights: Weights, tile: Tile) -> PackedLayer:
    """A shift includes the bias of the convolution that it feeds."""
    rows = [weights[f"{layer.name}/kernel"] * KOMI_SCALE, weights[f"{layer.feeds}/bias"]]
    return PackedLayer([pad(np.vstack(rows), 1)])


@kernel
def run_komi_shift(program: Program, step: Step, work: Workspace, group: Group) -> None:
    for board in range(len(group.komi)):
        small_layers.dense(group.komi[board:], matrix(program, step, 0), work.shifts[board])


def pack_view_shift(layer: layer_kinds.ViewShift, weights: Weights, tile: Tile) -> PackedLayer:
    rows = [weights[f"{layer.name}/kernel"], weights[f"{layer.feeds}/bias"]]
    return PackedLayer([packing.viewing(np.vstack(rows), layer.width)])


@kernel
def run_view_shift(program: Program, step: Step, work: Workspace, group: Group) -> None:
    for board in range(len(group.komi)):
        take_view(work, board, group.komi[board])
        small_layers.dense(work.flat, matrix(program, step, 0), work.shifts[board])


def convolution_options(layer: layer_kinds.Convolution) -> list[int]:
    return [
        MAP_NAMES.index(layer.source),
        MAP_NAMES.index(layer.target),
        layer.takes_shift,
        layer.adds_target,
        layer.activates and not layer.swish,
        layer.activates and layer.swish,
    ]


def pack_convolution(layer: layer_kinds.Convolution, weights: Weights, tile: Tile) -> PackedLayer:
    filters = transform_filters(pad(weights[f"{layer.name}/kernel"], 2, 3), tile)
    bias = pad(weights[f"{layer.name}/bias"], 0)
    return PackedLayer([filters.reshape(1, -1), bias[None]], convolution_options(layer))


@inline_kernel
def run_convolution(program: Program, step: Step, work: Workspace, group: Group) -> None:
    """ReLU is fused into the convolution, as a floor. Swish is a second pass."""
    source, target, takes_shift, adds_target, has_relu, has_swish = step.options[:6]
    convolve(
        source=work.maps[source],
        filters=matrix(program, step, 0)[0],
        biases=work.shifts if takes_shift else matrix(program, step, 1),
        skip=adds_target != 0,
        floor=0.0 if has_relu else -math.inf,
        target=work.maps[target],
        boards=len(group.komi),
        scratch=work.scratch,
    )
    if has_swish:
        small_layers.activate(work.maps[target], floats_in_map(work, group), has_swish != 0)


def pack_gate(layer: layer_kinds.Gate, weights: Weights, tile: Tile) -> PackedLayer:
    excite = packing.with_bias(weights, f"{layer.name}_excite")
    gates, biases = np.split(excite, [layer.width], axis=1)
    biases = biases if layer.has_bias else np.zeros_like(gates)
    squeeze = pad(packing.with_bias(weights, f"{layer.name}_squeeze"), 1)
    return PackedLayer([squeeze, np.hstack([pad(gates, 1), pad(biases, 1)])], [layer.swish])


@kernel
def run_gate(program: Program, step: Step, work: Workspace, group: Group) -> None:
    squeeze, excite = matrix(program, step, 0), matrix(program, step, 1)
    swish, width, scratch = step.options[0] != 0, work.shifts.shape[1], work.scratch
    for board in range(len(group.komi)):
        small_layers.pool(work.maps[INNER], board, width, scratch, work.flat)
        small_layers.dense(work.flat, squeeze, work.hidden)
        small_layers.activate(work.hidden, squeeze.shape[1], swish)
        small_layers.dense(work.hidden, excite, work.flat)
        small_layers.add_gated(work.maps[INNER], work.flat, board, width, scratch, work.maps[TRUNK])
    small_layers.activate(work.maps[TRUNK], floats_in_map(work, group), swish)
