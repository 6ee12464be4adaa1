"""A user's extra loss, as one more output of the training model.

That way stock `fit` trains it, on every backend and on Graphcore's Keras, which has its own step.
"""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from dual_net import compat, custom_file
from dual_net.compat import keras
from dual_net.config import ExtraLossFunction
from minigo.architecture import NetworkConfig
from minigo.errors import CustomCodeError
from preprocessing import synthetic
from preprocessing.schema import Examples, Shape

_NAME = "extra_loss(outputs, examples)"
_TRIAL_BATCH = 3


def _input_name(field: str) -> str:
    return f"example_{field}"


def as_inputs(batch: Examples) -> dict[str, Any]:
    """The batch as model inputs. Keras wants [B, 1] where an example has one number."""
    return {
        _input_name(field): column[:, None] if len(column.shape) == 1 else column
        for field, column in batch._asdict().items()
    }


class _ExtraLoss(keras.layers.Layer):
    """A layer whose output is the user's loss for each example."""

    def __init__(self, function: ExtraLossFunction) -> None:
        super().__init__()
        self._function = function

    def call(self, inputs: Any) -> Any:
        outputs, columns = inputs
        examples = Examples._make(x[:, 0] if x.shape[1:] == (1,) else x for x in columns)
        loss = self._function(dict(outputs), examples)
        if len(getattr(loss, "shape", ())) == 2:
            loss = loss[:, 0]
        return (0 * examples.komi + loss)[:, None]  # One number counts for every example.

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, int]:
        return (None, 1)


def attach(
    function: ExtraLossFunction, outputs: Mapping[str, Any], config: NetworkConfig
) -> tuple[dict[str, Any], Any]:
    """New inputs that take `as_inputs` of a batch, and the [B, 1] loss of the raw `outputs`."""
    inputs = {
        name: keras.Input(column.shape[1:], dtype=column.dtype.name, name=name)
        for name, column in as_inputs(synthetic.batch(Shape.of(config), 1, seed=0)).items()
    }
    return inputs, _ExtraLoss(function)([dict(outputs), list(inputs.values())])


def require_sound(function: ExtraLossFunction, config: NetworkConfig) -> None:
    """Tries the function on a few examples, so that a mistake in it is named before training."""
    batch = synthetic.batch(Shape.of(config), _TRIAL_BATCH, seed=0)
    outputs = {
        "policy": batch.policy,
        "value": batch.value[:, None],
        "score": batch.score[:, None],
        "ownership": batch.ownership,
    }
    with custom_file.blamed(_NAME, custom_file.file_of(function)):
        loss = function(
            {name: compat.to_tensor(array) for name, array in outputs.items()},
            Examples._make(map(compat.to_tensor, batch)),
        )
        found = np.asarray(loss)
    if found.dtype.kind != "f" or found.shape not in ((), (_TRIAL_BATCH,), (_TRIAL_BATCH, 1)):
        what = "None" if loss is None else f"{found.dtype} of shape {found.shape}"
        raise CustomCodeError(
            f"{_NAME} must return a float for each example, or one for the batch; for "
            f"{_TRIAL_BATCH} examples it returned {what}"
        )
