"""The CPU, and the virtual CPU devices on which accelerators are emulated."""

from __future__ import annotations

from typing import Any

from dual_net import backends, kernels, runtime
from dual_net.config import DeviceConfig, TrainingConfig
from dual_net.devices.plan import Plan, with_defaults
from minigo.errors import InputError

EMULATION_HINT = "--emulate_device runs the same plan on the CPU"
_MAX_VIRTUAL_DEVICES = 64


def plan(config: DeviceConfig, training: TrainingConfig) -> Plan:
    runtime.start(training.train_threads, config.keras_backend)
    # TensorFlow's XLA is slower than oneDNN here. JAX has nothing else.
    xla = "jit" if config.keras_backend == "jax" else "off"
    own = Plan("cpu", training.train_batch_size, xla=xla, kernels=wants_kernels(config))
    return with_defaults(config, own)


def wants_kernels(config: DeviceConfig) -> bool:
    """Whether a CPU would train through the kernels.

    They are float32, and neither XLA nor a debugger can see into them.
    """
    return (
        config.train_kernels
        and config.keras_backend == "tensorflow"
        and config.precision in ("auto", "float32", "int8")
        and config.xla in ("auto", "off")
        and not config.run_eagerly
        and not runtime.is_old_keras()
        and kernels.can_run()
    )


def emulate(config: DeviceConfig, training: TrainingConfig, replicas: int) -> Any:
    """A strategy over virtual CPU devices."""
    if replicas > _MAX_VIRTUAL_DEVICES:
        raise InputError(f"at most {_MAX_VIRTUAL_DEVICES} devices can be emulated, not {replicas}")
    runtime.start(training.train_threads, config.keras_backend, cpus=replicas)
    return backends.get(config.keras_backend).replicate("cpu", replicas)
