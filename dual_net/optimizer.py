"""Muon, or Minigo's SGD with momentum, and the state that a checkpoint keeps of either."""

from __future__ import annotations

import bisect
from typing import Any, Mapping

from dual_net import compat, muon
from dual_net.compat import keras
from dual_net.config import Sgd, TrainingConfig
from dual_net.devices.plan import Plan
from minigo import weight_ties


def _boundaries(sgd: Sgd, plan: Plan) -> list[int]:
    return [plan.scale_steps(boundary, "lr_boundaries") for boundary in sgd.lr_boundaries]


def sgd_rate(sgd: Sgd, plan: Plan, step: int) -> float:
    """lr_rates[the number of boundaries below `step`]."""
    return sgd.lr_rates[bisect.bisect_left(_boundaries(sgd, plan), step)]


def _keep_ties(
    optimizer: Any, variables: Mapping[str, Any], ties: Mapping[str, weight_ties.Tie]
) -> None:
    """Every optimiser here makes a tied step from a tied gradient."""
    by_variable = {id(variables[name]): tie for name, tie in ties.items()}

    def tied(gradient: Any, variable: Any) -> Any:
        tie = by_variable.get(id(variable))
        if tie is None:
            return gradient
        return weight_ties.tied(gradient, tie, compat.take, compat.reshape)

    compat.transform_gradients(optimizer, tied)


def build(
    config: TrainingConfig,
    plan: Plan,
    variables: Mapping[str, Any],
    ties: Mapping[str, weight_ties.Tie] | None = None,
) -> tuple[Any, dict[str, Any]]:
    """An optimiser for the trainable `variables`, and its state under the checkpoint's names."""
    sgd = config.sgd
    if sgd is None:
        optimizer = muon.build(config.weight_decay, beside_kernels=plan.kernels)
    else:
        rate: Any = sgd.lr_rates[0]
        if sgd.lr_boundaries:  # In the graph, so that a boundary may fall inside a device call.
            schedules = keras.optimizers.schedules
            rate = schedules.PiecewiseConstantDecay(_boundaries(sgd, plan), list(sgd.lr_rates))
        optimizer = keras.optimizers.SGD(rate, momentum=sgd.sgd_momentum)
    state = {
        f"{'sgd_' if sgd else ''}{kind}/{name}": slot
        for kind, slots in compat.build_slots(optimizer, list(variables.values())).items()
        for name, slot in zip(variables, slots)
    }
    if ties:
        _keep_ties(optimizer, variables, ties)
    return (compat.with_loss_scale(optimizer) if plan.precision == "float16" else optimizer), state
