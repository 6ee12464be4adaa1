"""What runs in a Ray actor: a worker, and its side of the exchange. It touches no run's disk."""

import collections
import contextlib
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
from rl_loop.workers.match_play import MatchSupervisor, Played
from rl_loop.workers.producer import Output

# Once the driver is this far behind, publishing waits. That bounds memory on both sides.
_MAX_HELD_BYTES = 4 << 20


class Orders(NamedTuple):
    """What the driver tells an actor in each call."""

    received: int  # how many of the actor's files the driver has stored
    allowance: int | None
    stop: bool
    serial: int = 0  # Calls can overtake each other, so the highest number counts.
    shards: int = 0  # that the driver knows of. With Bigtable a shard may bring no file.
    patience: float = 0.25  # the seconds for which `exchange` waits for news


class News(NamedTuple):
    """An actor's answer."""

    files: list[tuple[str, bytes]]  # all after those received
    output: Output
    failure: dict[str, str] | None  # None while it plays; empty after a clean end


class Actor(MatchSupervisor):
    """A worker's supervisor inside Ray, which runs the worker on a thread of its own.

    Files wait here until the driver says that it has them. Any call may be repeated.
    """

    _model: Model

    def __init__(self, config: ProducerConfig, niceness: int, home: str | None) -> None:
        super().__init__(config)
        if home:  # Ray was started under another, but Bigtable's credentials are in this one.
            os.environ["HOME"] = home
        self._changed = threading.Condition()
        self._unreported: list[tuple[str, bytes]] = []  # They go out with the output they add to.
        self._files: collections.deque[tuple[str, bytes]] = collections.deque()
        self._received = 0
        self._serial = self._model_serial = 0
        self._output = Output()
        self._failure: dict[str, str] | None = None
        self._thread = threading.Thread(target=self._produce, args=[niceness], daemon=True)

    def obey(self, orders: Orders, model: Model | None) -> None:
        """Takes orders and any new weights. The first weights start the worker."""
        with self._changed:
            if orders.serial >= self._serial:
                self._serial = orders.serial
                self.allowance, self.stopping = orders.allowance, orders.stop
            if model and orders.serial >= self._model_serial:
                self._model, self._model_serial = model, orders.serial
                if self._thread.ident is None:
                    self._thread.start()
            while self._received < orders.received:
                self._files.popleft()
                self._received += 1
            self._changed.notify_all()

    def exchange(self, orders: Orders, model: Model | None) -> News:
        """Obeys, and then waits for news."""

        def has_news() -> bool:
            has_ended = self._failure is not None
            return has_ended or bool(self._files) or self._output.shards > orders.shards

        with self._changed:
            self.obey(orders, model)
            self._changed.wait_for(has_news, orders.patience)
            return News(list(self._files), self._output, self._failure)

    def play(self, pairing: Pairing) -> Score:
        return self.play_match(pairing).score

    def play_with(self, pairing: Pairing, first: Model, second: Model | None) -> Played:
        """The models travel apart from the pairing, so that all parts of a match share them."""
        return self.play_match(pairing._replace(first=first, second=second))

    def may_continue(self, shards: int) -> bool:
        with self._changed:  # A paused worker sleeps until its next orders.
            while self.allowance is not None and shards >= self.allowance and not self.stopping:
                self._changed.wait()
        return super().may_continue(shards)

    def latest_model(self) -> Model:
        return self._model

    def publish(self, path: Path, data: bytes) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._held_bytes() < _MAX_HELD_BYTES)
            self._unreported.append((str(path), data))

    def report(self, output: Output) -> None:
        with self._changed:
            self._files += self._unreported
            self._unreported, self._output = [], output
            self._changed.notify_all()

    def _held_bytes(self) -> int:
        return sum(len(data) for _, data in self._files)

    def _produce(self, niceness: int) -> None:
        # At a low priority, loading the kernels on a busy machine would take minutes.
        with contextlib.suppress(Exception):  # The worker meets any failure again, and reports it.
            warmup.compile_kernels()
        os.nice(niceness)  # On Linux that is this thread and its own, so matches come first.
        failure = self._work()
        with self._changed:
            self._failure = failure
            self.report(self._output)

    def _work(self) -> dict[str, str]:
        return producer.run(self._config, file_queue.new_writer_name(), self)
