"""Trains, evaluates and exports the network: a thin layer over Keras `compile` and `fit`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from dual_net import (
    backends,
    batching,
    checkpoint,
    compat,
    custom_trunk,
    extra_loss,
    inputs,
    kernels,
    network,
    objective,
    optimizer,
)
from dual_net.checkpoint import Checkpoint
from dual_net.compat import keras
from dual_net.config import EstimatorConfig
from dual_net.devices.plan import Plan
from dual_net.hooks import Schedule, WeightAverage
from dual_net.inputs import InputFn
from minigo import architecture, model_file
from minigo.errors import InputError
from minigo.evaluator import Prediction, RawOutputs, checked_inputs
from minigo.model_file import Model
from preprocessing import remote, synthetic
from preprocessing.schema import Examples, Shape


class Estimator:
    """Trains one network on one device's plan.

    Training moves the latest weights. Evaluating, predicting and exporting use their running
    average.
    """

    def __init__(self, config: EstimatorConfig, plan: Plan) -> None:
        start = _starting_point(config)
        stored = start.model.config.on_board(config.network.board_size)
        self.config = config = dataclasses.replace(config, network=stored)
        if config.extra_loss:
            extra_loss.require_sound(config.extra_loss, config.network)
        self.plan = plan
        self._backend = backends.get(plan.backend)
        # Graphcore sums the replicas' gradients, but hides them from Keras, which would divide.
        self._loss_share = 1 / plan.replicas if plan.graphcore else 1.0
        training = config.training
        self.kernel_threads = training.train_threads  # It may be moved between steps.
        with plan.scope():
            l2_strength = training.sgd.l2_strength if training.sgd else 0.0
            self._network = network.build(
                config.network, plan.precision, l2_strength * self._loss_share, trunk=config.trunk
            )
            self._variables = network.named_variables(self._network)
            self._model = objective.training_model(self._network, config.network, config.extra_loss)
            self._optimizer, self._slots = optimizer.build(
                training,
                plan,
                variables=network.trainable(self._variables, self._model),
                ties=architecture.ties(config.network),
            )
            self._model.compile(
                self._optimizer,
                run_eagerly=plan.run_eagerly,
                **objective.losses_and_metrics(
                    training, config.network, self._loss_share, bool(config.extra_loss)
                ),
                **self._backend.Fitter.compile_options(plan),
            )
            if plan.trains_through_kernels(config.network):
                self._train_step = self._step_through_kernels()
                self._fitter = self._backend.Fitter(self._model, plan, self._train_step)
            else:
                self._train_step = self._model.train_step
                self._fitter = self._backend.Fitter(self._model, plan)
        if plan.strategy is None:
            _, targets, weights = self._sample_batch()
            compat.build_metrics(self._model, targets, weights)
        self.restore(start)

    @property
    def step(self) -> int:
        """Optimiser steps so far, by the optimiser's own count."""
        return int(self._optimizer.iterations.numpy())

    @property
    def keras_model(self) -> keras.Model:
        """The compiled model, with the latest weights. It takes `objective.to_keras` batches.

        It is in stock layers, also where `train` goes through the CPU kernels.
        """
        return self._model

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
            logs = fit([*own, *(hooks or ())])
            if self.step > before:
                results.append(self.read_losses(logs))
                counts.append(dict.fromkeys(results[-1], self.step - before))
            if self._model.stop_training or self.step < before + count:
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
        with self._averaged():
            for run, real in batching.padded_runs(batches, plan):
                losses = self.read_losses(self._fitter.evaluate(run))
                dilution = len(run) * plan.batch_size / real
                losses["loss"] = (losses["loss"] - penalty) * dilution + penalty
                results.append(losses)
                counts.append({"loss": real, **objective.target_weights(run)})
        return _means(results, counts)

    def predict(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        """Takes [B, N, N, P] uint8 planes, and [B] komi in the mover's favour (default 0)."""
        with self._averaged():
            return network.predict(self._network, *checked_inputs(planes, komi, planes.shape[-1]))

    def read_losses(self, logs: Mapping[str, Any]) -> dict[str, float]:
        """Keras's logs, under the names and in the units that `train` returns."""
        losses = objective.read_losses(logs, self.config.network)
        return {**losses, "loss": losses["loss"] / self._loss_share}

    def describe_train_step(self) -> dict[str, str]:
        """Texts about the graph of one replica's step, by file name."""
        if self.plan.strategy is not None:
            alone = dataclasses.replace(self.plan, strategy=None, replicas=1, graphcore=False)
            return Estimator(self.config, alone).describe_train_step()
        return self._backend.describe_train_step(self._model, self._sample_batch())

    def latest_weights(self) -> dict[str, np.ndarray]:
        return network.read(self._variables)

    def model(self) -> Model:
        """The averaged weights."""
        self._average.catch_up()
        return Model(self.config.network, self._average.weights, self.step)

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
        kernels.require_agreement(self.model(), self._float32_outputs, tolerance, announce)

    def state(self) -> Checkpoint:
        """All that is needed to go on."""
        tensors = network.read({**self._latest_variables(), **self._slots})
        model = Model(self.config.network, self._average.up_to_date(), self.step)
        return Checkpoint(model, tensors, self.schedule.level, self.notes)

    def restore(self, state: Checkpoint) -> None:
        """The reverse of `state`. If that is of another optimiser, this one starts afresh."""
        network.assign(self._variables, state.model.weights)
        if state.tensors:
            network.assign(self._latest_variables(), state.tensors)
        same_optimizer = all(name in state.tensors for name in self._slots)
        for name, slot in self._slots.items():
            slot.assign(state.tensors[name] if same_optimizer else np.zeros(slot.shape, "float32"))
        self._optimizer.iterations.assign(state.model.step)
        training = self.config.training
        self.notes = state.notes  # Kept in each checkpoint, for the caller's own state.
        self.schedule = Schedule(training, state.learning_rate_level if same_optimizer else 0.0)
        self._average = WeightAverage(
            self._variables, state.model.weights, state.model.step, training.average_steps
        )

    def save_checkpoint(self) -> None:
        """Stores the `state`, if there is a `work_dir`."""
        if self.config.work_dir is not None:
            checkpoint.save(self.state(), self.config.work_dir, self.config.keep_checkpoint_max)

    def _step_through_kernels(self) -> Callable[[Any], Any]:
        from dual_net import kernel_trunk  # It needs TensorFlow.

        twin = kernel_trunk.twin(
            self._model, self._variables, self.config.network, lambda: self.kernel_threads
        )
        return kernel_trunk.train_step(self._model, twin)

    def _fits(
        self, input_fn: InputFn, steps: int | None
    ) -> Iterator[tuple[int, Callable[[Sequence[Any]], dict[str, float]]]]:
        """Splits training into `fit` calls: each one's steps, and a function of its hooks."""
        input_fn = inputs.bound(input_fn, self.plan)
        batches = input_fn()
        if steps is not None and self._backend.is_dataset(batches):
            inputs.require_fit(batches.element_spec, self.config.network)
            if self.plan.strategy is None:  # A strategy must make the dataset on its own hosts.
                input_fn = lambda: batches  # noqa: E731
            done = 0
            for count in batching.split_steps(steps, self.plan):
                yield count, functools.partial(self._fitter.fit_dataset, input_fn, done, count)
                done += count
        else:
            for run in batching.runs(self._numpy_batches(batches, steps), self.plan):
                yield len(run) // self.plan.replicas, functools.partial(self._fitter.fit, run)

    def _numpy_batches(self, batches: Any, steps: int | None) -> Iterator[Examples]:
        for batch in batching.first_steps(self._backend.as_numpy(batches), self.plan, steps):
            inputs.require_fit(batch, self.config.network)
            yield batch

    def _float32_outputs(self, planes: np.ndarray, komi: np.ndarray) -> RawOutputs:
        """Those of this very network where it can give them, and else of a float32 copy."""
        if self.plan.precision != "float32" or self.plan.device in ("tpu", "ipu"):
            network.assign(network.named_variables(self._float32_copy), self.model().weights)
            return network.raw_outputs(self._float32_copy, planes, komi)
        with self._averaged():
            return network.raw_outputs(self._network, planes, komi)

    @functools.cached_property
    def _float32_copy(self) -> keras.Model:
        return network.build(self.config.network)

    @contextlib.contextmanager
    def _averaged(self) -> Iterator[None]:
        """Puts the averaged weights into the network for a while."""
        latest = self.latest_weights()
        network.assign(self._variables, self.model().weights)
        try:
            yield
        finally:
            network.assign(self._variables, latest)

    def _sample_batch(self) -> Any:
        batch = synthetic.batch(Shape.of(self.config.network), self.plan.batch_size, seed=0)
        return objective.batch_converter(self._model)(batch)

    def _latest_variables(self) -> dict[str, Any]:
        return {f"latest/{name}": variable for name, variable in self._variables.items()}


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
