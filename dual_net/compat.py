"""All that differs between Keras 3 and Keras 2.6, which Graphcore's SDK is built on."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from dual_net import runtime

IS_KERAS_3 = not runtime.is_old_keras()
if IS_KERAS_3:
    import keras
else:
    from tensorflow import keras

# Keeps small float16 gradients from vanishing. Keras's adaptive scale skips steps, and in Keras 3
# it looks at only one replica.
_FLOAT16_LOSS_SCALE = 256.0


class _FusedBatchNormalization(keras.layers.BatchNormalization):
    """Batch norm that trains by one TensorFlow operation, as in Keras 2. Keras 3 takes a dozen."""

    def call(self, inputs: Any, training: Any = None) -> Any:
        if not (training and self.scale and self.compute_dtype == "float32"):
            return super().call(inputs, training=training)
        import tensorflow as tf

        outputs, *moments = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma, self.beta, epsilon=self.epsilon
        )
        for average, moment in zip((self.moving_mean, self.moving_variance), moments):
            average.assign(self.momentum * average + (1 - self.momentum) * moment)
        return outputs


def batch_normalization(**options: Any) -> Any:
    """A layer for [B, N, N, C] with the stock one's arguments and weights."""
    is_slow = IS_KERAS_3 and keras.backend.backend() == "tensorflow"
    return (_FusedBatchNormalization if is_slow else keras.layers.BatchNormalization)(**options)


def weight_name(variable: Any) -> str:
    """`kernel`, `gamma` and so on."""
    return variable.name.split("/")[-1].split(":")[0]


def read_variable(variable: Any) -> np.ndarray:
    """A copy of its value."""
    if IS_KERAS_3 and keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        own = variable.value
        if not isinstance(
            own, tf.distribute.DistributedValues
        ):  # `numpy` takes five times as long.
            return np.array(tf.raw_ops.ReadVariableOp(resource=own.handle, dtype=own.dtype))
    return np.array(variable.numpy())


def to_tensor(array: Any) -> Any:
    return (
        keras.ops.convert_to_tensor(array)
        if IS_KERAS_3
        else keras.backend.constant(array, array.dtype)
    )


def seed_initializers(seed: int) -> None:
    """Makes the layers that are built next start from the same weights each time."""
    if IS_KERAS_3:
        keras.utils.set_random_seed(seed)
    else:
        import tensorflow as tf

        tf.random.set_seed(seed)


def regularise(model: Any, variable: Any, regularizer: Any) -> None:
    """Adds the penalty for a variable that exists already to the model's loss."""
    if not IS_KERAS_3:
        model.add_loss(lambda: regularizer(variable))
        return
    own = variable.regularizer
    variable.regularizer = (lambda w: own(w) + regularizer(w)) if own else regularizer


def with_loss_scale(optimizer: Any) -> Any:
    if IS_KERAS_3:
        optimizer.loss_scale_factor = _FLOAT16_LOSS_SCALE
        return optimizer
    return keras.mixed_precision.LossScaleOptimizer(optimizer, False, _FLOAT16_LOSS_SCALE)


def build_slots(optimizer: Any, variables: Sequence[Any]) -> dict[str, list[Any]]:
    """Creates the optimiser's state: `momentum` and `velocity`, if it has them, for each weight."""
    if IS_KERAS_3:
        optimizer.build(variables)
        if isinstance(optimizer, keras.optimizers.SGD):
            return {"momentum": optimizer.momentums} if optimizer.momentum else {}
        return {"momentum": optimizer._momentums, "velocity": optimizer._velocities}
    optimizer._create_all_weights(variables)
    kinds = {"m": "momentum", "v": "velocity", "momentum": "momentum"}
    return {
        kinds[name]: [optimizer.get_slot(variable, name) for variable in variables]
        for name in optimizer.get_slot_names()
    }


def take(tensor: Any, indices: np.ndarray, axis: int) -> Any:
    """As `np.take`."""
    if IS_KERAS_3 and keras.backend.backend() != "tensorflow":
        return keras.ops.take(tensor, indices, axis)
    import tensorflow as tf

    return tf.gather(tensor, indices, axis=axis)  # Keras's own adds operations for negative ones.


def reshape(tensor: Any, shape: tuple[int, ...]) -> Any:
    return (keras.ops if IS_KERAS_3 else keras.backend).reshape(tensor, shape)


def transform_gradients(optimizer: Any, transform: Callable[[Any, Any], Any]) -> None:
    """Makes a built optimiser follow `transform(gradient, variable)` in place of each gradient."""
    if not IS_KERAS_3:
        optimizer.gradient_transformers.append(
            lambda pairs: [
                (transform(gradient, variable), variable) for gradient, variable in pairs
            ]
        )
        return
    own_apply = optimizer.apply

    def apply(grads: Sequence[Any], trainable_variables: Sequence[Any] | None = None) -> None:
        variables = trainable_variables or optimizer._trainable_variables
        own_apply(list(map(transform, grads, variables)), trainable_variables)

    optimizer.apply = apply


def compile_options(jit_compile: bool) -> dict[str, bool]:
    return {"jit_compile": jit_compile, "auto_scale_loss": False} if IS_KERAS_3 else {}


def build_metrics(model: Any, targets: Any, weights: Any) -> None:
    """Creates their variables now. Doing so in the first trace would make it trace twice."""
    if IS_KERAS_3:
        targets = keras.tree.map_structure(keras.ops.convert_to_tensor, targets)
        model.compute_loss(y=targets, y_pred=targets, sample_weight=weights)
        model.compute_metrics(None, targets, targets, weights)
    else:
        model.compiled_loss.build(model.output)
        model.compiled_metrics.build(model.output, model.output)


def metric_results(model: Any) -> dict[str, Any]:
    if IS_KERAS_3:
        return model.get_metrics_result()
    return {metric.name: metric.result() for metric in model.metrics}
