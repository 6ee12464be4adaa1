"""The network of `minigo.architecture` in stock Keras layers."""

from __future__ import annotations

from typing import Any, Mapping

import keras
import numpy as np
from keras import layers

from minigo.architecture import BATCH_NORM_EPSILON, KOMI_SCALE, NetworkConfig

# Short runs need statistics that keep up with the weights; weight averaging smooths them.
_BATCH_NORM_MOMENTUM = 0.9


def _convolution(x: Any, width: int, name: str, shift: Any = None) -> Any:
    x = layers.Conv2D(width, 3, padding="same", use_bias=False, name=name)(x)
    if shift is not None:
        x = layers.Add()([x, shift])
    return layers.BatchNormalization(
        momentum=_BATCH_NORM_MOMENTUM, epsilon=BATCH_NORM_EPSILON, name=f"{name}_bn"
    )(x)


def build(config: NetworkConfig) -> keras.Model:
    """Maps `planes`, [B, N, N, P], and `komi`, [B, 1], to raw outputs.

    They are `policy`, [B, N*N + 1], `value`, [B, 1], and `ownership`, [B, N*N], as logits, and
    `score`, [B, 1], in board widths.
    """
    size, width = config.board_size, config.conv_width
    inputs = {
        "planes": keras.Input((size, size, config.num_planes), dtype="uint8", name="planes"),
        "komi": keras.Input((1,), name="komi"),
    }
    planes = layers.Rescaling(1.0)(inputs["planes"])  # A cast to floats.
    komi = layers.Rescaling(KOMI_SCALE)(inputs["komi"])
    komi_bias = layers.Dense(width, use_bias=False, name="komi_bias")(komi)
    x = layers.ReLU()(_convolution(planes, width, "stem", layers.Reshape((1, 1, width))(komi_bias)))
    for first, second in zip(config.block_layers[::2], config.block_layers[1::2]):
        inner = layers.ReLU()(_convolution(x, width, first))
        x = layers.ReLU()(layers.Add()([x, _convolution(inner, width, second)]))

    pooled = [layers.GlobalAveragePooling2D()(x), layers.GlobalMaxPooling2D()(x), komi]
    summary = layers.Dense(config.fc_width, activation="relu", name="summary")(
        layers.Concatenate()(pooled)
    )
    moves = layers.Flatten()(layers.Conv2D(1, 1, name="move_head")(x))
    outputs = {
        "policy": layers.Concatenate()([moves, layers.Dense(1, name="pass_head")(summary)]),
        "value": layers.Dense(1, name="value_head")(summary),
        "score": layers.Dense(1, name="score_head")(summary),
        "ownership": layers.Flatten()(layers.Conv2D(1, 1, name="ownership_head")(x)),
    }
    return keras.Model(inputs, outputs)


def named_variables(network: keras.Model) -> dict[str, Any]:
    """The network's variables, under the names that model files use."""
    return {
        f"{layer.name}/{variable.name}": variable
        for layer in network.layers
        for variable in layer.weights
    }


def read(variables: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Copies of the values of named variables."""
    return {name: variable.numpy() for name, variable in variables.items()}


def assign(variables: Mapping[str, Any], values: Mapping[str, np.ndarray]) -> None:
    """The reverse of `read`."""
    for name, variable in variables.items():
        variable.assign(values[name])
