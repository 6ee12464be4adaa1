"""Decides where a command's network runs, and says so if a GPU goes unused."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from dual_net import devices
from dual_net.config import DeviceConfig, TrainingConfig
from dual_net.devices import gpu
from dual_net.devices.plan import Plan
from rl_loop import console
from rl_loop.config import available_cores

# The device flags that matter for playing.
PLAYING_FLAGS = (
    "keras_backend",
    "use_gpu",
    "gpu_device_list",
    "emulate_device",
    "precision",
    "xla",
)
# For matches: enough that a GPU has the next batch waiting whenever it ends one.
GPU_SEARCH_THREADS = 4
# While one thread's batch is on the GPU and the next one waits, other threads use the cores.
_THREADS_AT_THE_GPU = 2
# More would mostly wait for the GIL or the device, and their games would only take longer.
_MAX_SELFPLAY_THREADS = 16
_DEVICE_FOLDER = Path("/dev")


def _warn_of_unused_gpu(config: DeviceConfig) -> None:
    console.warn(
        f"this machine has a GPU driver, but {config.keras_backend} sees no GPU and runs on the "
        f"CPU; {gpu.install_hint(config)}, and --nouse_gpu chooses the CPU"
    )


def open_device(config: DeviceConfig, training: TrainingConfig) -> Plan:
    plan = devices.make_plan(config, training)
    if plan.device == "cpu" and gpu.is_wanted(config):
        _warn_of_unused_gpu(config)
    return plan


def playing_gpus(config: DeviceConfig) -> list[DeviceConfig]:
    """A config for each GPU alone. With none, games are played with the CPU kernel."""
    indices = gpu.indices(config)
    if not indices and gpu.is_wanted(config):
        _warn_of_unused_gpu(config)
    return [dataclasses.replace(config, use_gpu=True, gpu_device_list=(i,)) for i in indices]


def selfplay_threads(room: int, workers: int | None = None) -> int:
    """The search threads of a GPU's worker, whose memory has `room` for the trees of so many.

    This machine's cores are shared among its `workers`, by default one for each of its GPUs.
    """
    workers = workers or max(1, len(list(_DEVICE_FOLDER.glob("nvidia[0-9]*"))))
    wanted = max(1, available_cores() // workers) + _THREADS_AT_THE_GPU
    return max(_THREADS_AT_THE_GPU, min(wanted, room, _MAX_SELFPLAY_THREADS))


def describe(gpus: list[DeviceConfig]) -> str:
    if not gpus:
        return "the CPU"
    emulated = "emulated " if gpus[0].emulate_device else ""
    return console.counted(len(gpus), f"{emulated}GPU")


def describe_wanted(config: DeviceConfig) -> str:
    """The device, as far as the flags tell before it is opened."""
    kind = "TPU" if config.use_tpu else "IPU" if config.use_ipu else "CPU"
    kind = "GPU" if gpu.is_wanted(config) else kind
    return f"the emulated {kind}" if config.emulate_device else f"the {kind}"
