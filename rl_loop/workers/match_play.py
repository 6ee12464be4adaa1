"""A worker's side of the loop's matches. Its self-play rests while it plays one."""

import functools
import threading
import time
from typing import NamedTuple

from minigo import warmup
from minigo.match.score import Score
from rl_loop.evaluation.evaluators import EvaluatorMaker
from rl_loop.evaluation.matches import Pairing
from rl_loop.workers import producer
from rl_loop.workers.config import ProducerConfig

_LOOK_SECONDS = 0.02


class Played(NamedTuple):
    """What came of a worker's part of a match."""

    score: Score
    seconds: float  # of a core or, on a GPU, of the whole worker


class MatchSupervisor(producer.Supervisor):
    """A `Supervisor` that can also play a match, on another thread than its worker's."""

    def __init__(self, config: ProducerConfig, allowance: int | None = None) -> None:
        super().__init__(allowance)
        self._config = config
        self._in_match = threading.Lock()

    def may_continue(self, shards: int) -> bool:
        may = super().may_continue(shards)
        while self._in_match.locked() and not self.stopping:
            time.sleep(_LOOK_SECONDS)
        return may and not self.stopping

    def play_match(self, pairing: Pairing) -> Played:
        warmup.compile_kernels()
        # A worker has a low priority, so on a CPU the time that passes would overstate the cost.
        clock = time.monotonic if self._config.gpu else time.process_time
        with self._in_match:
            started = clock()
            return Played(pairing.play(self._make_evaluator), clock() - started)

    @functools.cached_property
    def _make_evaluator(self) -> EvaluatorMaker:
        return producer.evaluator_factory(self._config)
