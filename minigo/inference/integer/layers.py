"""Two more kinds of layer for the CPU's executor: a map's survey, and an integer convolution.

Each has a function that packs it, and a kernel that runs it.
"""

import dataclasses
import math

import numpy as np

from minigo import layer_kinds
from minigo.inference import small_layers, trunk
from minigo.inference.integer import convolution
from minigo.inference.integer.operands import Operands, RoundedFilters
from minigo.inference.packing import Weights, pad, whole_vectors
from minigo.inference.program import PackedLayer, Program, Step, matrix
from minigo.inference.tiles import Tile
from minigo.inference.workspace import MAP_NAMES, Group, Workspace
from minigo.jit import inline_kernel


@dataclasses.dataclass(frozen=True)
class Survey:
    """Changes no map, but gathers in its own matrix the maximum of each of `width` channels."""

    width: int
    source: str


def pack_survey(layer: Survey, weights: Weights, tile: Tile) -> PackedLayer:
    return PackedLayer([np.zeros((1, whole_vectors(layer.width)))], [MAP_NAMES.index(layer.source)])


@inline_kernel
def run_survey(program: Program, step: Step, work: Workspace, group: Group) -> None:
    maxima = matrix(program, step, 0)[0]
    width = len(maxima)
    for board in range(len(group.komi)):
        small_layers.pool(work.maps[step.options[0]], board, width, work.scratch, work.flat)
        for channel in range(width):
            maxima[channel] = max(maxima[channel], work.flat[width + channel])


def surveyed(program: Program, step: Step) -> np.ndarray:
    """The maxima that a survey has found so far."""
    start, _, width = step["matrices"][0]
    return program.weights[start : start + width].copy()


@dataclasses.dataclass(frozen=True)
class RoundedConvolution:
    """A convolution in integers, with scales that fit the `maxima` of its source's channels."""

    exact: layer_kinds.Convolution
    maxima: np.ndarray


def _with_room_for_all(maxima: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Gives a channel that the samples hardly used room for the effect of an average one."""
    norms = np.sqrt(np.einsum("yxio,yxio->i", filters, filters))
    effects = maxima * norms
    if not effects.any():
        return np.ones_like(norms)
    least = effects[effects > 0].mean() / norms.clip(1e-20)
    return np.where(norms > 0, np.maximum(maxima, least), 1)


def pack_convolution(layer: RoundedConvolution, weights: Weights, tile: Tile) -> PackedLayer:
    exact = layer.exact
    filters = pad(weights[f"{exact.name}/kernel"], 2, 3)
    is_stem = exact.source == layer_kinds.PLANES  # Its source holds 0 and 1, however rarely.
    maxima = np.ones_like(layer.maxima) if is_stem else _with_room_for_all(layer.maxima, filters)
    rounded = convolution.round_filters(filters, exact.depth, maxima, exact.swish)
    rows = [
        pad(rounded.words, 0).view(np.float32),
        pad(weights[f"{exact.name}/bias"], 0),
        rounded.to_levels,
        rounded.from_sums,
        rounded.corrections,
    ]
    return PackedLayer(
        [row[None] for row in rows], [*trunk.convolution_options(exact), exact.depth]
    )


@inline_kernel
def run_convolution(program: Program, step: Step, work: Workspace, group: Group) -> None:
    source, target, takes_shift, adds_target, has_relu, has_swish, depth = step.options[:]
    filters = RoundedFilters(
        words=matrix(program, step, 0)[0],
        to_levels=matrix(program, step, 2)[0],
        from_sums=matrix(program, step, 3)[0],
        corrections=matrix(program, step, 4)[0],
    )
    job = Operands(
        source=work.maps[source],
        target=work.maps[target],
        boards=len(group.komi),
        size=work.scratch.size,
        side=work.scratch.side,
        depth=depth,
        filters=filters,
        biases=work.shifts if takes_shift else matrix(program, step, 1),
        keep=1.0 if adds_target else 0.0,
        floor=0.0 if has_relu else -math.inf,
    )
    convolution.convolve(work.room, job)
    if has_swish:
        small_layers.activate(work.maps[target], trunk.floats_in_map(work, group), has_swish != 0)
