"""Rearranges a model's weights for the kernels: batch norm folded in, channels padded.

All arrays are float32. C and F are conv_width and fc_width in whole vectors. Dense layers and 1x1
convolutions hold their biases too, as `layers.dense` and `layers.project` describe.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from minigo.architecture import (
    KOMI_SCALE,
    POINT_HEADS,
    SUMMARY_HEADS,
    NetworkConfig,
    folded_weights,
)
from minigo.inference.simd import LANES, aligned_zeros
from minigo.inference.tiles import Tile
from minigo.inference.winograd import transform_filters
from minigo.model_file import Model

Weights = Mapping[str, np.ndarray]


class Trunk(NamedTuple):
    """L is 2 * trunk_layers. Without gates, their two arrays have no rows."""

    stem_filters: np.ndarray  # flat
    stem_bias: np.ndarray  # [C]
    komi_bias: np.ndarray  # [C], for each point of komi
    filters: np.ndarray  # [L, flat]
    biases: np.ndarray  # [L, C]
    views: np.ndarray  # [viewing layers, 2 C + 2, C], which give those layers' whole biases
    squeeze: np.ndarray  # [L / 2, conv_width + 1, H in whole vectors]
    excite: np.ndarray  # [L / 2, H + 1, 2 C], for the gates and then the shifts
    swish: bool


class PooledHeads(NamedTuple):
    moves: np.ndarray  # [1, C + LANES]
    ownership: np.ndarray  # [1, C + LANES]
    summary: np.ndarray  # [2 C + 3, F], for the means, the maxima, komi and the lead
    outputs: np.ndarray  # [fc_width + 2, LANES], for SUMMARY_HEADS


class MinigoHeads(NamedTuple):
    policy_conv: np.ndarray  # [policy_conv_width, C + LANES]
    value_conv: np.ndarray  # [value_conv_width, C + LANES]
    policy: np.ndarray  # [N*N * policy_conv_width + 1, N*N + 1 in whole vectors]
    summary: np.ndarray  # [N*N * value_conv_width + 1, F]
    value: np.ndarray  # [fc_width + 1, LANES]
    turn_plane: int


def whole_vectors(channels: int) -> int:
    """A number of channels, rounded up."""
    return -(-channels // LANES) * LANES


def _pad(array: np.ndarray, *axes: int) -> np.ndarray:
    padding = [(0, 0)] * array.ndim
    for axis in axes:
        padding[axis] = (0, whole_vectors(array.shape[axis]) - array.shape[axis])
    return np.pad(array, padding)


def _aligned(array: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(array.size).reshape(array.shape)
    copy[...] = array
    return copy


def _dense(weights: Weights, layer: str) -> np.ndarray:
    """[in + 1, out], not yet padded."""
    return np.vstack([weights[f"{layer}/kernel"], weights[f"{layer}/bias"]])


def _projection(weights: Weights, layer: str) -> np.ndarray:
    columns = [_pad(weights[f"{layer}/kernel"][0, 0].T, 1), weights[f"{layer}/bias"][:, None]]
    return _aligned(_pad(np.hstack(columns), 1))


def _viewing(dense: np.ndarray, width: int) -> np.ndarray:
    """Pads a dense layer whose inputs start with the means, the maxima and komi."""
    means, maxima, komi, rest = np.split(dense, [width, 2 * width, 2 * width + 1])
    return _pad(np.vstack([_pad(means, 0), _pad(maxima, 0), komi * KOMI_SCALE, rest]), 1)


def _views(weights: Weights, config: NetworkConfig) -> np.ndarray:
    padded = whole_vectors(config.conv_width)
    views = np.zeros((len(config.viewing_layers), 2 * padded + 2, padded))
    for index, layer in enumerate(config.viewing_layers):
        dense = np.vstack([weights[f"{layer}_view/kernel"], weights[f"{layer}/bias"]])
        views[index] = _viewing(dense, config.conv_width)
    return views


def _gates(weights: Weights, config: NetworkConfig) -> tuple[np.ndarray, np.ndarray]:
    width, hidden = config.conv_width, config.conv_width // config.SE_ratio
    count, padded = len(config.gates), whole_vectors(width)
    squeeze = np.zeros((count, width + 1, hidden))
    excite = np.zeros((count, hidden + 1, 2, padded))
    for index, block in enumerate(config.gates):
        squeeze[index] = _dense(weights, f"{block}_squeeze")
        halves = _dense(weights, f"{block}_excite").reshape(hidden + 1, -1, width)
        excite[index, :, : halves.shape[1], :width] = halves
    return _pad(squeeze, 2), excite.reshape(count, hidden + 1, 2 * padded)


def _trunk(weights: Weights, config: NetworkConfig, tile: Tile) -> Trunk:
    def filters(layer: str) -> np.ndarray:
        transformed = transform_filters(_pad(weights[f"{layer}/kernel"], 2, 3), tile)
        return transformed.astype(np.float32).ravel()

    komi_bias = weights.get("komi_bias/kernel", np.zeros((1, config.conv_width)))[0] * KOMI_SCALE
    stem = filters("stem"), _pad(weights["stem/bias"], 0), _pad(komi_bias, 0)
    blocks = (
        np.stack([filters(layer) for layer in config.block_layers]),
        np.stack([_pad(weights[f"{layer}/bias"], 0) for layer in config.block_layers]),
        _views(weights, config),
    )
    return Trunk._make([*map(_aligned, stem + blocks + _gates(weights, config)), config.use_swish])


def _pooled_heads(weights: Weights, width: int) -> PooledHeads:
    summary = _viewing(_dense(weights, "summary"), width)
    outputs = np.hstack([_dense(weights, layer) for layer in SUMMARY_HEADS])
    moves, ownership = (_projection(weights, layer) for layer in POINT_HEADS)
    return PooledHeads(moves, ownership, _aligned(summary), _aligned(_pad(outputs, 1)))


def _minigo_heads(weights: Weights, turn_plane: int) -> MinigoHeads:
    convolutions = (_projection(weights, layer) for layer in ("policy_conv", "value_conv"))
    layers = (_pad(_dense(weights, name), 1) for name in ("policy_head", "summary", "value_head"))
    return MinigoHeads._make([*convolutions, *map(_aligned, layers), turn_plane])


def pack(model: Model, tile: Tile) -> tuple[Trunk, PooledHeads | MinigoHeads]:
    """The weights as `minigo.inference.trunk` and `minigo.inference.heads` read them."""
    weights, config = folded_weights(model.weights), model.config
    if config.is_minigo:
        return _trunk(weights, config, tile), _minigo_heads(weights, config.turn_plane)
    return _trunk(weights, config, tile), _pooled_heads(weights, config.conv_width)
