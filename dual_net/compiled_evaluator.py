"""The `Evaluator` for GPUs and custom trunks: the Keras network, compiled for a few batch sizes."""

from __future__ import annotations

import functools
import math
import threading
from typing import Any, Callable

import numpy as np

from dual_net import backends, custom_trunk, fixed_batches, memory, network
from dual_net.compat import keras
from dual_net.config import TrunkFunction
from dual_net.devices.plan import Plan
from dual_net.fixed_batches import BATCH_SIZES
from minigo.architecture import NetworkConfig
from minigo.errors import CustomCodeError
from minigo.evaluator import Prediction, RawOutputs, checked_inputs
from minigo.model_file import Model

# A CPU pays for each row of padding, but compiles quickly.
_CPU_BATCH_SIZES = (8, 16, 32, 64)


class _CompiledPass:
    """The forward pass of one architecture on one board size.

    Weights are an argument, so all models share it and new weights need no compilation. They go
    in as one vector and the outputs come back as another, since each array costs a transfer. The
    device decodes them too, which spares the host.
    """

    def __init__(self, config: NetworkConfig, plan: Plan, trunk: TrunkFunction | None) -> None:
        self._network = network.build(config, plan.precision, trunk=trunk)
        self._board_size = config.board_size
        self._variables = network.named_variables(self._network)
        self._size = sum(math.prod(variable.shape) for variable in self._variables.values())
        self._function = backends.get(plan.backend).compile_function(self._forward, plan)
        self._is_graph = plan.backend == "tensorflow" and not plan.run_eagerly
        self._calls: dict[int, Callable[..., Any]] = {}  # by batch size, once it is compiled
        self._compiling = threading.Lock()

    def __call__(self, weights: Any, planes: np.ndarray, komi: np.ndarray) -> np.ndarray:
        """Returns a copy, since a backend's own array may be read-only."""
        call = self._calls.get(len(planes))
        if call:
            return np.asarray(call(weights, planes, komi)).copy()
        with self._compiling:
            call = self._calls.get(len(planes)) or self._new_call(weights, planes, komi)
            answers = np.asarray(call(weights, planes, komi)).copy()
            self._calls[len(planes)] = call
            return answers

    def require_fit(self, weights: Any) -> None:
        if weights.shape[0] != self._size:
            lines = self._board_size
            raise CustomCodeError(f"the custom trunk's weights do not fit a {lines}x{lines} board")

    def _new_call(self, *arguments: Any) -> Callable[..., Any]:
        if not self._is_graph:
            return self._function
        from dual_net.backends import tf_direct_call

        return tf_direct_call.for_arguments(self._function, *arguments)

    def _forward(self, weights: Any, planes: Any, komi: Any) -> Any:
        values, at = [], 0
        for _, variable in sorted(self._variables.items()):
            size = math.prod(variable.shape)
            values.append((variable, keras.ops.reshape(weights[at : at + size], variable.shape)))
            at += size
        with keras.StatelessScope(values):
            outputs = self._network({"planes": planes, "komi": komi[:, None]}, training=False)
        raw = RawOutputs._make(outputs[name] for name in RawOutputs._fields)
        answer = raw.decode(keras.ops.tanh)
        return keras.ops.concatenate([keras.ops.reshape(array, [-1]) for array in answer], axis=0)


class Accelerator:
    """Makes evaluators on the first device of a plan. `trunk` serves models with a custom one."""

    def __init__(self, plan: Plan, trunk: TrunkFunction | None = None) -> None:
        self.plan = plan
        self.batch_sizes = _CPU_BATCH_SIZES if plan.device == "cpu" else BATCH_SIZES
        self._trunk = trunk
        self._fitting: set[NetworkConfig] = set()  # whose trunk has been checked
        self._programs: dict[NetworkConfig, _CompiledPass] = {}
        self._building = threading.Lock()

    def __call__(self, model: Model) -> CompiledEvaluator:
        with self._building:
            if model.config not in self._fitting:
                custom_trunk.require_fit(model, self._trunk)
                self._fitting.add(model.config)
        return CompiledEvaluator(model, self)

    def program(self, config: NetworkConfig) -> _CompiledPass:
        with self._building:
            if config not in self._programs:
                self._programs[config] = _CompiledPass(config, self.plan, self._trunk)
            return self._programs[config]


class CompiledEvaluator:
    """A model on the device. Threads may share one: each searches while the others' batches run."""

    def __init__(self, model: Model, accelerator: Accelerator) -> None:
        self.config = model.config
        self.step = model.step
        self.input_features = model.config.input_features
        self.num_planes = model.config.num_planes
        self._accelerator = accelerator
        self._model = model
        self._programs: dict[int, fixed_batches.Program] = {}  # by board size

    def evaluate(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        """Takes [B, N, N, P] uint8 planes, and [B] komi in the mover's favour (default 0)."""
        planes, komi = checked_inputs(planes, komi, self.config.num_planes)
        size = planes.shape[1]
        if size not in self._programs:
            self._programs[size] = self._new_program(self._model.on_board(size))
        with memory.advising("--parallel_games or --parallel_readouts"):
            batch_sizes = self._accelerator.batch_sizes
            return fixed_batches.evaluate(self._programs[size], planes, komi, batch_sizes)

    def _new_program(self, model: Model) -> fixed_batches.Program:
        flat = np.concatenate([weight.ravel() for _, weight in sorted(model.weights.items())])
        weights = backends.get(self._accelerator.plan.backend).to_device(flat)
        program = self._accelerator.program(model.config)
        program.require_fit(weights)
        return functools.partial(program, weights)
