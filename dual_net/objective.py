"""What training minimises, from stock Keras losses.

    policy      cross-entropy with the search's policy, over legal moves only
    value       cross-entropy of the chance to win
    ownership   cross-entropy of the chance to own a point, averaged over the board
    score       Huber loss, in board widths

Minigo's architecture has its own objective: the value's loss is the squared error of the expected
result, and there is none for ownership or score.

A user's extra loss is added as it is, and counts for the same examples as the policy's.

Each example's loss for a target is multiplied by the record's weight for it.
"""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence

import numpy as np

from dual_net import extra_loss as extra
from dual_net.compat import keras
from dual_net.config import ExtraLossFunction, TrainingConfig
from minigo.architecture import NetworkConfig
from preprocessing.schema import Examples

layers = keras.layers

_ILLEGAL_PENALTY = 1e4  # Taken from a logit: enough to vanish in a softmax.
# For each target, Keras's name for its figure, and ours.
_FIGURES = {
    "policy": ("policy_entropy", "policy_loss"),
    "value": ("value_entropy", "value_loss"),
    "ownership": ("ownership_entropy", "ownership_loss"),
    "score": ("score_distance", "score_error"),
}
_EXTRA_FIGURE = "extra_mean"


def training_model(
    network: keras.Model, config: NetworkConfig, extra_loss: ExtraLossFunction | None = None
) -> keras.Model:
    """A model that shares the network's weights and takes batches from `to_keras`."""
    legal = keras.Input(network.output["policy"].shape[1:], name="legal")
    penalty = layers.Rescaling(_ILLEGAL_PENALTY, offset=-_ILLEGAL_PENALTY)(legal)
    outputs = {**network.output, "policy": layers.Add()([network.output["policy"], penalty])}
    if config.is_minigo:
        outputs["value"] = layers.Activation("sigmoid")(outputs["value"])
    inputs = {**network.input, "legal": legal}
    if extra_loss:
        example_inputs, outputs["extra"] = extra.attach(extra_loss, network.output, config)
        inputs.update(example_inputs)
    # Keras names each output's metrics after its last layer.
    outputs = {name: layers.Activation("linear", name=name)(x) for name, x in outputs.items()}
    return keras.Model(inputs, outputs)


def _own_value(target: Any, loss: Any) -> Any:
    return loss[:, 0]


def losses_and_metrics(
    config: TrainingConfig, network: NetworkConfig, share: float, has_extra_loss: bool = False
) -> dict[str, Any]:
    """Arguments for `compile`. The whole loss is multiplied by `share`."""
    pooled = not network.is_minigo
    if pooled:
        value_loss, value_scale = keras.losses.BinaryCrossentropy(from_logits=True), 1
    else:  # An error in the chance to win is twice as large in the expected result.
        value_loss, value_scale = keras.losses.MeanSquaredError(), 4
    arguments: dict[str, Any] = {
        "loss": {
            "policy": keras.losses.CategoricalCrossentropy(from_logits=True),
            "value": value_loss,
            "ownership": keras.losses.BinaryCrossentropy(from_logits=True),
            "score": keras.losses.Huber(config.score_huber_delta),
        },
        "loss_weights": {
            "policy": share,
            "value": share * config.value_cost_weight * value_scale,
            "ownership": share * config.ownership_cost_weight * pooled,
            "score": share * config.score_cost_weight * pooled,
        },
        # Unlike Keras's own figure for each loss, these count every example alike and leave out
        # those whose target is unknown.
        "weighted_metrics": {
            "policy": [keras.metrics.CategoricalCrossentropy("entropy", from_logits=True)],
            "value": [keras.metrics.BinaryCrossentropy("entropy", from_logits=pooled)],
            "ownership": [keras.metrics.BinaryCrossentropy("entropy", from_logits=True)],
            "score": [keras.metrics.MeanAbsoluteError("distance")],
        },
    }
    if has_extra_loss:
        arguments["loss"]["extra"] = _own_value
        arguments["loss_weights"]["extra"] = share
        mean = keras.metrics.MeanMetricWrapper(_own_value, name="mean")
        arguments["weighted_metrics"]["extra"] = [mean]
    return arguments


def l2_penalty(weights: Mapping[str, np.ndarray], config: TrainingConfig) -> float:
    """The part of the loss that the network's regularisers add."""
    if config.sgd is None:
        return 0.0
    decayed = (weight for name, weight in weights.items() if name.endswith(("kernel", "gamma")))
    return config.sgd.l2_strength * sum(float(np.square(w).sum()) for w in decayed) / 2


def to_keras(
    batch: Examples, has_extra_loss: bool = False
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Inputs, targets and sample weights, for arrays and tensors alike."""
    inputs = {"planes": batch.planes, "komi": batch.komi[:, None], "legal": batch.legal}
    targets = {
        "policy": batch.policy,
        "value": (batch.value[:, None] + 1) / 2,
        "ownership": (batch.ownership + 1) / 2,
        "score": batch.score[:, None] / batch.planes.shape[1],
    }
    weights = {name: getattr(batch, f"{name}_weight") for name in targets}
    if has_extra_loss:
        inputs.update(extra.as_inputs(batch))
        targets["extra"] = inputs["komi"]  # Keras needs some target, and `_own_value` ignores it.
        weights["extra"] = batch.policy_weight
    return inputs, targets, weights


def batch_converter(model: keras.Model) -> Callable[[Examples], Any]:
    """`to_keras` for a model from `training_model`."""
    return lambda batch: to_keras(batch, has_extra_loss="extra" in model.output_names)


def read_losses(logs: Mapping[str, Any], network: NetworkConfig) -> dict[str, float]:
    """The total `loss`, cross-entropies in nats, `score_error` in points, and any `extra_loss`."""
    losses = {ours: float(logs[theirs]) for theirs, ours in _FIGURES.values()}
    losses["score_error"] *= network.board_size
    if network.is_minigo:
        losses.update(ownership_loss=0.0, score_error=0.0)
    if _EXTRA_FIGURE in logs:
        losses["extra_loss"] = float(logs[_EXTRA_FIGURE])
    return {"loss": float(logs["loss"]), **losses}


def target_weights(batches: Sequence[Examples]) -> dict[str, float]:
    """The total weight behind each figure of `read_losses` but the first."""
    weights = {
        ours: sum(float(getattr(batch, f"{target}_weight").sum()) for batch in batches)
        for target, (_, ours) in _FIGURES.items()
    }
    return {**weights, "extra_loss": weights["policy_loss"]}
