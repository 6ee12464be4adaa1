"""The loop's own pool, over workers that play nothing. `replayer` makes the games of them all."""

import itertools
import json
import random
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

import numpy as np

from minigo import own_code
from minigo.errors import MinigoError
from minigo.match.score import Score
from rl_loop import console
from rl_loop.benchmarks.simulation import replayer
from rl_loop.evaluation.matches import Pairing
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.match_play import Played
from rl_loop.workers.pool import Pace, Pool
from rl_loop.workers.producer import Output

_MATCH_GAMES_A_SECOND = 100  # Quicker than life, so that the judge has plenty to do.


class _SimulatedWorker:
    """A `Worker` that is one `place` in the replayer's tallies. Its matches are coin tosses."""

    lost_its_node = False
    error: str | None = None

    def __init__(self, config: ProducerConfig, allowances: np.ndarray, place: int) -> None:
        self.config = config
        self.output = Output()  # The pool keeps it up to date.
        self._allowances, self._place = allowances, place
        self._allowance = 0

    def ending(self) -> str | None:
        return None

    def allow(self, shards: int) -> None:
        if shards != self._allowance:
            self._allowance = self._allowances[self._place] = shards

    def ask_to_stop(self) -> None:
        """The pool stops them all at once."""

    def finish(self, seconds: float = 0.0) -> None:
        """It has ended with the pool's process."""

    def start_match(self, pairing: Pairing) -> Future[Played]:
        games, future = pairing.match.num_evaluation_games, Future[Played]()
        score, seconds = (
            Score.counted(random.choices([1, -1], k=games)),
            games / _MATCH_GAMES_A_SECOND,
        )
        threading.Timer(seconds, future.set_result, [Played(score, seconds)]).start()
        return future


class SimulatedWorkers(Pool):
    """Workers that each replay `games_per_second` games from the shards in `recorded`."""

    def __init__(
        self, configs: Sequence[ProducerConfig], pace: Pace, recorded: Path, games_per_second: float
    ) -> None:
        first = configs[0]
        orders = replayer.Orders(
            recorded_dir=str(recorded),
            selfplay_dir=str(first.selfplay_dir),
            holdout_dir=str(first.holdout_dir),
            tallies_file=f"{first.run_dir}/tallies",
            games_per_second=games_per_second,
            niceness=pace.niceness,
        )
        tallies = np.memmap(orders.tallies_file, replayer.TALLY, "w+", shape=len(configs))
        self._tallies = np.asarray(tallies)
        self._shards_seen = self._tallies["shards"].copy()
        self._places = itertools.count()
        self._process = subprocess.Popen(
            [*own_code.command(replayer.__name__), json.dumps(orders)],
            stdin=subprocess.PIPE,
            env=own_code.environment(),
            process_group=0,
        )
        super().__init__(configs, console.warn, pace)

    def __str__(self) -> str:
        return f"{len(self.workers)}, simulated"

    @property
    def games(self) -> int:
        """Published so far."""
        return int(self._tallies["games"].sum())

    def check(self) -> bool:
        if status := self._process.poll():
            raise MinigoError(f"the simulated workers ended with status {status}")
        tallies, workers = self._tallies.copy(), self.workers
        for place in np.flatnonzero(tallies["shards"] != self._shards_seen).tolist():
            _, shards, games = tallies[place].item()
            workers[place].output = Output(games=games, shards=shards)
        self._shards_seen = tallies["shards"]
        return super().check()

    def stop(self) -> None:
        if self._process.returncode is None:
            self._process.communicate()
        super().stop()

    def _start(self, config: ProducerConfig) -> _SimulatedWorker:
        return _SimulatedWorker(config, self._tallies["allowance"], next(self._places))
