"""A network in the form that the kernel runs: one step for each layer, over one block of weights.

Steps are data, so that one compiled kernel serves every network.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigo.inference.staging import LANES, aligned_zeros
from minigo.jit import view_kernel

_MAX_MATRICES = 6
_MAX_OPTIONS = 7
_FIELDS = [
    ("kind", np.int64),  # the layer's index in `forward.KINDS`
    ("matrices", np.int64, (_MAX_MATRICES, 3)),  # the start, rows and columns of each
    ("options", np.int64, (_MAX_OPTIONS,)),
]
_STEP = np.dtype((np.record, np.dtype(_FIELDS)))

Step = Any  # One record of that type.


class PackedLayer(NamedTuple):
    """What a layer's kernel needs. What each matrix and option means is up to that kernel."""

    matrices: Sequence[np.ndarray]  # Their rows are whole vectors.
    options: Sequence[int] = ()


class Program(NamedTuple):
    """A packed network."""

    steps: np.ndarray
    weights: np.ndarray  # flat float32, with every matrix starting on a cache line


def assemble(kinds: Sequence[int], layers: Sequence[PackedLayer]) -> Program:
    steps = np.zeros(len(layers), _STEP)
    weights = aligned_zeros(sum(matrix.size for layer in layers for matrix in layer.matrices))
    steps["kind"] = kinds
    start = 0
    for step, layer in zip(steps, layers, strict=True):
        step["options"][: len(layer.options)] = layer.options
        for index, values in enumerate(layer.matrices):
            assert values.shape[1] % LANES == 0
            step["matrices"][index] = start, *values.shape
            weights[start : start + values.size] = values.ravel()
            start += values.size
    return Program(steps, weights)


@view_kernel
def matrix(program: Program, step: Step, index: int) -> np.ndarray:
    """One of the step's `PackedLayer.matrices`."""
    start, rows, columns = step.matrices[index, 0], step.matrices[index, 1], step.matrices[index, 2]
    return program.weights[start : start + rows * columns].reshape(rows, columns)
