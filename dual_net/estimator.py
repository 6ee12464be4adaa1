"""Trains, evaluates and exports the network: a thin layer over Keras `compile` and `fit`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import os
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from dual_net import (
    backends,
    batching,
    checkpoint,
    custom_trunk,
    extra_loss,
    inputs,
    kernels,
    network,
    objective,
    optimizer,
)
from dual_net.board_trainer import BoardTrainer
from dual_net.checkpoint import Checkpoint
from dual_net.compat import keras
from dual_net.config import EstimatorConfig
from dual_net.devices.plan import Plan
from dual_net.hooks import Schedule, WeightAverage
from dual_net.inputs import InputFn
from dual_net.waiting_boards import WaitingBoards
from minigo import board_weights, model_file
from minigo.errors import InputError
from minigo.evaluator import Prediction, RawOutputs, checked_inputs
from minigo.model_file import Model
from preprocessing import remote
from preprocessing.schema import Examples


class Estimator:
    """Trains one network on one device's plan.

    Training moves the latest weights. Evaluating, predicting and exporting use their running
    average. Each batch has one of the `board_sizes`.
    """

    def __init__(self, config: EstimatorConfig, plan: Plan) -> None:
        start = _starting_point(config)
        stored = start.model.config.on_board(config.network.board_size)
        self.config = config = dataclasses.replace(config, network=stored)
        if config.extra_loss:
            extra_loss.require_sound(config.extra_loss, config.network)
        if config.trunk:
            custom_trunk.require_boards(config.trunk, config.network, config.board_sizes)
        self.plan = plan
        self._backend = backends.get(plan.backend)
        self.kernel_threads = config.training.train_threads  # It may be moved between steps.
        self.board_sizes = tuple(sorted(config.board_sizes)) or (stored.board_size,)
        self._boards = {
            size: BoardTrainer(config, plan, size, lambda: self.kernel_threads)
            for size in self.board_sizes
        }
        self._board = self._boards[self.board_sizes[0]]  # the one that has the latest weights
        self._variables = self._of_all_boards(lambda board: board.variables)
        self.restore(start)

    @property
    def step(self) -> int:
        """Optimiser steps so far, by the optimiser's own count."""
        return self._board.step

    @property
    def keras_model(self) -> keras.Model:
        """The compiled model, with the latest weights. It takes `objective.to_keras` batches.

        It is in stock layers, also where `train` goes through the CPU kernels. With several board
        sizes it is for the one that was last used.
        """
        return self._board.model

    @property
    def learning_rate(self) -> float:
        sgd = self.config.training.sgd
        return optimizer.sgd_rate(sgd, self.plan, self.step) if sgd else self.schedule.learning_rate

    def train(
        self,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Sequence[keras.callbacks.Callback] | None = (),
    ) -> dict[str, float]:
        """Makes `steps` steps, or uses all input, unless a hook stops it. Returns mean losses."""
        own = [self._average] if self.config.training.sgd else [self.schedule, self._average]
        results, counts = [], []
        for count, fit in self._fits(input_fn, steps):
            before = self.step
            self.schedule.steps_per_call = min(count, self.plan.steps_per_execution)
            self._waiting_boards.begin_turn(self._board.config.board_size)
            logs = fit([self._waiting_boards, *own, *(hooks or ())])
            if self.step > before:
                results.append(self.read_losses(logs))
                counts.append(dict.fromkeys(results[-1], self.step - before))
            if self._board.model.stop_training or self.step < before + count:
                break
        self._average.catch_up()
        return _means(results, counts)

    def evaluate(self, input_fn: InputFn, steps: int | None = None) -> dict[str, float]:
        """The mean losses over every example of `steps` steps, or of all the input."""
        plan = self.plan
        batches = self._numpy_batches(inputs.bound(input_fn, plan)(), steps)
        if plan.graphcore:  # Only one replica's metrics come back, so each sees every batch.
            plan = dataclasses.replace(plan, replicas=1)
        penalty = objective.l2_penalty(self.model().weights, self.config.training)
        results, counts = [], []
        for size, alike in itertools.groupby(batches, self._board_size_of):
            with self._averaged(size):
                for run, real in batching.padded_runs(alike, plan):
                    losses = self.read_losses(self._board.fitter.evaluate(run))
                    dilution = len(run) * plan.batch_size / real
                    losses["loss"] = (losses["loss"] - penalty) * dilution + penalty
                    results.append(losses)
                    counts.append({"loss": real, **objective.target_weights(run)})
        return _means(results, counts)

    def predict(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        """Takes [B, N, N, P] uint8 planes, and [B] komi in the mover's favour (default 0)."""
        planes, komi = checked_inputs(planes, komi, planes.shape[-1])
        with self._averaged(planes.shape[1] if planes.shape[1] in self._boards else None):
            return network.predict(self._board.network, planes, komi)

    def read_losses(self, logs: Mapping[str, Any]) -> dict[str, float]:
        """Keras's logs, under the names and in the units that `train` returns."""
        losses = objective.read_losses(logs, self._board.config)
        return {**losses, "loss": losses["loss"] / self._board.loss_share}

    def describe_train_step(self) -> dict[str, str]:
        """Texts about the graph of one replica's step, by file name."""
        if self.plan.strategy is not None:
            alone = dataclasses.replace(self.plan, strategy=None, replicas=1, graphcore=False)
            return Estimator(self.config, alone).describe_train_step()
        return self._backend.describe_train_step(self._board.model, self._board.sample_batch())

    def latest_weights(self) -> dict[str, np.ndarray]:
        return self._as_stored(network.read(self._variables))

    def model(self) -> Model:
        """The averaged weights."""
        self._average.catch_up()
        return Model(self.config.network, self._as_stored(self._average.weights), self.step)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Publishes a model file, at a local path or a URL, after `require_kernel_agreement`."""
        self.require_kernel_agreement()
        remote.publish(remote.locate(os.fspath(path)), model_file.dumps(self.model()))

    def require_kernel_agreement(
        self, announce: Callable[[str], None] = lambda message: None
    ) -> None:
        """Raises if the CPU kernel would not compute what this network does.

        `announce` is told if the kernel must be compiled first.
        """
        is_exact = self.plan.runs_on_cpu
        tolerance = kernels.CPU_TOLERANCE if is_exact else kernels.ACCELERATOR_TOLERANCE
        model = self.model().on_board(self.board_sizes[0])
        kernels.require_agreement(model, self._float32_outputs, tolerance, announce)

    def state(self) -> Checkpoint:
        """All that is needed to go on."""
        tensors = self._as_stored(network.read(self._of_all_boards(_checkpoint_variables)))
        model = Model(self.config.network, self._as_stored(self._average.up_to_date()), self.step)
        return Checkpoint(model, tensors, self.schedule.level, self.notes)

    def restore(self, state: Checkpoint) -> None:
        """The reverse of `state`. If that is of another optimiser, this one starts afresh."""
        same_optimizer = all(name in state.tensors for name in self._board.slots)
        for size, board in self._boards.items():
            tensors = board_weights.for_board(state.tensors, size)
            network.assign(board.variables, board_weights.for_board(state.model.weights, size))
            if tensors:
                network.assign(_latest_variables(board), tensors)
            for name, slot in board.slots.items():
                slot.assign(tensors[name] if same_optimizer else np.zeros(slot.shape, "float32"))
            board.optimizer.iterations.assign(state.model.step)
        training, own_size = self.config.training, self.config.network.board_size
        self.notes = state.notes  # Kept in each checkpoint, for the caller's own state.
        self.schedule = Schedule(training, state.learning_rate_level if same_optimizer else 0.0)
        self._waiting_boards = WaitingBoards({x: self._boards[x].variables for x in self._boards})
        self._average = WeightAverage(
            variables=self._variables,
            weights=board_weights.for_boards(state.model.weights, self.board_sizes, own_size),
            step=state.model.step,
            horizon=training.average_steps,
        )

    def save_checkpoint(self) -> None:
        """Stores the `state`, if there is a `work_dir`."""
        if self.config.work_dir is not None:
            checkpoint.save(self.state(), self.config.work_dir, self.config.keep_checkpoint_max)

    def _go_to(self, board_size: int) -> None:
        """Has the network for a board take over."""
        if (board := self._boards[board_size]) is not self._board:
            board.take_over(self._board)
            self._board = board
            self._variables.update(board.variables)  # The average follows these.

    def _board_size_of(self, batch: Examples) -> int:
        return inputs.board_size(batch, self.config.network, self.board_sizes)

    def _of_all_boards(
        self, variables: Callable[[BoardTrainer], Mapping[str, Any]]
    ) -> dict[str, Any]:
        """The latest variables of a kind, under the names of `minigo.board_weights`.

        The plain names have the last board's, until their values go through `_as_stored`.
        """
        found = dict(variables(self._board))
        if self.board_sizes != (self.config.network.board_size,):
            for size, board in self._boards.items():
                for name, variable in variables(board).items():
                    if board_weights.is_kept_apart(name):
                        found[board_weights.name_on(name, size)] = variable
        return found

    def _as_stored(self, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return board_weights.with_plain_names_for(tensors, self.config.network.board_size)

    def _fits(
        self, input_fn: InputFn, steps: int | None
    ) -> Iterator[tuple[int, Callable[[Sequence[Any]], dict[str, float]]]]:
        """Splits training into `fit` calls: each one's steps, and a function of its hooks."""
        input_fn = inputs.bound(input_fn, self.plan)
        batches = input_fn()
        if steps is not None and self._backend.is_dataset(batches):
            self._go_to(self._board_size_of(batches.element_spec))
            fit_dataset = self._board.fitter.fit_dataset
            if self.plan.strategy is None:  # A strategy must make the dataset on its own hosts.
                input_fn = lambda: batches  # noqa: E731
            done = 0
            for count in batching.split_steps(steps, self.plan):
                yield count, functools.partial(fit_dataset, input_fn, done, count)
                done += count
        else:
            for run in batching.runs(self._numpy_batches(batches, steps), self.plan):
                self._go_to(self._board_size_of(run[0]))
                yield len(run) // self.plan.replicas, functools.partial(self._board.fitter.fit, run)

    def _numpy_batches(self, batches: Any, steps: int | None) -> Iterator[Examples]:
        for batch in batching.first_steps(self._backend.as_numpy(batches), self.plan, steps):
            self._board_size_of(batch)  # Refuses one that does not fit.
            yield batch

    def _float32_outputs(self, planes: np.ndarray, komi: np.ndarray) -> RawOutputs:
        """Those of this very network where it can give them, and else of a float32 copy."""
        size = self.board_sizes[0]
        if self.plan.precision != "float32" or self.plan.device in ("tpu", "ipu"):
            weights = self.model().on_board(size).weights
            network.assign(network.named_variables(self._float32_copy), weights)
            return network.raw_outputs(self._float32_copy, planes, komi)
        with self._averaged(size):
            return network.raw_outputs(self._board.network, planes, komi)

    @functools.cached_property
    def _float32_copy(self) -> keras.Model:
        return network.build(self.config.network.on_board(self.board_sizes[0]))

    @contextlib.contextmanager
    def _averaged(self, board_size: int | None) -> Iterator[None]:
        """Puts the averaged weights into the network for a while, by default on its last board."""
        self._go_to(board_size or self._board.config.board_size)
        variables, latest = self._board.variables, network.read(self._board.variables)
        network.assign(variables, self.model().on_board(self._board.config.board_size).weights)
        try:
            yield
        finally:
            network.assign(variables, latest)


def _checkpoint_variables(board: BoardTrainer) -> dict[str, Any]:
    return {**_latest_variables(board), **board.slots}


def _latest_variables(board: BoardTrainer) -> dict[str, Any]:
    return {f"latest/{name}": variable for name, variable in board.variables.items()}


def _means(results: list[dict[str, float]], counts: list[dict[str, Any]]) -> dict[str, float]:
    """Weights each figure by its count. One that never had any is 0."""
    if not results:
        raise ValueError("the input function gave too few batches for a step")
    return {
        name: sum(result[name] * count[name] for result, count in zip(results, counts))
        / (sum(count[name] for count in counts) or 1)
        for name in results[0]
    }


def _starting_point(config: EstimatorConfig) -> Checkpoint:
    start = checkpoint.load(config.work_dir)
    if start is None and config.load_file is not None:
        start = Checkpoint(model_file.load(config.load_file))
    if start is None and config.trunk is not None:
        return Checkpoint(custom_trunk.untrained(config.network, config.trunk, config.seed))
    start = start or Checkpoint(model_file.untrained(config.network, config.seed))
    stored = start.model.config.on_board(config.network.board_size)
    if dataclasses.replace(stored, custom_trunk=config.network.custom_trunk) != config.network:
        raise InputError(f"the stored network is {stored!r}, but {config.network!r} was asked for")
    custom_trunk.require_trainable(dataclasses.replace(start.model, config=stored), config.trunk)
    return start
