"""Runs self-play workers as Ray actors. Import it inside `ray_cluster.connected`."""

import contextlib
import dataclasses
import functools
import os
import pickle
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from pathlib import Path
from typing import Any

import ray

from rl_loop.config import RayConfig
from rl_loop.workers import ray_nodes
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.pool import Pace, Pool
from rl_loop.workers.ray_actor import Actor
from rl_loop.workers.ray_guard import GuardedActor
from rl_loop.workers.ray_link import Link
from rl_loop.workers.ray_relay import Relay

_CAPACITY_SECONDS = 5.0
_UNPLACED_SECONDS = 60.0
_CALLS_AT_ONCE = 8  # A poll, orders and a match, and room for their repeats.

# Ray repeats a call that met a network fault. It restarts no actor, since the pool does that.
_RayActor: Any = ray.remote(max_concurrency=_CALLS_AT_ONCE, max_task_retries=-1)(GuardedActor)


class _RemoteActor:
    """A `Remote` on Ray. If it lands on a node with the wrong minigo, it moves to another."""

    def __init__(self, make: Callable[[], Actor], cluster: RayConfig) -> None:
        self._make = pickle.dumps(make)
        self._cluster = cluster
        self._actor: Any = None
        self._is_killed = False
        self._lock = threading.Lock()
        self.opened = ray_nodes.on_a_right_node(self._place)

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        return self._actor.call.remote(method, *arguments).future()

    def kill(self) -> None:
        with self._lock, contextlib.suppress(ray.exceptions.RayError):
            if not self._is_killed:
                self._is_killed = True
                ray.kill(self._actor)

    def blames_node(self, error: BaseException) -> bool:
        is_lost = isinstance(error, ray.exceptions.ObjectLostError | ray.exceptions.NodeDiedError)
        return is_lost or "actor's node" in str(error)  # Ray has no class for the latter.

    def _place(self, expected: str | None, selector: dict[str, str]) -> Any:
        with self._lock:
            if self._is_killed:
                raise CancelledError
            if self._actor is not None:
                ray.kill(self._actor)
            self._actor = _RayActor.options(
                num_cpus=self._cluster.ray_cpus_per_worker,
                num_gpus=self._cluster.ray_gpus_per_worker,
                scheduling_strategy="SPREAD",
                label_selector=selector,
            ).remote()
            return self._actor.open.remote(expected, self._make)


def capacity(config: RayConfig) -> int:
    """How many workers the cluster's nodes have room for now."""
    return ray_nodes.capacity(config)


class RayWorkers(Pool):
    """A `Pool` of Ray actors."""

    def __init__(
        self,
        configs: Sequence[ProducerConfig],
        warn: Callable[[str], None],
        pace: Pace | None,
        cluster: RayConfig,
    ) -> None:
        self._cluster = cluster
        self._relay = Relay(Path(configs[0].load_file if configs else ""), put=ray.put)
        self._complain_at = time.monotonic() + _UNPLACED_SECONDS
        self._is_over = threading.Event()
        self._room = 0  # for workers, if they are to fill the cluster
        self._counter = threading.Thread(target=self._count_room, daemon=True)
        super().__init__(configs, warn, pace)
        if cluster.fill and configs and configs[0].num_games is None:
            self._room = capacity(cluster)
            self._grow()
            self._counter.start()

    def __str__(self) -> str:
        return f"{len(self.workers)}, on Ray ({self._cluster.ray_address})"

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        try:
            self.stop()
        finally:
            self._relay.close()
            if self._counter.is_alive():  # It should not be in a call when Ray shuts down.
                self._counter.join(_CAPACITY_SECONDS)

    def starting(self) -> int:
        return sum(not link.is_up for link in self._links)

    def check(self) -> bool:
        self._grow()
        if any(link.is_up for link in self._links):
            self._complain_at = time.monotonic() + _UNPLACED_SECONDS
        elif self._links and time.monotonic() > self._complain_at:
            self._complain_at = float("inf")
            cpus, gpus = self._cluster.ray_cpus_per_worker, self._cluster.ray_gpus_per_worker
            self._warn(f"no Ray node has {cpus:g} CPUs and {gpus:g} GPUs free; waiting for one")
        return super().check()

    @property
    def _links(self) -> list[Link]:
        return self.workers  # type: ignore[return-value]

    def _count_room(self) -> None:
        """On a thread, since the head and new nodes may be slow to answer."""
        while not self._is_over.wait(_CAPACITY_SECONDS):
            with contextlib.suppress(ray.exceptions.RayError):
                self._room = capacity(self._cluster)

    def _grow(self) -> None:
        for _ in range(self._room - self._count):
            self._add(self.workers[0].config)

    def _start(self, config: ProducerConfig) -> Link:
        config = dataclasses.replace(config, gpu=self._cluster.gpu)
        remote = _RemoteActor(self._actor_maker(config), self._cluster)
        return self._relay.link(remote, config, self._pace.allowance(self._count))

    def _actor_maker(self, config: ProducerConfig) -> Callable[[], Actor]:
        home = os.path.expanduser("~") if self._cluster.ray_address == "local" else None
        return functools.partial(Actor, config, self._pace.niceness, home)
