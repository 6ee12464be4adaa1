"""Rearranges weights into the matrices that `small_layers` reads, with channels padded by zeros."""

from collections.abc import Mapping

import numpy as np

from minigo.architecture import KOMI_SCALE
from minigo.inference.staging import LANES

Weights = Mapping[str, np.ndarray]  # from `minigo.architecture.folded_weights`


def whole_vectors(channels: int) -> int:
    """A number of channels, rounded up."""
    return -(-channels // LANES) * LANES


def pad(array: np.ndarray, *axes: int) -> np.ndarray:
    """Adds zeros at the end of these axes, up to whole vectors."""
    shape = [whole_vectors(side) if axis in axes else side for axis, side in enumerate(array.shape)]
    padded = np.zeros(shape, array.dtype)  # np.pad takes ten times as long.
    padded[tuple(map(slice, array.shape))] = array
    return padded


def with_bias(weights: Weights, layer: str) -> np.ndarray:
    """A dense layer as [in + 1, out], not yet padded."""
    return np.vstack([weights[f"{layer}/kernel"], weights[f"{layer}/bias"]])


def projection(weights: Weights, layer: str) -> np.ndarray:
    """A 1x1 convolution, for `small_layers.project`."""
    columns = [pad(weights[f"{layer}/kernel"][0, 0].T, 1), weights[f"{layer}/bias"][:, None]]
    return pad(np.hstack(columns), 1)


def viewing(dense: np.ndarray, width: int) -> np.ndarray:
    """Pads a dense layer whose inputs start with the means, the maxima and komi."""
    means, maxima, komi, rest = np.split(dense, [width, 2 * width, 2 * width + 1])
    return pad(np.vstack([pad(means, 0), pad(maxima, 0), komi * KOMI_SCALE, rest]), 1)
