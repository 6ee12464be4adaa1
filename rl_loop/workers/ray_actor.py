"""The Ray actor that holds a worker. It touches no disk of the run's."""

import collections
import os
import threading
from pathlib import Path
from typing import NamedTuple

from minigo import warmup
from minigo.match.score import Score
from minigo.model_file import Model
from preprocessing import file_queue
from rl_loop.evaluation.matches import Pairing
from rl_loop.workers import producer
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.producer import Output, Supervisor

_POLL_SECONDS = 0.25


class Orders(NamedTuple):
    """What the driver tells an actor in each exchange."""

    received: int  # how many of the actor's files the driver has stored
    allowance: int | None
    stop: bool


class News(NamedTuple):
    """An actor's answer."""

    files: list[tuple[str, bytes]]  # all after those received
    output: Output
    failure: dict[str, str] | None  # None while it plays; empty after a clean end


class Actor(Supervisor):
    """A worker's supervisor inside Ray, which runs the worker on a thread of its own.

    Files wait here until the driver says that it has them.
    """

    _model: Model

    def __init__(self, config: ProducerConfig, niceness: int, home: str | None) -> None:
        super().__init__()
        if home:  # Ray was started under another, but Bigtable's credentials are in this one.
            os.environ["HOME"] = home
        self._config = config
        self._make_evaluator = producer.evaluator_factory(config)  # for matches
        self._changed = threading.Condition()
        self._files: collections.deque[tuple[str, bytes]] = collections.deque()
        self._received = 0
        self._output = Output()
        self._failure: dict[str, str] | None = None
        self._thread = threading.Thread(target=self._produce, args=[niceness], daemon=True)

    def exchange(self, orders: Orders, model: Model | None) -> News:
        """Waits briefly for news. The first call brings weights. A repeated call is harmless."""
        with self._changed:
            self._model = model or self._model
            self.allowance, self.stopping = orders.allowance, orders.stop
            if self._thread.ident is None:
                self._thread.start()
            while self._received < orders.received:
                self._files.popleft()
                self._received += 1
            if not self._files and self._failure is None:
                self._changed.wait(_POLL_SECONDS)
            return News(list(self._files), self._output, self._failure)

    def play(self, pairing: Pairing) -> Score:
        warmup.compile_kernels()
        return pairing.play(self._make_evaluator)

    def latest_model(self) -> Model:
        return self._model

    def publish(self, path: Path, data: bytes) -> None:
        with self._changed:
            self._files.append((str(path), data))

    def report(self, output: Output) -> None:
        with self._changed:
            self._output = output
            self._changed.notify_all()

    def _produce(self, niceness: int) -> None:
        os.nice(niceness)  # On Linux that is this thread and its own, so matches come first.
        failure = producer.run(self._config, file_queue.new_writer_name(), self)
        with self._changed:
            self._failure = failure
            self._changed.notify_all()
