"""The network of `minigo.architecture` in stock Keras layers, but for `compat`'s batch norm."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Mapping

import numpy as np

from dual_net import compat
from dual_net.compat import keras
from minigo.architecture import BATCH_NORM_EPSILON, KOMI_SCALE, NetworkConfig
from minigo.evaluator import Prediction

layers = keras.layers

# Short runs need statistics that keep up with the weights; weight averaging smooths them.
_BATCH_NORM_MOMENTUM = 0.9
_MINIGO_BATCH_NORM_MOMENTUM = 0.95


def build(
    config: NetworkConfig,
    precision: str = "float32",
    l2_strength: float = 0.0,
    *,
    folded: bool = False,
) -> keras.Model:
    """Maps `planes`, [B, N, N, P], and `komi`, [B, 1], to raw outputs.

    They are `policy`, [B, N*N + 1], `value`, [B, 1], and `ownership`, [B, N*N], as logits, and
    `score`, [B, 1], in board widths. The trunk computes in `precision`, and the heads in float32.
    The loss gains l2_strength * sum(w^2) / 2 over kernels and gammas. A `folded` network has biases
    in place of batch norms, and takes `minigo.architecture.folded_weights`.
    """
    size = config.board_size
    inputs = {
        "planes": keras.Input((size, size, config.num_planes), dtype="uint8", name="planes"),
        "komi": keras.Input((1,), name="komi"),
    }
    l2 = keras.regularizers.L2(l2_strength / 2) if l2_strength else None
    komi = layers.Rescaling(KOMI_SCALE)(inputs["komi"])
    dtype = precision if precision == "float32" else f"mixed_{precision}"
    x = _trunk(_Layers(config, dtype, l2, folded), inputs["planes"], komi)
    heads = _Layers(config, "float32", l2, folded)
    if config.is_minigo:
        return keras.Model(inputs, _minigo_heads(heads, x, inputs["planes"], komi))
    return keras.Model(inputs, _pooled_heads(heads, x, komi))


@dataclasses.dataclass(frozen=True)
class _Layers:
    """Applies new layers that share a precision and a regulariser."""

    config: NetworkConfig
    dtype: str
    l2: Any
    folded: bool

    def add(self, *terms: Any) -> Any:
        return layers.Add(dtype=self.dtype)(list(terms))

    def act(self, x: Any) -> Any:
        if self.config.use_swish and self.folded:  # The stock one's gradient cannot be saved.
            return layers.Multiply()([x, layers.Activation("sigmoid")(x)])
        if self.config.use_swish:
            return layers.Activation("swish", dtype=self.dtype)(x)
        return layers.ReLU(dtype=self.dtype)(x)

    def dense(self, x: Any, name: str, units: int = 1, **options: Any) -> Any:
        return layers.Dense(units, **self._common(name), **options)(x)

    def convolution(self, x: Any, name: str, filters: int, side: int, **options: Any) -> Any:
        return layers.Conv2D(filters, side, padding="same", **self._common(name), **options)(x)

    def normalised(self, x: Any, name: str, filters: int, side: int, shift: Any = None) -> Any:
        """A convolution and its batch norm, which has a gamma and a beta only in the trunk."""
        x = self.convolution(x, name, filters, side, use_bias=self.folded)
        x = x if shift is None else self.add(x, shift)
        if self.folded:
            return x
        return compat.batch_normalization(
            momentum=_MINIGO_BATCH_NORM_MOMENTUM if self.config.is_minigo else _BATCH_NORM_MOMENTUM,
            epsilon=BATCH_NORM_EPSILON,
            center=side > 1,
            scale=side > 1,
            gamma_regularizer=self.l2,
            dtype=self.dtype,
            name=f"{name}_bn",
        )(x)

    def _common(self, name: str) -> dict[str, Any]:
        return {"name": name, "kernel_regularizer": self.l2, "dtype": self.dtype}


def _trunk(new: _Layers, planes: Any, komi: Any) -> Any:
    config, width = new.config, new.config.conv_width

    def shift(source: Any, name: str) -> Any:
        biases = new.dense(source, name, width, use_bias=False)
        return layers.Reshape((1, 1, width), dtype=new.dtype)(biases)

    planes = layers.Rescaling(1.0, dtype=new.dtype)(planes)  # An IPU has no uint8 arithmetic.
    komi_bias = None if config.is_minigo else shift(komi, "komi_bias")
    x = new.act(new.normalised(planes, "stem", width, 3, komi_bias))
    for index, (first, second) in enumerate(zip(*[iter(config.block_layers)] * 2)):
        view = shift(_view(x, komi), f"{first}_view") if first in config.viewing_layers else None
        inner = new.act(new.normalised(x, first, width, 3, view))
        residual = new.normalised(inner, second, width, 3)
        if config.gates:
            residual = _gated(new, residual, config.gates[index])
        x = new.act(new.add(x, residual))
    return x


def _view(x: Any, *extras: Any) -> Any:
    pooled = layers.GlobalAveragePooling2D()(x), layers.GlobalMaxPooling2D()(x)
    return layers.Concatenate()([*pooled, *extras])


def _gated(new: _Layers, x: Any, block: str) -> Any:
    config, width, dtype = new.config, new.config.conv_width, new.dtype
    means = layers.GlobalAveragePooling2D(dtype=dtype)(x)
    hidden = new.act(new.dense(means, f"{block}_squeeze", width // config.SE_ratio))
    both = new.dense(hidden, f"{block}_excite", width * (1 + config.use_SE_bias))
    both = layers.Reshape((1, 1, -1), dtype=dtype)(both)
    gate = layers.Activation("sigmoid", dtype=dtype)(both[:, :, :, :width])
    x = layers.Multiply(dtype=dtype)([x, gate])
    return new.add(x, both[:, :, :, width:]) if config.use_SE_bias else x


def _pooled_heads(new: _Layers, x: Any, komi: Any) -> dict[str, Any]:
    def points(name: str) -> Any:
        return layers.Flatten()(new.convolution(x, name, 1, 1))

    size, ownership = new.config.board_size, points("ownership_head")
    shares = layers.Activation("tanh")(layers.Rescaling(0.5)(ownership))
    mean_share = layers.GlobalAveragePooling1D()(layers.Reshape((size * size, 1))(shares))
    lead = new.add(
        layers.Rescaling(float(size))(mean_share), layers.Rescaling(1 / KOMI_SCALE / size)(komi)
    )
    hidden = new.act(new.dense(_view(x, komi, lead), "summary", new.config.fc_width))
    summary = layers.Concatenate()([hidden, lead])
    return {
        "policy": layers.Concatenate()([points("move_head"), new.dense(summary, "pass_head")]),
        "value": new.dense(summary, "value_head"),
        "score": new.dense(summary, "score_head"),
        "ownership": ownership,
    }


def _minigo_heads(new: _Layers, x: Any, planes: Any, komi: Any) -> dict[str, Any]:
    config, area = new.config, new.config.board_size**2

    def flattened(name: str, filters: int) -> Any:
        return layers.Flatten()(new.act(new.normalised(x, name, filters, 1)))

    policy = flattened("policy_conv", config.policy_conv_width)
    value = flattened("value_conv", config.value_conv_width)
    blacks = new.dense(new.act(new.dense(value, "summary", config.fc_width)), "value_head")
    # 2 for Black and -2 for White, which turns the argument of Black's tanh into the mover's logit.
    turn = config.turn_plane
    sides = layers.Rescaling(4.0, offset=-2.0)(planes)[:, 0, 0, turn : turn + 1]
    zero = layers.Rescaling(0.0)(komi)
    return {
        "policy": new.dense(policy, "policy_head", area + 1),
        "value": layers.Multiply()([blacks, sides]),
        "score": zero,
        "ownership": layers.Flatten()(layers.RepeatVector(area)(zero)),
    }


def predict(network: keras.Model, planes: np.ndarray, komi: np.ndarray) -> Prediction:
    """Runs a network eagerly."""
    inputs = {"planes": planes, "komi": np.asarray(komi, np.float32)[:, None]}
    outputs = network(inputs, training=False)
    return to_prediction({name: np.asarray(x) for name, x in outputs.items()})


def to_prediction(outputs: Mapping[str, np.ndarray]) -> Prediction:
    """Reads the raw outputs."""
    return Prediction(
        np.array(outputs["policy"], order="C"),
        value=np.tanh(outputs["value"][:, 0] / 2),
        score=outputs["score"][:, 0] * math.isqrt(outputs["ownership"].shape[1]),
        ownership=np.tanh(outputs["ownership"] / 2),
    )


def named_variables(network: keras.Model) -> dict[str, Any]:
    """The network's variables, under the names that model files use."""
    return {
        f"{layer.name}/{compat.weight_name(variable)}": variable
        for layer in network.layers
        for variable in layer.weights
    }


def trainable(variables: Mapping[str, Any], model: keras.Model) -> dict[str, Any]:
    """Those of the named variables that `model` trains, in its order."""
    names = {id(variable): name for name, variable in variables.items()}
    return {names[id(variable)]: variable for variable in model.trainable_variables}


def read(variables: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Copies of the values of named variables."""
    return {name: np.array(variable.numpy()) for name, variable in variables.items()}


def assign(variables: Mapping[str, Any], values: Mapping[str, np.ndarray]) -> None:
    """The reverse of `read`."""
    for name, variable in variables.items():
        variable.assign(values[name])
