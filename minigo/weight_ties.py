"""Which weights of a `symmetric` network are equal, so that it sees all turns of a board alike.

Go's rules do not change when the board is turned or mirrored. A plain network must learn each
shape in all eight orientations, and a tied one learns them at once (Cohen and Welling, "Group
equivariant convolutional networks", arXiv 1602.07576). It has a sixth as many free numbers.

Of every 16 channels, the first four are one feature as seen to the north, west, east and south. A
mirror swaps these as it swaps the directions. The other twelve have no direction. A tensor is
*tied* if a mirror leaves it unchanged when it moves the tensor's taps and channels together.

The tensors keep their usual shapes, so nothing that plays, stores or exports a network knows of
ties. Random weights start tied, and training keeps them so by tying each gradient.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterable, NamedTuple

import numpy as np

from minigo import layer_kinds
from minigo.layer_kinds import PLANES, Layer

_TAPS = np.arange(9).reshape(3, 3)
# Where each tap of a 3x3 filter goes. Together these three make all eight symmetries.
_MIRRORS = np.stack([_TAPS[::-1], _TAPS[:, ::-1], _TAPS.T]).reshape(3, 9)
_DIRECTIONS = _MIRRORS[:, 1::2] // 2  # The odd taps are the four neighbours.
_CHANNELS_IN_A_GROUP = 16


class Tie(NamedTuple):
    """How each mirror permutes a tensor, as a matrix whose columns are its last axis."""

    rows: np.ndarray | None = None  # [3, rows]; None if they all stay
    columns: np.ndarray | None = None  # [3, columns]


def tied(tensor: Any, tie: Tie, take: Callable[..., Any], reshape: Callable[..., Any]) -> Any:
    """The nearest tied tensor, in which each number is the mean of its mirror images.

    `take` and `reshape` are NumPy's, or their like for the tensor's own library.
    """
    matrix = reshape(tensor, (-1, tensor.shape[-1]))
    for mirror in range(len(_MIRRORS)):
        image = matrix
        for axis, order in enumerate(tie):
            if order is not None:
                image = take(image, order[mirror], axis=axis)
        matrix = matrix + image
    return reshape(matrix / 2 ** len(_MIRRORS), tuple(tensor.shape))


def tied_at_same_norm(weight: np.ndarray, tie: Tie) -> np.ndarray:
    """For random weights, whose means would be smaller than they are."""
    means = tied(weight, tie, np.take, np.reshape)
    norm = np.linalg.norm(means)
    return means * (np.linalg.norm(weight) / norm) if norm else means


def of_layers(layers: Iterable[Layer]) -> dict[str, Tie]:
    """The tie of each trained weight that has one, by name."""
    return {name: tie for layer in layers for name, tie in _of_layer(layer).items()}


def _unmoved(count: int) -> np.ndarray:
    return np.tile(np.arange(count, dtype=np.int32), (len(_MIRRORS), 1))


def _channels(width: int) -> np.ndarray:
    """[3, width]. A wider network has the same first channels, so it can grow from a narrow one."""
    order, count = _unmoved(width), _DIRECTIONS.shape[1]
    for first in range(0, width - count + 1, _CHANNELS_IN_A_GROUP):
        order[:, first : first + count] = first + _DIRECTIONS
    return order


def _view(width: int, more: int) -> np.ndarray:
    """The channels' means, their maxima, and `more` numbers that have no direction."""
    return np.hstack([_channels(width), width + _channels(width), 2 * width + _unmoved(more)])


@functools.singledispatch
def _of_layer(layer: Layer) -> dict[str, Tie]:
    raise NotImplementedError(f"a symmetric network cannot have a {type(layer).__name__}")


@_of_layer.register(layer_kinds.KomiShift)
def _of_komi_shift(layer: layer_kinds.KomiShift) -> dict[str, Tie]:
    return {f"{layer.name}/kernel": Tie(columns=_channels(layer.width))}


@_of_layer.register(layer_kinds.ViewShift)
def _of_view_shift(layer: layer_kinds.ViewShift) -> dict[str, Tie]:
    return {f"{layer.name}/kernel": Tie(_view(layer.width, more=1), _channels(layer.width))}


@_of_layer.register(layer_kinds.Convolution)
def _of_convolution(layer: layer_kinds.Convolution) -> dict[str, Tie]:
    sources = _unmoved(layer.depth) if layer.source == PLANES else _channels(layer.depth)
    rows = _MIRRORS[:, :, None] * layer.depth + sources[:, None, :]  # [3, taps, depth]
    targets = _channels(layer.width)
    return {
        f"{layer.name}/kernel": Tie(rows.reshape(len(rows), -1).astype(np.int32), targets),
        f"{layer.name}_bn/gamma": Tie(columns=targets),
        f"{layer.name}_bn/beta": Tie(columns=targets),
    }


@_of_layer.register(layer_kinds.PooledHeads)
def _of_heads(layer: layer_kinds.PooledHeads) -> dict[str, Tie]:
    ties = {f"{head}/kernel": Tie(_channels(layer.width)) for head in layer_kinds.POINT_HEADS}
    return {**ties, "summary/kernel": Tie(_view(layer.width, more=2))}
