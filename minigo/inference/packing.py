"""Rearranges a model's weights for the kernel: batch norm folded in, channels padded."""

from typing import NamedTuple

import numpy as np

from minigo.architecture import BATCH_NORM_EPSILON, KOMI_SCALE, POINT_HEADS, SUMMARY_HEADS
from minigo.inference.simd import LANES, aligned_zeros
from minigo.inference.winograd import transform_filters
from minigo.model_file import Model


class PackedWeights(NamedTuple):
    """All float32. C and F are conv_width and fc_width in whole vectors; L is 2 * trunk_layers."""

    stem_filters: np.ndarray  # flat
    stem_bias: np.ndarray  # [C]
    komi_bias: np.ndarray  # [C], for each point of komi
    filters: np.ndarray  # [L, flat]
    biases: np.ndarray  # [L, C]
    point_weights: np.ndarray  # [2, C], for POINT_HEADS
    point_biases: np.ndarray  # [2]
    summary_weights: np.ndarray  # [2 C + 2, F], for the means, the maxima, komi and a constant 1
    output_weights: np.ndarray  # [3, F], for SUMMARY_HEADS
    output_biases: np.ndarray  # [3]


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


def fold_batch_norm(model: Model, layer: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns (scale, bias), each [C], such that the layer's batch norm is scale * x + bias."""
    gamma, beta, mean, variance = (
        model.weights[f"{layer}_bn/{part}"].astype(np.float64)
        for part in ("gamma", "beta", "moving_mean", "moving_variance")
    )
    scale = gamma / np.sqrt(variance + BATCH_NORM_EPSILON)
    return scale, beta - scale * mean


def _pack_convolution(model: Model, layer: str) -> tuple[np.ndarray, np.ndarray]:
    scale, bias = fold_batch_norm(model, layer)
    filters = transform_filters(_pad(model.weights[f"{layer}/kernel"] * scale, 2, 3))
    return filters.astype(np.float32).ravel(), _pad(bias, 0)


def _pack_heads(model: Model, layers: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    kernels = np.stack([model.weights[f"{layer}/kernel"].ravel() for layer in layers])
    return _pad(kernels, 1), np.concatenate([model.weights[f"{layer}/bias"] for layer in layers])


def pack(model: Model) -> PackedWeights:
    """The weights as `minigo.inference.forward` reads them."""
    weights, width = model.weights, model.config.conv_width
    blocks = [_pack_convolution(model, layer) for layer in model.config.block_layers]
    komi_bias = weights["komi_bias/kernel"][0] * fold_batch_norm(model, "stem")[0] * KOMI_SCALE
    means, maxima, komi = np.split(weights["summary/kernel"], [width, 2 * width])
    summary = [_pad(means, 0), _pad(maxima, 0), komi * KOMI_SCALE, weights["summary/bias"]]
    arrays = (
        *_pack_convolution(model, "stem"),
        _pad(komi_bias, 0),
        np.stack([filters for filters, _ in blocks]),
        np.stack([bias for _, bias in blocks]),
        *_pack_heads(model, POINT_HEADS),
        _pad(np.vstack(summary), 1),
        *_pack_heads(model, SUMMARY_HEADS),
    )
    return PackedWeights(*map(_aligned, arrays))
