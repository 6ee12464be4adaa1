"""Trains, evaluates and exports the network: a thin layer over Keras `compile` and `fit`."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import warnings
from typing import Any, Callable, Iterable, Iterator, Sequence, Union

import keras
import numpy as np
import tensorflow as tf

from dual_net import checkpoint, network, objective
from dual_net.checkpoint import Checkpoint
from dual_net.config import EstimatorConfig
from dual_net.feed import Feed
from dual_net.hooks import Schedule, WeightAverage
from minigo import model_file
from minigo.errors import InputError
from minigo.evaluator import Prediction
from minigo.model_file import Model
from preprocessing.schema import Examples

# Returns batches of Examples: a dataset of tensors, or any iterable of NumPy arrays.
InputFn = Callable[[], Union[tf.data.Dataset, Iterable[Examples]]]


class Estimator:
    """Training moves the latest weights. All else uses their running average."""

    def __init__(self, config: EstimatorConfig) -> None:
        self.config = config
        start = _starting_point(config)
        self.notes = start.notes  # Kept in each checkpoint, for the caller's own state.
        self._feed = Feed()
        self._network = network.build(config.network)
        self._variables = network.named_variables(self._network)
        self._optimizer = keras.optimizers.AdamW(0.0, weight_decay=config.training.weight_decay)
        self._optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
        self._model = objective.compile_for_training(
            self._network, self._optimizer, config.training
        )
        self._optimizer.build(self._model.trainable_variables)

        network.assign(self._variables, start.model.weights)
        if start.tensors:
            network.assign(self._training_state(), start.tensors)
        self._optimizer.iterations.assign(start.model.step)
        self.schedule = Schedule(config.training, start.learning_rate_level)
        self._average = WeightAverage(
            self._variables, start.model.weights, config.training.average_steps
        )

    @property
    def step(self) -> int:
        """Optimiser steps so far, by the optimiser's own count."""
        return int(self._optimizer.iterations.numpy())

    def train(
        self,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Sequence[keras.callbacks.Callback] = (),
    ) -> dict[str, float]:
        """Trains on `steps` batches, or on all, unless a hook stops it. Returns the mean losses."""
        with self._batches(input_fn) as batches:
            history = self._model.fit(
                batches,
                steps_per_epoch=steps,
                callbacks=[self.schedule, self._average, *hooks],
                shuffle=False,
                verbose=0,
            )
        logs = {name: values[-1] for name, values in history.history.items()}
        return objective.read_losses(logs, self.config.network.board_size)

    def evaluate(self, input_fn: InputFn, steps: int | None = None) -> dict[str, float]:
        """The mean losses over `steps` batches, or over all."""
        with self._averaged(), self._batches(input_fn) as batches:
            logs = self._model.evaluate(batches, steps=steps, verbose=0, return_dict=True)
        return objective.read_losses(logs, self.config.network.board_size)

    def predict(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        """Takes [B, N, N, P] uint8 planes, and [B] komi in the mover's favour (default 0)."""
        komi = np.zeros(len(planes)) if komi is None else komi
        inputs = {"planes": planes, "komi": np.asarray(komi, np.float32)[:, None]}
        with self._averaged():
            outputs = self._network.predict_on_batch(inputs)
        return Prediction(
            outputs["policy"],
            value=np.tanh(outputs["value"][:, 0] / 2),
            score=outputs["score"][:, 0] * self.config.network.board_size,
            ownership=np.tanh(outputs["ownership"] / 2),
        )

    def model(self) -> Model:
        """The averaged weights."""
        self._average.catch_up()
        return Model(self.config.network, self._average.weights, self.step)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Publishes a model file."""
        model_file.save(self.model(), path)

    def save_checkpoint(self) -> None:
        """Stores all that is needed to go on, if there is a `work_dir`."""
        if self.config.work_dir is not None:
            tensors = network.read(self._training_state())
            state = Checkpoint(self.model(), tensors, self.schedule.level, self.notes)
            checkpoint.save(state, self.config.work_dir)

    @contextlib.contextmanager
    def _batches(self, input_fn: InputFn) -> Iterator[tf.data.Dataset]:
        with warnings.catch_warnings():
            # Keras says this whenever it reads data of unknown length to its end.
            warnings.filterwarnings("ignore", "Your input ran out of data")
            yield self._feed.dataset(input_fn())

    @contextlib.contextmanager
    def _averaged(self) -> Iterator[None]:
        """Puts the averaged weights into the network for a while."""
        latest = network.read(self._variables)
        network.assign(self._variables, self.model().weights)
        try:
            yield
        finally:
            network.assign(self._variables, latest)

    def _training_state(self) -> dict[str, Any]:
        state = {f"latest/{name}": variable for name, variable in self._variables.items()}
        names = {id(variable): name for name, variable in self._variables.items()}
        slots = {slot.name: slot for slot in self._optimizer.variables}
        for variable in self._model.trainable_variables:
            for kind in ("momentum", "velocity"):
                slot = slots[f"{variable.path.replace('/', '_')}_{kind}"]
                state[f"{kind}/{names[id(variable)]}"] = slot
        return state


def _starting_point(config: EstimatorConfig) -> Checkpoint:
    start = checkpoint.load(config.work_dir)
    if start is None and config.load_file is not None:
        start = Checkpoint(model_file.load(config.load_file))
    start = start or Checkpoint(model_file.untrained(config.network, config.seed))
    # No weight depends on the board size, so a model may go on training on another.
    stored = dataclasses.replace(start.model.config, board_size=config.network.board_size)
    if stored != config.network:
        raise InputError(f"the stored network is {stored}, but {config.network} was asked for")
    return start
