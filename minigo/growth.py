"""Makes a larger network that starts as the same function as a smaller one.

It has nothing to catch up on, and plays at once (Chen et al., "Net2Net", arXiv 1511.05641). New
channels read from all others, but nothing reads from them yet. New blocks have a gamma of 0, and so
pass their input on.
"""

import dataclasses

import numpy as np

from minigo import board_weights
from minigo.architecture import random_weights
from minigo.errors import InputError
from minigo.model_file import Model


def grown(model: Model, trunk_layers: int, conv_width: int, seed: int | None = None) -> Model:
    """A model with at least this many blocks and channels, whose outputs are those of `model`."""
    small = model.config
    large = dataclasses.replace(
        small,
        trunk_layers=max(small.trunk_layers, trunk_layers),
        conv_width=max(small.conv_width, conv_width),
    )
    if large == small:
        return model
    if small.is_minigo:
        raise InputError("a network of Minigo's architecture cannot grow")
    if small.custom_trunk:
        raise InputError("a network with a custom trunk cannot grow")
    weights = random_weights(large, seed)
    for name in list(filter(board_weights.is_kept_apart, weights)):
        for size in board_weights.board_sizes(model.weights):
            weights[board_weights.name_on(name, size)] = weights[name].copy()
    for name, old in model.weights.items():
        if name == "summary/kernel" or name.endswith("_view/kernel"):
            old = _spread_pooled_rows(old, small.conv_width, large.conv_width)
        if old.ndim > 1:
            weights[name][..., : old.shape[-1]] = 0
        weights[name][tuple(map(slice, old.shape))] = old
    for layer in large.block_layers[1::2]:
        first_new = small.conv_width if layer in small.block_layers else 0
        weights[f"{layer}_bn/gamma"][first_new:] = 0
    return Model(large, weights, model.step)


def _spread_pooled_rows(kernel: np.ndarray, width: int, wider: int) -> np.ndarray:
    """The rows are the channels' means, their maxima and a few more, so zeros go in two places."""
    return np.insert(kernel, np.repeat([width, 2 * width], wider - width), 0, axis=0)
