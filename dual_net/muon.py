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


def _momentum_and_step(ops: Any, momentum: Any, gradient: Any) -> tuple[Any, Any]:
    """`ops` is `keras.ops` or TensorFlow."""
    momentum = _MOMENTUM * momentum + gradient
    shape = _matrix_shape(gradient)
    x = ops.reshape(_MOMENTUM * momentum + gradient, shape)
    x = x / (ops.norm(x) + 1e-12)
    for _ in range(_ROUNDS):
        gram = ops.transpose(x) @ x
        x = x @ (_A * ops.eye(shape[1]) + _B * gram + _C * (gram @ gram))
    return momentum, ops.reshape(x * (_STEP_SIZE * math.sqrt(max(shape))), gradient.shape)


def build(weight_decay: float) -> Any:
    """Decays kernels only. Its learning rate is a variable, at 0."""
    return _for_keras_3(weight_decay) if IS_KERAS_3 else _for_keras_2(weight_decay)


def _for_keras_3(weight_decay: float) -> Any:
    class Muon(keras.optimizers.AdamW):
        def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
            if not _is_matrix(variable):
                super().update_step(gradient, variable, learning_rate)
                return
            slot = self._momentums[self._get_variable_index(variable)]
            momentum, step = _momentum_and_step(keras.ops, slot, gradient)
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
