"""Muon for the matrices inside the network, and AdamW for its heads, biases and batch norms.

Muon (Jordan et al., 2024) steps along the momentum with all its singular values set to about 1, so
that rare directions learn as fast as common ones. Keras's own class leaves convolutions to AdamW,
and Keras 2.6 has none.
"""

from __future__ import annotations

import math
from typing import Any

from dual_net.compat import IS_KERAS_3, keras

_MOMENTUM = 0.9
_STEP_SIZE = 0.5  # A step's root mean square, in learning rates.
_SMALLEST_SIDE = 8
# Five rounds of x -> a x + b x^3 + c x^5 take all but the tiniest values to between 0.7 and 1.2.
_ROUNDS, _A, _B, _C = 5, 3.4445, -4.7750, 2.0315


def _matrix_shape(variable: Any) -> tuple[int, int]:
    return math.prod(variable.shape[:-1]), variable.shape[-1]


def _is_matrix(variable: Any) -> bool:
    return len(variable.shape) > 1 and min(_matrix_shape(variable)) >= _SMALLEST_SIDE


def _polynomial(ops: Any, gram: Any) -> Any:
    return _A * ops.eye(gram.shape[0]) + _B * gram + _C * (gram @ gram)


def _orthogonalised(ops: Any, x: Any) -> Any:
    for _ in range(_ROUNDS):
        x = x @ _polynomial(ops, ops.transpose(x) @ x)
    return x


def _orthogonalised_by_gram(ops: Any, x: Any) -> Any:
    """The same with only two large products. It needs all of float32, which GPUs do not use."""
    gram = ops.transpose(x) @ x
    product = factor = _polynomial(ops, gram)
    for _ in range(_ROUNDS - 1):
        gram = factor @ gram @ factor
        factor = _polynomial(ops, gram)
        product = product @ factor
    return x @ product


def _momentum_and_step(
    ops: Any, momentum: Any, gradient: Any, orthogonalised: Any = _orthogonalised
) -> tuple[Any, Any]:
    """`ops` is `keras.ops` or TensorFlow."""
    momentum = _MOMENTUM * momentum + gradient
    shape = _matrix_shape(gradient)
    x = ops.reshape(_MOMENTUM * momentum + gradient, shape)
    x = orthogonalised(ops, x / (ops.norm(x) + 1e-12))
    return momentum, ops.reshape(x * (_STEP_SIZE * math.sqrt(max(shape))), gradient.shape)


def build(weight_decay: float, *, beside_kernels: bool = False) -> Any:
    """Decays kernels only. Its learning rate is a variable, at 0.

    `beside_kernels` makes the same steps in the way that is quickest for TensorFlow on a CPU.
    """
    if IS_KERAS_3:
        return _for_keras_3(weight_decay, beside_kernels)
    return _for_keras_2(weight_decay)


def _fused_adam_step(optimizer: Any, gradient: Any, variable: Any, learning_rate: Any) -> None:
    """One operation in place of Keras's dozen."""
    import tensorflow as tf

    index, count = optimizer._get_variable_index(variable), optimizer.iterations + 1
    tf.raw_ops.ResourceApplyAdam(
        var=variable.handle,
        m=optimizer._momentums[index].handle,
        v=optimizer._velocities[index].handle,
        beta1_power=optimizer.beta_1 ** tf.cast(count, tf.float32),
        beta2_power=optimizer.beta_2 ** tf.cast(count, tf.float32),
        lr=learning_rate,
        beta1=optimizer.beta_1,
        beta2=optimizer.beta_2,
        epsilon=optimizer.epsilon,
        grad=gradient,
    )


def _for_keras_3(weight_decay: float, beside_kernels: bool) -> Any:
    adam_step = _fused_adam_step if beside_kernels else keras.optimizers.AdamW.update_step
    orthogonalised = _orthogonalised_by_gram if beside_kernels else _orthogonalised

    class Muon(keras.optimizers.AdamW):
        def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
            if not _is_matrix(variable):
                adam_step(self, gradient, variable, learning_rate)
                return
            slot = self._momentums[self._get_variable_index(variable)]
            momentum, step = _momentum_and_step(keras.ops, slot, gradient, orthogonalised)
            self.assign(slot, momentum)
            self.assign_sub(variable, learning_rate * step)

    optimizer = Muon(0.0, weight_decay=weight_decay)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer


def _for_keras_2(weight_decay: float) -> Any:
    import tensorflow as tf

    class Muon(keras.optimizers.Adam):
        def _resource_apply_dense(self, grad: Any, var: Any, apply_state: Any = None) -> Any:
            rate = self._decayed_lr(var.dtype)
            decay = [var.assign_sub(rate * weight_decay * var)] if var.shape.rank > 1 else []
            with tf.control_dependencies(decay):
                if not _is_matrix(var):
                    return super()._resource_apply_dense(grad, var, apply_state)
                slot = self.get_slot(var, "m")
                momentum, step = _momentum_and_step(tf, slot, grad)
                return tf.group(slot.assign(momentum), var.assign_sub(rate * step))

    return Muon(0.0)
