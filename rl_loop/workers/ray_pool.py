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

_NODE_LOOK_SECONDS = 5.0
_UNPLACED_SECONDS = 60.0
_CALLS_AT_ONCE = 8  # A poll, orders and a match, and room for their repeats.
_WORDS_FOR_A_LOST_NODE = ("actor's node", "actor never ran")  # Ray has no class for these.

# Ray repeats a call that met a network fault. It restarts no actor, since the pool does that.
_RayActor: Any = ray.remote(max_concurrency=_CALLS_AT_ONCE, max_task_retries=-1)(GuardedActor)


class _RemoteActor:
    """A `Remote` on Ray. If it lands on a node with the wrong minigo, it moves to another."""

    def __init__(self, make: Callable[[], Actor], cluster: RayConfig) -> None:
        self._make = pickle.dumps(make)
        self._cluster = cluster
        self._actor: Any = None
        self._is_killed = self._is_moving = False
        self._lock = threading.Lock()
        self.opened = ray_nodes.on_a_right_node(self._place, lambda: self._is_moving)

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        return self._actor.call.remote(method, *arguments).future()

    def kill(self) -> None:
        with self._lock, contextlib.suppress(ray.exceptions.RayError):
            if not self._is_killed:
                self._is_killed = True
                ray.kill(self._actor)

    def blames_node(self, error: BaseException) -> bool:
        is_lost = isinstance(error, ray.exceptions.ObjectLostError | ray.exceptions.NodeDiedError)
        return is_lost or any(words in str(error) for words in _WORDS_FOR_A_LOST_NODE)

    def move(self) -> bool:
        """Has Ray look for a place anew, if it has found none yet."""
        with self._lock:
            if self._placed.done() or self._is_killed or self._is_moving:
                return False
            self._is_moving = True
            ray.kill(self._actor)
            return True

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
            self._is_moving, self._placed = False, self._actor.ping.remote().future()
            return self._actor.open.remote(expected, self._make)


def capacity(config: RayConfig) -> int:
    """How many workers the cluster's nodes have room for now."""
    return sum(ray_nodes.capacities(config).values())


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
        self._fill = cluster.fill and bool(configs) and configs[0].num_games is None
        self._nodes = ray_nodes.capacities(cluster) if configs else {}
        super().__init__(configs, warn, pace)
        self._grow()
        self._watcher = threading.Thread(target=self._watch_nodes, daemon=True)
        self._watcher.start()

    def __str__(self) -> str:
        return f"{len(self.workers)}, on Ray ({self._cluster.ray_address})"

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        try:
            self.stop()
        finally:
            self._relay.close()
            self._watcher.join(_NODE_LOOK_SECONDS)  # It should not be in a call when Ray ends.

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

    def _watch_nodes(self) -> None:
        """On a thread, since the head and new nodes may be slow to answer."""
        while self._links and not self._is_over.wait(_NODE_LOOK_SECONDS):
            with contextlib.suppress(ray.exceptions.RayError):
                nodes = ray_nodes.capacities(self._cluster)
                self._move_waiting(sum(nodes[new] for new in nodes.keys() - self._nodes))
                self._nodes = nodes

    def _move_waiting(self, most: int) -> None:
        """Ray queues an actor at some full node, and leaves it there while that one is cut off."""
        for link in self._links:
            if most and isinstance(link.remote, _RemoteActor) and link.remote.move():
                most -= 1

    def _grow(self) -> None:
        for _ in range(sum(self._nodes.values()) - self._count if self._fill else 0):
            self._add(self.workers[0].config)

    def _start(self, config: ProducerConfig) -> Link:
        config = dataclasses.replace(config, gpu=self._cluster.gpu)
        remote = _RemoteActor(self._actor_maker(config), self._cluster)
        return self._relay.link(remote, config, self._pace.allowance(self._count))

    def _actor_maker(self, config: ProducerConfig) -> Callable[[], Actor]:
        home = os.path.expanduser("~") if self._cluster.ray_address == "local" else None
        return functools.partial(Actor, config, self._pace.niceness, home)
