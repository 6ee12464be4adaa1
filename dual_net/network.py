"""The network of `minigo.architecture` as a Keras model, and its variables by name."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from dual_net import compat, custom_trunk, keras_layers
from dual_net.compat import keras
from dual_net.config import TrunkFunction
from minigo import architecture
from minigo.architecture import NetworkConfig
from minigo.evaluator import Prediction, RawOutputs
from minigo.model_file import Model

layers = keras.layers


def build(
    config: NetworkConfig,
    precision: str = "float32",
    l2_strength: float = 0.0,
    *,
    folded: bool = False,
    trunk: TrunkFunction | None = None,
) -> keras.Model:
    """Maps `planes`, [B, N, N, P], and `komi`, [B, 1], to the fields of `RawOutputs`, by name.

    The trunk computes in `precision`, and the heads in float32. The loss gains
    l2_strength * sum(w^2) / 2 over kernels and gammas. A `folded` network has biases in place of
    the built-in batch norms, and takes `minigo.architecture.folded_weights`. `trunk` is needed if
    the config has a custom one.
    """
    size = config.board_size
    inputs = {
        "planes": keras.Input((size, size, config.num_planes), dtype="uint8", name="planes"),
        "komi": keras.Input((1,), name="komi"),
    }
    maker = keras_layers.LayerMaker(
        config,
        dtype=precision if precision == "float32" else f"mixed_{precision}",
        l2=keras.regularizers.L2(l2_strength / 2) if l2_strength else None,
        folded=folded,
        trunk=trunk,
    )
    tensors = keras_layers.Tensors(inputs["planes"], inputs["komi"], maker.dtype)
    for layer in architecture.describe(config):
        keras_layers.apply(layer, maker, tensors)
    return keras.Model(inputs, tensors.outputs)


def with_weights(model: Model, trunk: TrunkFunction | None = None) -> keras.Model:
    """A stored model as a float32 network."""
    network = build(model.config, trunk=trunk)
    assign(named_variables(network), model.on_board(model.config.board_size).weights)
    return network


def raw_outputs(network: keras.Model, planes: np.ndarray, komi: np.ndarray) -> RawOutputs:
    """Runs a network eagerly."""
    inputs = {"planes": planes, "komi": np.asarray(komi, np.float32)[:, None]}
    return _as_numpy(network(inputs, training=False))


def predict(network: keras.Model, planes: np.ndarray, komi: np.ndarray) -> Prediction:
    return raw_outputs(network, planes, komi).decode()


def to_prediction(outputs: Mapping[str, np.ndarray]) -> Prediction:
    """Decodes raw outputs that are given by name."""
    return _as_numpy(outputs).decode()


def _as_numpy(outputs: Mapping[str, Any]) -> RawOutputs:
    return RawOutputs._make(np.array(outputs[name], order="C") for name in RawOutputs._fields)


def named_variables(network: keras.Model) -> dict[str, Any]:
    """The network's variables, under the names that model files use."""
    variables = {}
    for layer in network.layers:
        if layer.name == custom_trunk.MODEL_NAME:
            variables.update(custom_trunk.named_variables(layer))
        else:
            variables.update({f"{layer.name}/{compat.weight_name(v)}": v for v in layer.weights})
    return variables


def trainable(variables: Mapping[str, Any], model: keras.Model) -> dict[str, Any]:
    """Those of the named variables that `model` trains, in its order."""
    names = {id(variable): name for name, variable in variables.items()}
    return {names[id(variable)]: variable for variable in model.trainable_variables}


def read(variables: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Copies of the values of named variables."""
    return {name: compat.read_variable(variable) for name, variable in variables.items()}


def assign(variables: Mapping[str, Any], values: Mapping[str, np.ndarray]) -> None:
    """The reverse of `read`."""
    for name, variable in variables.items():
        variable.assign(values[name])
