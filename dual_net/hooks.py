"""Keras callbacks that steer training. They run around each call to the device."""

from __future__ import annotations

import math
from typing import Any, Callable, Mapping

import numpy as np

from dual_net import compat, network
from dual_net.compat import keras
from dual_net.config import TrainingConfig
from minigo.errors import DivergenceError

_FINAL_LEVEL = 0.1
_STEPS_BETWEEN_AVERAGES = 10


def annealed_level(progress: float, anneal_from: float = TrainingConfig.anneal_from) -> float:
    """The share of the full learning rate: 1, then falling linearly to a tenth at the end."""
    return float(np.interp(progress, [anneal_from, 1.0], [1.0, _FINAL_LEVEL]))


class Hook(keras.callbacks.Callback):
    """A Keras callback that can read the optimiser's step.

    One `Estimator.train` may be several `fit` calls, so Keras's batch numbers say little.
    """

    def read_step(self) -> int:
        """The optimiser's own count. Under JAX this also makes the weights readable."""
        return int(compat.read_variable(self.model.optimizer.iterations))


class Schedule(Hook):
    """Sets Muon's learning rate to follow `annealed_level(progress)`.

    The level may rise by only 1 / warmup_steps a step. That one rule gives the warm-up at the
    start, and another when a finished run is extended. The steps of one call share their mean.
    """

    def __init__(self, config: TrainingConfig, level: float) -> None:
        super().__init__()
        self._config = config
        self._assigned: tuple[Any, float] | None = None  # an optimiser, and the rate that it has
        self.level = level
        self.progress = 0.0  # An open-ended run leaves it at 0.
        self.steps_per_call = 1

    @property
    def learning_rate(self) -> float:
        return self.level * self._config.learning_rate

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        rises = np.arange(1, self.steps_per_call + 1) / max(1, self._config.warmup_steps)
        ceiling = annealed_level(self.progress, self._config.anneal_from)
        levels = np.minimum(self.level + rises, ceiling)
        self.level, rate = float(levels[-1]), float(levels.mean()) * self._config.learning_rate
        optimizer = self.model.optimizer
        if (optimizer, rate) != self._assigned:
            optimizer.learning_rate.assign(rate)
            self._assigned = optimizer, rate


class WeightAverage(Hook):
    """An exponential average of the weights, batch norm statistics included.

    It plays better than the latest weights, which carry the noise of the last few batches. It
    takes in nothing that is not finite, and raises instead, so no ruined state can be stored.
    """

    def __init__(
        self, variables: Mapping[str, Any], weights: dict[str, np.ndarray], step: int, horizon: int
    ) -> None:
        super().__init__()
        self._variables = variables
        self._horizon = horizon
        self._averaged_at = self._step = step
        self._loss_is_finite = True
        self.weights = weights

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._step, self._loss_is_finite = self.read_step(), math.isfinite(logs["loss"])
        if self._step - self._averaged_at >= _STEPS_BETWEEN_AVERAGES or not self._loss_is_finite:
            self.catch_up()

    def catch_up(self) -> None:
        """Takes in the steps made since the last call, or raises if they ruined the network."""
        self.weights, self._averaged_at = self.up_to_date(), self._step

    def up_to_date(self) -> dict[str, np.ndarray]:
        """The weights that `catch_up` would leave. Asking changes no later average."""
        pending = self._step - self._averaged_at
        if not pending:
            return self.weights
        latest = network.read(self._variables)
        if not (self._loss_is_finite and all(np.isfinite(w).all() for w in latest.values())):
            raise DivergenceError(
                f"training diverged by step {self._step}: the loss or the weights are not finite, "
                "and the last good checkpoint is kept; try a lower --learning_rate or --lr_rates"
            )
        # A young network changes quickly, so its average must forget quickly.
        horizon = min(self._horizon, self._step / 10)
        kept = math.exp(-pending / horizon) if horizon else 0.0
        return {  # NumPy 1 would make float64 of a custom weight that has no axis.
            name: np.asarray(kept * self.weights[name] + (1 - kept) * weight, np.float32)
            for name, weight in latest.items()
        }


class AfterEachStep(Hook):
    """Calls a function after each call to the device, and ends training if it returns True.

    Where TensorFlow makes several steps in one call on a CPU, as in a loop or for an emulated
    device, `within_call` is asked between them, and cuts the call short with True.
    """

    def __init__(
        self, function: Callable[[], bool], within_call: Callable[[], bool] | None = None
    ) -> None:
        super().__init__()
        self.within_call = within_call
        self._function = function

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        model = self.model  # Under JAX this makes the weights readable.
        if self._function():
            model.stop_training = True
