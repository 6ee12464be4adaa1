"""The loop's own pool, over workers that play nothing. `replayer` makes the games of them all."""

import json
import random
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

import numpy as np

from minigo import own_code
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
    """A `Worker` that is one of the replayer's `tallies`. Its matches are tosses of a coin."""

    lost_its_node = False

    def __init__(self, config: ProducerConfig, tally: np.ndarray, pool: "SimulatedWorkers") -> None:
        self.config = config
        self.error: str | None = None
        self.output = Output()
        self._allowance, self._shards, self._games = (tally[x] for x in replayer.TALLY.names or ())
        self._pool = pool

    def ending(self) -> str | None:
        if self._shards[0] != self.output.shards:
            self.output = Output(games=int(self._games[0]), shards=int(self._shards[0]))
        self.error = self._pool.failure
        return self.error

    def allow(self, shards: int) -> None:
        self._allowance[0] = shards

    def ask_to_stop(self) -> None:
        """The pool stops them all at once."""

    def finish(self, seconds: float = 0.0) -> None:
        self.ending()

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
        )
        tallies = np.memmap(orders.tallies_file, replayer.TALLY, "w+", shape=len(configs))
        self._tallies = np.asarray(tallies)
        self._free_tallies = list(self._tallies.reshape(-1, 1))
        self.failure: str | None = None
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
            self.failure = f"the simulated workers ended with status {status}"
        return super().check()

    def stop(self) -> None:
        if self._process.returncode is None:
            self._process.communicate()
        super().stop()

    def _start(self, config: ProducerConfig) -> _SimulatedWorker:
        return _SimulatedWorker(config, self._free_tallies.pop(), self)
