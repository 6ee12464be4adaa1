"""Trains the trunk through the CPU kernels, as one TensorFlow operation with its own gradient.

The Keras model stays as it is, in stock layers. Only the Estimator's train step takes its forward
pass from a twin, which shares all weights and heads, and has this operation for a trunk. The
operation also does the heads' pooling and 1x1 convolutions, so only small tensors leave it.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from dual_net import kernels
from dual_net.compat import keras
from minigo import architecture
from minigo.architecture import NetworkConfig

_READINGS = 3  # as in `minigo.backprop.trunk.Readings`


class _Passes:
    """The kernels as two functions of arrays, with weights and statistics in a fixed order."""

    def __init__(self, config: NetworkConfig, threads: Callable[[], int]) -> None:
        names = [name for x in architecture.describe(config)[:-1] for name in x.weights()]
        self.trained = [name for name in names if "/moving_" not in name]
        self.averaged = [name for name in names if "/moving_" in name]
        self._names = [*self.trained, "projections"]
        self._threads = threads
        # A loop goes back and forth between two numbers of threads.
        self._trunk_for = functools.lru_cache(2)(functools.partial(kernels.training_trunk, config))
        self._ticket = 0  # of the forward pass whose activations the kernels hold

    def forward(self, planes: np.ndarray, komi: np.ndarray, *weights: np.ndarray) -> list[Any]:
        """The readings, the statistics, and a ticket for `backward`."""
        self._trunk = self._trunk_for(len(planes), self._threads())
        self._ticket += 1
        self._readings, found = self._trunk.forward(planes, komi, dict(zip(self._names, weights)))
        statistics = np.stack([found[name] for name in self.averaged])
        return [*self._readings, statistics, np.int64(self._ticket)]

    def backward(self, ticket: int, *incoming: np.ndarray) -> list[np.ndarray]:
        if ticket != self._ticket:
            raise RuntimeError("the training kernels have made another forward pass since")
        gradients = self._trunk.backward(self._readings._make(incoming))
        return [gradients[name] for name in self._names]


def _differentiable(passes: _Passes, planes: Any, komi: Any, weights: Sequence[Any]) -> list[Any]:
    """The readings and the statistics."""

    @tf.custom_gradient
    def operation(*weights: Any) -> tuple[list[Any], Callable[..., Any]]:
        types = [tf.float32] * (_READINGS + 1) + [tf.int64]
        *results, ticket = tf.numpy_function(
            passes.forward, [planes, komi, *weights], types, name="trunk_forward"
        )

        def backward(*incoming: Any) -> list[Any]:
            found = tf.numpy_function(
                passes.backward,
                [ticket, *incoming[:_READINGS]],
                [tf.float32] * len(weights),
                name="trunk_backward",
            )
            for gradient, weight in zip(found, weights):
                gradient.set_shape(weight.shape)
            return found

        return results, backward

    return operation(*map(tf.convert_to_tensor, weights))


class _KernelTrunk(keras.Operation):
    """Maps planes and komi to what the layers that read the trunk would give, by their names.

    It also moves the batch norms' averages.
    """

    def __init__(
        self, model: keras.Model, variables: Mapping[str, Any], readers: list[Any], passes: _Passes
    ) -> None:
        super().__init__()
        self._variables, self._readers, self._passes = variables, readers, passes
        self._convolutions = [x for x in readers if isinstance(x, keras.layers.Conv2D)]
        self._momentum = model.get_layer("stem_bn").momentum

    def compute_output_spec(self, planes: Any, komi: Any) -> dict[str, Any]:
        return {layer.name: keras.KerasTensor(layer.output.shape) for layer in self._readers}

    def call(self, planes: Any, komi: Any) -> dict[str, Any]:
        filters = tf.concat([layer.kernel[0, 0] for layer in self._convolutions], axis=1)
        weights = [*(self._variables[name] for name in self._passes.trained), filters]
        projections, means, maxima, statistics = _differentiable(
            self._passes, planes, komi, weights
        )
        self._move_averages(statistics)
        parts = iter(tf.split(projections, [x.filters for x in self._convolutions], axis=3))
        outputs = {}
        for layer in self._readers:
            if isinstance(layer, keras.layers.Conv2D):
                found = next(parts) + layer.bias if layer.use_bias else next(parts)
            else:
                found = maxima if isinstance(layer, keras.layers.MaxPooling2D) else means
            outputs[layer.name] = tf.reshape(found, [-1, *layer.output.shape[1:]])
        return outputs

    def _move_averages(self, statistics: Any) -> None:
        names = self._passes.averaged
        averages = tf.stack([self._variables[name].value for name in names])
        moved = self._momentum * averages + (1 - self._momentum) * statistics
        for name, value in zip(names, tf.unstack(tf.reshape(moved, averages.shape))):
            self._variables[name].assign(value)


def twin(
    model: keras.Model,
    variables: Mapping[str, Any],
    config: NetworkConfig,
    threads: Callable[[], int],
) -> keras.Model:
    """The model for training only. Each step asks for its most `threads` (0: one for each core)."""
    features = model.get_layer("policy_conv" if config.is_minigo else "move_head").input
    readers = [layer for layer in model.layers if layer.input is features]
    trunk = _KernelTrunk(model, variables, readers, _Passes(config, threads))
    read = trunk(model.input["planes"], model.input["komi"])

    def call(layer: Any, *arguments: Any, **options: Any) -> Any:
        return read[layer.name] if layer.name in read else layer(*arguments, **options)

    uncompiled = keras.Model(model.input, model.output)  # A clone would get an optimiser too.
    return keras.models.clone_model(
        uncompiled, model.input, clone_function=lambda layer: layer, call_function=call
    )


def train_step(model: keras.Model, forward: keras.Model) -> Callable[[Any], Any]:
    """The model's own `train_step`, with the forward pass of its `twin`."""

    def step(batch: Any) -> Any:
        vars(model)["call"] = forward.call
        try:
            return model.train_step(batch)
        finally:
            del vars(model)["call"]

    return step
