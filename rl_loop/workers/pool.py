"""Keeps a set of workers playing, wherever they run: replaces, paces and stops them."""

import concurrent.futures
import dataclasses
import math
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Protocol, Self

from minigo.errors import MinigoError
from minigo.match.score import Score
from rl_loop import pacing
from rl_loop.evaluation import matches
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.match_play import Played
from rl_loop.workers.producer import Output

_STOP_SECONDS = 5.0
_STOP_SECONDS_A_WORKER = 0.05  # on top of that, to store its last files
# A life is short if it ends within this time or without a game. So many in a row end the run.
_SHORT_LIFE_SECONDS = 60.0
_MAX_SHORT_LIVES = 4
_MIN_GAMES_IN_A_PART = 16  # of a match. Fewer would make network batches too small.
_MATCH_LOOK_SECONDS = 0.2


class Worker(Protocol):
    """The parent's handle on one `produce`."""

    config: ProducerConfig
    output: Output
    error: str | None  # a failure that another try would meet too
    lost_its_node: bool  # which is no fault of its own

    def ending(self) -> str | None:
        """How it ended, or None while it plays."""

    def allow(self, shards: int) -> None:
        """It pauses once it has published this many in all."""

    def ask_to_stop(self) -> None:
        """It publishes its finished games and ends."""

    def finish(self, seconds: float = 0.0) -> None:
        """Gives it `seconds` to end, ends it if need be, and takes in its last words."""

    def start_match(self, pairing: matches.Pairing) -> Future[Played] | None:
        """None if it cannot play now. The future fails if the worker does, or is lost."""


@dataclasses.dataclass(frozen=True)
class Pace:
    """How workers are held back.

    With `lead`, the workers together get that many shards ahead of the trainer, or two each.
    """

    lead: int | None = None
    niceness: int = 0

    def allowance(self, workers: int, backlog: int = 0) -> int | None:
        """How many more shards each worker may publish."""
        if self.lead is None:
            return None
        return math.ceil(max(0, pacing.lead_for(workers, self.lead) - backlog) / max(1, workers))


@dataclasses.dataclass
class _Slot:
    """One worker's place in a pool, and what the pool has seen of it."""

    worker: Worker
    started: float = dataclasses.field(default_factory=time.monotonic)
    short_lives: int = 0
    # When it was last seen to publish, or to be held back; and its shards then.
    heard: float = dataclasses.field(default_factory=time.monotonic)
    shards: int = 0


class Pool:
    """One worker for each config. Leaving the `with` block stops them all.

    One thread at a time may check, pace and stop them, and another may have them play matches.
    """

    def __init__(
        self,
        configs: Sequence[ProducerConfig],
        warn: Callable[[str], None],
        pace: Pace | None = None,
    ) -> None:
        self._warn = warn
        self._pace = pace or Pace()
        self._past = Output()  # of workers that were replaced
        self._count = len(configs)
        self.match_seconds = 0.0  # that workers have spent on `play`, added up
        self._slots = [_Slot(self._start(config)) for config in configs]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def workers(self) -> list[Worker]:
        return [slot.worker for slot in self._slots]

    def output(self) -> Output:
        return Output.total([self._past, *(worker.output for worker in self.workers)])

    def keep_pace(self, backlog: int, lead: int | None = None) -> None:
        """Pauses workers while `backlog` shards put them too far ahead, to keep games fresh.

        A `lead` takes the place of the pace's from now on.
        """
        if lead is not None:
            self._pace = dataclasses.replace(self._pace, lead=lead)
        more = self._pace.allowance(self._count, backlog)
        now = time.monotonic()
        for slot in self._slots:
            shards = slot.worker.output.shards
            if shards != slot.shards or more == 0:
                slot.heard, slot.shards = now, shards
            if more is not None:
                slot.worker.allow(shards + more)

    def silences(self) -> list[float]:
        """For how long each worker has been free to publish and has not, as of `keep_pace`."""
        now = time.monotonic()
        return [now - slot.heard for slot in self._slots]

    def starting(self) -> int:
        """How many workers wait for a place to run."""
        return 0

    def check(self) -> bool:
        """Whether any worker is still playing. Replaces an endless one that has died."""
        playing = False
        for index, slot in enumerate(self._slots):
            worker, ending = slot.worker, slot.worker.ending()
            if ending is None:
                playing = True
            elif worker.error:
                raise MinigoError(f"a self-play worker failed: {worker.error}")
            elif worker.config.num_games is None:
                self._slots[index], playing = self._replacement(slot, ending), True
            elif worker.output.games < worker.config.num_games:
                raise MinigoError(f"a self-play worker ended early: {ending}")
        return playing

    def stop(self) -> None:
        """Lets each worker publish its finished games and end."""
        deadline = time.monotonic() + _STOP_SECONDS + _STOP_SECONDS_A_WORKER * self._count
        for worker in self.workers:
            worker.ask_to_stop()
        for worker in self.workers:
            worker.finish(max(0.0, deadline - time.monotonic()))

    def play(self, pairing: matches.Pairing, should_stop: Callable[[], bool]) -> Score | None:
        """Splits a match among the workers. None leaves it to the caller.

        The part of a worker that fails goes to another, for as long as there is one.
        """
        free = self.workers
        random.shuffle(free)
        most = pairing.match.num_evaluation_games // _MIN_GAMES_IN_A_PART
        parts, score = pairing.split(max(1, min(len(free), most))), Score(0, 0, 0)
        playing: dict[Future[Played], tuple[Worker, matches.Pairing]] = {}
        while (parts or playing) and not should_stop():
            while parts and free:
                worker = free.pop()
                if future := worker.start_match(parts[-1]):
                    playing[future] = worker, parts.pop()
            if not playing:
                return None
            done, _ = concurrent.futures.wait(playing, _MATCH_LOOK_SECONDS, "FIRST_COMPLETED")
            for future in done:
                worker, part = playing.pop(future)
                if future.exception():
                    parts.append(part)
                else:
                    score = score.plus(future.result().score)
                    self.match_seconds += future.result().seconds
                    free.append(worker)
        return score

    def _start(self, config: ProducerConfig) -> Worker:
        raise NotImplementedError

    def _add(self, config: ProducerConfig) -> None:
        self._count += 1
        self._slots.append(_Slot(self._start(config)))

    def _replacement(self, slot: _Slot, ending: str) -> _Slot:
        worker, short_lives = slot.worker, 0
        if time.monotonic() - slot.started < _SHORT_LIFE_SECONDS or not worker.output.games:
            short_lives = slot.short_lives + (not worker.lost_its_node)
        if short_lives == _MAX_SHORT_LIVES:
            raise MinigoError(f"a self-play worker keeps crashing: {ending}")
        self._warn(f"a self-play worker ended: {ending}; starting another")
        self._past += worker.output
        return _Slot(self._start(worker.config), short_lives=short_lives)
