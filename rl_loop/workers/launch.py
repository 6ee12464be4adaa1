"""Starts workers where a command's flags say: on this machine, or on Ray."""

import dataclasses
from collections.abc import Sequence

from dual_net.config import DeviceConfig
from flags.settings import Settings
from minigo.errors import InputError
from rl_loop import console
from rl_loop.config import RayConfig, available_cores
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.local import LocalWorkers
from rl_loop.workers.pool import Pace, Pool
from rl_loop.workers.producer import on_gpus

RAY_FLAGS = ("ray_address", "ray_cpus_per_worker", "ray_gpus_per_worker")


def ray_config(settings: Settings, device: DeviceConfig, workers: int | None) -> RayConfig | None:
    if settings.ray_address is None:
        for name in filter(settings.given, RAY_FLAGS[1:]):
            raise InputError(f"--{name} needs a --ray_address")
        return None
    gpu = None
    if settings.ray_gpus_per_worker:  # Ray shows each worker only its own GPU.
        gpu = DeviceConfig(
            device.keras_backend,
            use_gpu=True,
            emulate_device=device.emulate_device and bool(device.use_gpu),
        )
        if device.use_gpu is not False and not (device.use_tpu or device.use_ipu):
            gpu = dataclasses.replace(gpu, precision=device.precision, xla=device.xla)
    return settings.build(RayConfig, gpu=gpu, fill=workers is None)


def start(
    orders: list[ProducerConfig],
    gpus: Sequence[DeviceConfig],
    cluster: RayConfig | None,
    pace: Pace | None = None,
) -> Pool:
    """`gpus` are this machine's. With a `cluster`, Ray must be connected."""
    if cluster is None:
        return LocalWorkers(on_gpus(orders, gpus), console.warn, pace)
    from rl_loop.workers.ray_pool import RayWorkers

    return RayWorkers(orders, console.warn, pace, cluster)


def default_count(gpus: Sequence[DeviceConfig], cluster: RayConfig | None) -> int:
    """A worker for each GPU, or else each core, or as many as the cluster has room for."""
    if cluster is None:
        return len(gpus) or available_cores()
    from rl_loop.workers import ray_pool

    return max(1, ray_pool.capacity(cluster))
