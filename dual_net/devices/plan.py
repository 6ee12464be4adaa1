"""What a device tells the Estimator."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any, ContextManager

import preprocessing
from dual_net import runtime
from dual_net.config import DeviceConfig
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from preprocessing import numpy_input
from preprocessing.config import InputConfig
from preprocessing.record_files import RecordFiles


@dataclasses.dataclass(frozen=True)
class Plan:
    """How the Estimator is to use an open device.

    Input comes in batches for one replica, and each step takes one for each replica.
    """

    device: str  # cpu, gpu, tpu or ipu
    batch_size: int  # for each replica
    backend: str = "tensorflow"
    emulated: bool = False
    strategy: Any = None  # a tf.distribute strategy, or for JAX a Keras distribution
    replicas: int = 1
    precision: str = "float32"  # of the trunk; weights and heads are always float32
    steps_per_execution: int = 1  # steps in one call to the device
    xla: str = "off"  # also off where the strategy does the compiling
    run_eagerly: bool = False
    input_function: str = "get_input_tensors"  # of `preprocessing`
    reference_batch_size: int | None = None  # the batch that users' step counts are written for
    # Graphcore's `fit` replicates and loops by itself, while its strategy reports one replica.
    graphcore: bool = False
    kernels: bool = False  # whether a built-in trunk may train through the CPU kernels

    @property
    def effective_batch_size(self) -> int:
        return self.batch_size * self.replicas

    @property
    def runs_on_cpu(self) -> bool:
        """Whether a CPU does the arithmetic, as it does for any emulated device."""
        return self.device == "cpu" or self.emulated

    @property
    def name(self) -> str:
        return f"{self.device} (emulated)" if self.emulated else self.device

    def __str__(self) -> str:
        if self.device == "cpu":
            return "the CPU"
        kind = "TPU core" if self.device == "tpu" else self.device.upper()
        if self.emulated:
            kind = f"emulated {kind}"
        return f"{self.replicas} {kind}{'s' if self.replicas > 1 else ''}"

    def trains_through_kernels(self, network: NetworkConfig) -> bool:
        return self.kernels and self.precision == "float32" and not network.custom_trunk

    def scope(self) -> ContextManager[Any]:
        """Models must be built in here."""
        return contextlib.nullcontext() if self.strategy is None else self.strategy.scope()

    def scale_steps(self, steps: int, flag: str) -> int:
        """The steps that cover as many examples here as `steps` do at the reference batch."""
        if self.reference_batch_size is None:
            return steps
        scaled = steps * self.reference_batch_size // self.effective_batch_size
        if steps and not scaled:
            raise InputError(
                f"--{flag}={steps} at a batch of {self.reference_batch_size} is 0 steps at the "
                f"effective batch of {self.effective_batch_size}; raise it or lower the batch"
            )
        return scaled

    def input(
        self, records: RecordFiles, config: InputConfig, *, repeat: bool, seed: int | None = None
    ) -> Any:
        """Batches of `Examples`: a dataset, or for JAX an iterator of NumPy arrays."""
        if self.backend == "jax":
            function: Any = numpy_input.get_input_batches
        else:
            function = getattr(preprocessing, self.input_function)
        return function(records, self.batch_size, config, repeat=repeat, seed=seed)


def with_defaults(config: DeviceConfig, plan: Plan) -> Plan:
    """A device's own `plan`, changed wherever the user has chosen."""
    xla = plan.xla if config.xla == "auto" else config.xla
    precision = plan.precision if config.precision in ("auto", "int8") else config.precision
    on_cpu = config.emulate_device or plan.device == "cpu"
    if precision == "bfloat16" and on_cpu and runtime.is_old_keras():
        raise InputError("this TensorFlow has no bfloat16 on a CPU; give --precision=float32")
    return dataclasses.replace(
        plan,
        backend=config.keras_backend,
        emulated=config.emulate_device,
        precision=precision,
        steps_per_execution=config.iterations_per_loop or plan.steps_per_execution,
        xla="off" if config.run_eagerly or plan.device in ("tpu", "ipu") else xla,
        run_eagerly=config.run_eagerly,
    )
