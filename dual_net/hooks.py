"""Keras callbacks that the Estimator runs around each step."""

from __future__ import annotations

import math
from typing import Any, Callable, Mapping

import keras
import numpy as np

from dual_net import network
from dual_net.config import TrainingConfig
from minigo.errors import MinigoError

_ANNEAL_FROM = 2 / 3  # of the way through a run
_FINAL_LEVEL = 0.1
_STEPS_BETWEEN_AVERAGES = 10


def annealed_level(progress: float) -> float:
    """The share of the full learning rate: 1, then falling linearly to a tenth at the end."""
    return float(np.interp(progress, [_ANNEAL_FROM, 1.0], [1.0, _FINAL_LEVEL]))


class Schedule(keras.callbacks.Callback):
    """Sets the learning rate to follow `annealed_level(progress)`.

    The level may rise by only 1 / warmup_steps a step. That one rule gives the warm-up at the
    start, and another when a finished run is extended.
    """

    def __init__(self, config: TrainingConfig, level: float) -> None:
        super().__init__()
        self._config = config
        self.level = level
        self.progress = 0.0  # An open-ended run leaves it at 0.

    @property
    def learning_rate(self) -> float:
        return self.level * self._config.learning_rate

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        rise = 1 / max(1, self._config.warmup_steps)
        self.level = min(self.level + rise, annealed_level(self.progress))
        self.model.optimizer.learning_rate.assign(self.learning_rate)


class WeightAverage(keras.callbacks.Callback):
    """An exponential average of the weights, batch norm statistics included.

    It plays better than the latest weights, which carry the noise of the last few batches.
    """

    def __init__(
        self, variables: Mapping[str, Any], weights: dict[str, np.ndarray], horizon: int
    ) -> None:
        super().__init__()
        self._variables = variables
        self._horizon = horizon
        self._pending = 0
        self.weights = weights

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._pending += 1
        if self._pending == _STEPS_BETWEEN_AVERAGES:
            self.catch_up()

    def on_train_end(self, logs: Any = None) -> None:
        self.catch_up()

    def catch_up(self) -> None:
        """Takes in the steps made since the last call, or raises if they ruined the weights."""
        if not self._pending:
            return
        latest, step = network.read(self._variables), int(self.model.optimizer.iterations.numpy())
        if not all(np.isfinite(weight).all() for weight in latest.values()):
            raise MinigoError(
                f"training diverged by step {step}, and the last good weights are kept; "
                "try a lower --learning_rate"
            )
        # A young network changes quickly, so its average must forget quickly.
        horizon = min(self._horizon, step / 10)
        kept = math.exp(-self._pending / horizon) if horizon else 0.0
        self.weights = {
            name: kept * self.weights[name] + (1 - kept) * weight for name, weight in latest.items()
        }
        self._pending = 0


class AfterEachStep(keras.callbacks.Callback):
    """Calls a function after each step, and ends training early if it returns True."""

    def __init__(self, function: Callable[[], bool]) -> None:
        super().__init__()
        self._function = function

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._function():
            self.model.stop_training = True
