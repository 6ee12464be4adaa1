"""Plays bouts as Ray tasks. Import it inside `ray_cluster.connected`."""

import contextlib
import dataclasses
import functools
import pickle
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

import ray

from minigo import errors, warmup
from minigo.errors import InputError, MinigoError
from rl_loop.config import RayConfig
from rl_loop.tournament import bouts
from rl_loop.tournament.bouts import Bout, Equipment, Outcome
from rl_loop.tournament.venues import Venue
from rl_loop.workers import ray_guard, ray_nodes

_RETRIES = 3  # of a bout whose worker or node has died


def _play(equipment: Equipment, bout: Bout) -> Outcome:
    warmup.compile_kernels()
    return bouts.shared_umpire(equipment).play(bout)


@contextlib.contextmanager
def on_ray(equipment: Equipment, workers: int | None, cluster: RayConfig) -> Iterator[Venue]:
    """By default there are as many workers as the cluster has room for."""
    room = sum(ray_nodes.capacities(cluster).values())
    if not room:
        cpus, gpus = cluster.ray_cpus_per_worker, cluster.ray_gpus_per_worker
        raise InputError(f"no Ray node has {cpus:g} CPUs and {gpus:g} GPUs for a worker")
    equipment = dataclasses.replace(equipment, gpu=cluster.gpu)
    task: Any = ray.remote(
        num_cpus=cluster.ray_cpus_per_worker,
        num_gpus=cluster.ray_gpus_per_worker,
        max_calls=0,  # A worker with a GPU would otherwise start anew for each bout.
        max_retries=_RETRIES,
    )(ray_guard.run)

    def submit(bout: Bout) -> Future[Outcome]:
        work = pickle.dumps(functools.partial(_play, equipment, bout))
        return ray_nodes.on_a_right_node(
            lambda expected, selector: task.options(label_selector=selector).remote(expected, work)
        )

    try:
        yield Venue(workers or room, submit)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, MinigoError):
            raise cause from None
        last_line = errors.describe(cause or error).strip().rpartition("\n")[2]
        raise MinigoError(f"a match on Ray failed: {last_line[:300]}") from None
