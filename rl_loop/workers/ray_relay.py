"""The threads that serve the links to any number of actors."""

import collections
import queue
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from minigo.model_file import Model
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.ray_link import Link, Remote
from rl_loop.workers.weights import Weights

_WRITERS = 8  # They spend their time in fsync, and a disk takes several of those at once.
_LOOK_SECONDS = 0.1  # between looks at the file of weights
_WATCH_SECONDS = 1.0
# Pacing can change every allowance many times a second. Orders that have to queue are merged.
_ORDERS_PER_SECOND = 500
_MODELS_SHARED = 2  # those of one match


class Relay:
    """A *courier* thread sends orders and weights, and *writer* threads store what comes back.

    `put` copies a model to where all actors can fetch it, and returns what stands for it in calls.
    """

    def __init__(self, weights: Path, put: Callable[[Model], Any]) -> None:
        self.weights: Any = None
        self._source = Weights(weights)
        self._model: Model | None = None
        self._put = put
        self._shared: collections.deque[tuple[Model, Any]] = collections.deque(
            maxlen=_MODELS_SHARED
        )
        self._links: list[Link] = []
        self._due: collections.OrderedDict[Link, None] = collections.OrderedDict()
        self._changed = threading.Condition()
        self._is_closed = False
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        jobs = [self._carry, *[self._write] * _WRITERS]
        self._threads = [threading.Thread(target=job, daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def link(self, remote: Remote, config: ProducerConfig, allowance: int | None) -> Link:
        link = Link(remote, config, allowance, self)
        with self._changed:
            self._links.append(link)
        self.queue_orders(link)
        return link

    def close(self) -> None:
        """Ends the threads and the actors."""
        self._is_closed = True
        for _ in range(_WRITERS):
            self._tasks.put(None)
        for thread in self._threads:
            thread.join()
        for link in self._living():
            link.remote.kill()

    def share(self, model: Model) -> Any:
        known = next((pair for pair in self._shared if pair[0] is model), None)
        if known is None:
            self._shared.append(known := (model, self._put(model)))
        return known[1]

    def soon(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)

    def queue_orders(self, link: Link) -> None:
        with self._changed:
            self._due[link] = None
            self._changed.notify()

    def _write(self) -> None:
        while task := self._tasks.get():
            task()

    def _carry(self) -> None:
        looked = watched = 0.0
        while not self._is_closed:
            try:
                now = time.monotonic()
                if self._links and now - looked > _LOOK_SECONDS:
                    looked = now
                    self._follow_weights()
                if now - watched > _WATCH_SECONDS:
                    watched = now
                    for each in self._living():
                        each.watch_match()
                link = self._next_due()
                if link and link.send_orders() and not link.is_stopping:
                    time.sleep(1 / _ORDERS_PER_SECOND)
            except Exception as error:  # The pool reports it.
                for each in self._living():
                    each.fail(error)

    def _living(self) -> list[Link]:
        with self._changed:
            self._links = [link for link in self._links if not link.is_gone]
            return list(self._links)

    def _next_due(self) -> Link | None:
        with self._changed:
            self._changed.wait_for(lambda: self._due, _LOOK_SECONDS)
            return self._due.popitem(last=False)[0] if self._due else None

    def _follow_weights(self) -> None:
        model = self._source.latest()
        if model is not self._model:
            self.weights, self._model = self._put(model), model
            for link in self._living():
                self.queue_orders(link)
