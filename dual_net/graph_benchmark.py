"""Times the ways of running a train step, each from the same weights on the same batch."""

from __future__ import annotations

import dataclasses
import time
from typing import Any, NamedTuple

from dual_net import backends, devices, entry_points
from dual_net.config import DeviceConfig, EstimatorConfig
from preprocessing import synthetic
from preprocessing.schema import Shape

LOOP_STEPS = 8
_TURNS = 3  # The ways take turns, so that a shared machine's moods hit all of them alike.
_WAYS: dict[str, dict[str, dict[str, Any]]] = {
    "tensorflow": {
        "kernels": {"train_kernels": True},
        "eager": {"run_eagerly": True},
        "tf.function": {},
        "in_graph_loop": {"iterations_per_loop": LOOP_STEPS},
        "autocluster": {"xla": "autocluster"},
        "jit_compile": {"xla": "jit"},
    },
    "jax": {
        "eager": {"run_eagerly": True},
        "jit_compile": {"xla": "jit"},
        "in_graph_loop": {"xla": "jit", "iterations_per_loop": LOOP_STEPS},
    },
}


class Row(NamedTuple):
    """The figures for one way of running the step."""

    name: str
    per_second: float  # examples
    compile_seconds: float  # what the first LOOP_STEPS steps took beyond their usual time
    loss: float  # over those steps; the ways should agree on it


class _Way:
    """An Estimator that runs its step in one of the ways, and its timings."""

    def __init__(self, config: EstimatorConfig, device: DeviceConfig) -> None:
        plan = devices.make_plan(device, config.training)
        from dual_net.summaries import StepRate  # Needs Keras, which the plan has started.

        batch = synthetic.batch(Shape.of(config.network), plan.batch_size, seed=0)
        self._input_fn = lambda: backends.get(plan.backend).repeated(batch)
        self._estimator = entry_points.get_estimator(
            dataclasses.replace(config, device=device), plan
        )
        started = time.perf_counter()
        self._loss = self._estimator.train(self._input_fn, LOOP_STEPS)["loss"]
        self._first_seconds = time.perf_counter() - started
        self._rate = StepRate(self._estimator.step)

    def take_turn(self, seconds: float) -> None:
        from dual_net.hooks import AfterEachStep

        end = time.perf_counter() + seconds
        self._rate.resume()
        hooks = [self._rate, AfterEachStep(lambda: time.perf_counter() > end)]
        self._estimator.train(self._input_fn, LOOP_STEPS << 20, hooks)

    def row(self, name: str) -> Row:
        rate = self._rate.per_second
        examples = rate * self._estimator.plan.effective_batch_size
        return Row(name, examples, max(0.0, self._first_seconds - LOOP_STEPS / rate), self._loss)


def run(config: EstimatorConfig, seconds: float) -> list[Row]:
    """Times each way for about `seconds`. `config` needs a seed, and a device of one replica."""
    plain = dataclasses.replace(
        config.device, xla="off", iterations_per_loop=1, train_kernels=False
    )
    ways = {
        name: _Way(config, dataclasses.replace(plain, **changes))
        for name, changes in _WAYS[plain.keras_backend].items()
        if not (name == "kernels" and plain.use_gpu)
    }
    for _ in range(_TURNS):
        for way in ways.values():
            way.take_turn(seconds / _TURNS)
    return [way.row(name) for name, way in ways.items()]
