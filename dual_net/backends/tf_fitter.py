"""Calls Keras's `fit` and `evaluate` on TensorFlow, for exactly the steps that are asked for."""

from __future__ import annotations

import contextlib
import functools
import time
import warnings
from typing import Any, Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from dual_net import compat, memory, objective
from dual_net.compat import keras
from dual_net.devices.plan import Plan
from minigo.errors import InputError
from preprocessing import tf_input
from preprocessing.schema import Examples

_PART_SECONDS = 0.2  # The parts of a call grow until they take this long.


def keras_input(make: Callable[[], tf.data.Dataset], plan: Plan) -> Any:
    """Spreads a dataset's batches over the replicas."""
    options = tf_input.without_autotuning()
    if plan.strategy is None or plan.graphcore:
        return make().with_options(options)

    def on_host(context: tf.distribute.InputContext) -> tf.data.Dataset:
        share = make().shard(context.num_input_pipelines, context.input_pipeline_id)
        return share.with_options(options)

    return plan.strategy.distribute_datasets_from_function(on_host)


class _StopAfter(keras.callbacks.Callback):
    """A hook that ends a `fit` after so many steps."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self._steps = steps
        self._has_stopped = False

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if batch + 1 >= self._steps and not self.model.stop_training:
            self.model.stop_training = self._has_stopped = True

    def on_train_end(self, logs: Any = None) -> None:
        if self._has_stopped:  # Only another hook's stop should keep the next `fit` from starting.
            self.model.stop_training = False


class Fitter:
    """Runs a compiled model's `fit` and `evaluate` on TensorFlow.

    `steps` must be a whole number of device calls, or less than one. A `step` takes the place of
    the model's `train_step`.
    """

    def __init__(
        self, model: keras.Model, plan: Plan, step: Callable[[Any], Any] | None = None
    ) -> None:
        self._model = model
        self._plan = plan
        self._to_keras = objective.batch_converter(model)
        self._steps_per_call = 1
        self._steps_per_part = 1
        self._asked_within_calls: list[Callable[[], bool]] = []
        if not plan.graphcore:
            self._loop = _train_loop(model, plan, step or model.train_step)
            model.train_function = self._call_device

    @staticmethod
    def compile_options(plan: Plan) -> dict[str, Any]:
        steps = plan.steps_per_execution if plan.graphcore else 1
        return {"steps_per_execution": steps, **compat.compile_options(plan.xla == "jit")}

    def fit(self, batches: Sequence[Examples], hooks: Sequence[Any]) -> dict[str, float]:
        steps = len(batches) // self._plan.replicas
        return self._fit(lambda: self._from_numpy(batches), steps, hooks)

    def fit_dataset(
        self, input_fn: Callable[[], tf.data.Dataset], skip: int, steps: int, hooks: Sequence[Any]
    ) -> dict[str, float]:
        """Leaves out the first `skip` steps' batches."""

        def make() -> tf.data.Dataset:
            return input_fn().skip(skip * self._plan.replicas).map(self._to_keras)

        return self._fit(make, steps, hooks)

    def evaluate(self, batches: Sequence[Examples]) -> dict[str, float]:
        plan, steps = self._plan, len(batches) // self._plan.replicas
        if plan.graphcore:  # Each replica gets every batch, and `steps` counts them all.
            batches = [batch for batch in batches for _ in range(plan.replicas)]
            steps = len(batches)
        with self._running():
            data = keras_input(lambda: self._from_numpy(batches), plan)
            return self._model.evaluate(data, steps=steps, verbose=0, return_dict=True)

    def _fit(
        self, make: Callable[[], tf.data.Dataset], steps: int, hooks: Sequence[Any]
    ) -> dict[str, float]:
        plan = self._plan
        self._steps_per_call = min(steps, plan.steps_per_execution)
        if plan.runs_on_cpu:
            asked = (getattr(hook, "within_call", None) for hook in hooks)
            self._asked_within_calls = list(filter(None, asked))
        length = steps // self._steps_per_call  # With our train function, `fit` counts calls.
        if plan.graphcore:
            # Its source counts the batches of all replicas, but its manual those of one. This is
            # enough for either, and the hook ends it.
            length, hooks = steps * plan.replicas, [*hooks, _StopAfter(steps)]
        with self._running():
            history = self._model.fit(
                keras_input(make, plan),
                steps_per_epoch=length,
                callbacks=list(hooks),
                shuffle=False,
                verbose=0,
            )
        return {name: values[-1] for name, values in history.history.items()}

    def _call_device(self, iterator: Any) -> dict[str, Any]:
        """A CPU may take a minute over an accelerator's call, so there hooks may break into it."""
        left = self._steps_per_call
        if not self._asked_within_calls:
            return self._loop(iterator, left)
        while True:
            started, part = time.monotonic(), min(self._steps_per_part, left)
            logs = self._loop(iterator, part)
            left -= part
            if time.monotonic() - started < _PART_SECONDS:
                self._steps_per_part = max(self._steps_per_part, 2 * part)
            if left <= 0 or any(should_stop() for should_stop in self._asked_within_calls):
                return logs

    def _from_numpy(self, batches: Sequence[Examples]) -> tf.data.Dataset:
        """Unlike a generator, this needs no tracing, and can be sent to a remote host."""
        stacked = tf.nest.map_structure(
            lambda *arrays: np.stack(arrays), *map(self._to_keras, batches)
        )
        dataset = tf.data.Dataset.from_tensor_slices(stacked)
        # An infeed reads ahead, and must never run dry.
        return dataset.repeat() if self._plan.graphcore else dataset

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        clustering = self._plan.xla == "autocluster"
        if clustering:
            tf.config.optimizer.set_jit("autoclustering")
        try:
            with memory.advising("--train_batch_size"), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Your input ran out of data")
                yield
        except (tf.errors.DataLossError, tf.errors.NotFoundError) as error:
            cause = " ".join(error.message.split())[-300:]
            raise InputError(f"a file changed or vanished during training: {cause}") from None
        finally:
            if clustering:
                tf.config.optimizer.set_jit(False)


def _train_loop(
    model: keras.Model, plan: Plan, step: Callable[[Any], Any]
) -> Callable[[Any, int], dict[str, Any]]:
    """Replaces Keras's train function.

    With `steps_per_execution` above 1, that of Keras 3 fails under a strategy with several
    replicas, and elsewhere runs past the steps that were asked for.
    """
    strategy = model.distribute_strategy
    if plan.xla == "jit":
        step = tf.function(step, jit_compile=True)

    def loop(iterator: Any, steps: Any) -> dict[str, Any]:
        def body(done: Any) -> list[Any]:
            strategy.run(step, args=(next(iterator),))
            return [done + 1]

        if plan.steps_per_execution == 1:
            body(0)
        else:
            tf.while_loop(lambda done: done < steps, body, [0], parallel_iterations=1)
        return compat.metric_results(model)

    function = loop if plan.run_eagerly else tf.function(loop, autograph=False)
    # The count is a tensor, so that a remainder needs no new graph.
    as_tensor = functools.lru_cache(maxsize=None)(tf.constant)
    return lambda iterator, steps: function(iterator, as_tensor(steps))
