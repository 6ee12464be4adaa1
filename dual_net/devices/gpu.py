"""NVIDIA GPUs: XLA, mixed precision, and one replica on each."""

from __future__ import annotations

import os
from pathlib import Path

from dual_net import backends, runtime
from dual_net.config import DeviceConfig, TrainingConfig
from dual_net.devices import cpu
from dual_net.devices.plan import Plan, with_defaults
from minigo import extras
from minigo.errors import InputError

DRIVER_FILES = (Path("/dev/nvidiactl"), Path("/dev/dxg"))  # Linux's, and WSL's
_STEPS_PER_EXECUTION = 32
_EMULATED_CAPABILITY = 8


def is_wanted(config: DeviceConfig) -> bool:
    """Whether to look for GPUs. It is quick, so a machine without any loads no backend for it."""
    if config.use_tpu or config.use_ipu or config.use_gpu is False:
        return False
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    present = not hidden and any(path.exists() for path in DRIVER_FILES)
    return bool(config.use_gpu or config.gpu_device_list or present)


def install_hint(config: DeviceConfig) -> str:
    extra = "jax-gpu" if config.keras_backend == "jax" else "gpu"
    return f"`{extras.install_command(extra)}` adds CUDA"


def indices(config: DeviceConfig, threads: int = 0) -> list[int]:
    """The GPUs to use. None are found only if none were asked for."""
    if not is_wanted(config):
        return []
    listed = sorted(set(config.gpu_device_list or ()))
    if config.emulate_device:
        return listed or [0]
    runtime.start(threads, config.keras_backend, gpus=listed or None)
    found = len(backends.get(config.keras_backend).gpu_capabilities())
    if found < max(len(listed), bool(config.use_gpu)):
        wanted = f"GPU {' or '.join(map(str, listed))}" if listed else "a GPU"
        raise InputError(
            f"{config.keras_backend} cannot see {wanted}; {install_hint(config)}, "
            f"and --use_gpu {cpu.EMULATION_HINT}"
        )
    return listed or list(range(found))


def plan(config: DeviceConfig, training: TrainingConfig) -> Plan:
    replicas = len(indices(config, training.train_threads))
    # Keras cannot put a jit-compiled step under MirroredStrategy.
    mirrored = replicas > 1 and config.keras_backend == "tensorflow"
    if mirrored and config.xla == "jit":
        raise InputError("--xla=jit takes one GPU; give --xla=autocluster or --gpu_device_list=0")
    if config.emulate_device:
        strategy, capability = cpu.emulate(config, training, replicas), _EMULATED_CAPABILITY
    else:
        backend = backends.get(config.keras_backend)
        strategy, capability = backend.replicate("gpu", replicas), min(backend.gpu_capabilities())
    own = Plan(
        "gpu",
        training.train_batch_size,
        strategy=strategy,
        replicas=replicas,
        # Tensor cores came with compute capability 7, and their bfloat16 with 8.
        precision="bfloat16" if capability >= 8 else "float16" if capability == 7 else "float32",
        steps_per_execution=_STEPS_PER_EXECUTION,
        xla="autocluster" if mirrored else "jit",
    )
    return with_defaults(config, own)
