"""Runs the real loop among simulated workers, and finds what limits it."""

import contextlib
import dataclasses
import io
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from dual_net.event_file import EventFile
from preprocessing.shards import GameSummary
from rl_loop import loop
from rl_loop.benchmarks.simulation import past, replayer
from rl_loop.benchmarks.simulation.trainer import StandInTrainer
from rl_loop.benchmarks.simulation.workers import SimulatedWorkers
from rl_loop.config import LoopConfig
from rl_loop.run.heartbeat import Heartbeat
from rl_loop.run.intake import Intake
from rl_loop.run.run_directory import RunDirectory
from rl_loop.workers.config import ProducerConfig
from rl_loop.workers.pool import Pace

_WARM_UP_SHARE = 0.25  # of the time that is measured, on top of it
_MOST = 0.9  # Whatever works at this share of its rate is the limit.


class Setting(NamedTuple):
    """What is simulated."""

    workers: int
    games_per_second: float  # that they offer together
    examples_per_second: float  # that the trainer could take
    generations: int = 0  # of a made-up past


class Outcome(NamedTuple):
    """How a simulated run went."""

    games_per_second: float
    trainer_busy: float  # as a share of the time
    limit: str
    lost: int  # games
    doubled: int
    memory_mb: float | None  # of the loop's process; None where the system does not tell
    memory_growth_mb: float | None
    cpu_seconds_a_generation: float  # of the loop's process, with all its threads


class _Moment(NamedTuple):
    """Totals after a turn of the trainer."""

    time: float
    cpu_seconds: float
    examples: int
    games: float  # taken
    published: int  # games
    waiting_seconds: float
    memory_mb: float | None


class _AuditedIntake(Intake):
    """It also counts in `times_taken` how often each of the replayer's games has come."""

    times_taken: bytearray

    def count_games(self, games: list[GameSummary], positions: int, board_size: int) -> None:
        super().count_games(games, positions, board_size)
        for number in (replayer.number_of(game.game_id) for game in games):
            self.times_taken += bytes(max(0, number + 1 - len(self.times_taken)))
            self.times_taken[number] += 1


class _Trial:
    """One simulated run."""

    def __init__(
        self, config: LoopConfig, setting: Setting, recorded: Path, seconds: float
    ) -> None:
        self._config = dataclasses.replace(config, workers=setting.workers)
        self._setting = setting
        self._recorded = recorded
        self._seconds = seconds
        self._moments: list[_Moment] = []  # the end of the warm-up, and the latest
        self._times_taken = bytearray()
        self._first_turn: float | None = None
        self._examples = 0

    def run(self, run: RunDirectory) -> Outcome:
        config, setting = self._config, self._setting
        if setting.generations:
            past.make_up(run, config, setting.generations, self._recorded)
        EventFile(run.work_dir / "tensorboard").write(0, {})  # It takes seconds to load, once.
        trainer = StandInTrainer(run, config, setting.examples_per_second, self._note_turn)
        with Heartbeat(run) as heartbeat, contextlib.redirect_stdout(io.StringIO()):
            ongoing = loop.resume(run, config, heartbeat, changes={})
            self._state = state = ongoing.state
            state.selfplay, state.holdout = map(self._audited, (state.selfplay, state.holdout))
            loop.run_stages(ongoing, config, trainer, self._is_over, self._start_workers)
        return self._outcome()

    def _audited(self, intake: Intake) -> Intake:
        audited = _AuditedIntake(**vars(intake))
        audited.times_taken = self._times_taken
        return audited

    def _start_workers(self, orders: list[ProducerConfig], pace: Pace) -> SimulatedWorkers:
        each = self._setting.games_per_second / len(orders)
        self._workers = SimulatedWorkers(orders, pace, self._recorded, games_per_second=each)
        return self._workers

    def _note_turn(self, examples: int) -> None:
        now, state = time.monotonic(), self._state
        self._examples += examples
        self._first_turn = self._first_turn or now
        if now - self._first_turn >= _WARM_UP_SHARE * self._seconds:
            moment = _Moment(
                time=now,
                cpu_seconds=time.process_time(),
                examples=self._examples,
                games=state.tallies()["games"],
                published=self._workers.games,
                waiting_seconds=state.spent.get("waiting", 0.0),
                memory_mb=_memory_mb(),
            )
            self._moments = [*self._moments[:1], moment]

    def _is_over(self) -> bool:
        if len(self._moments) < 2:
            return False
        first, last = self._moments
        return last.time - first.time >= self._seconds and last.games > first.games

    def _outcome(self) -> Outcome:
        first, last = self._moments
        seconds, games = last.time - first.time, last.games - first.games
        busy = (last.examples - first.examples) / self._setting.examples_per_second / seconds
        made = self._workers.games
        waiting = (last.waiting_seconds - first.waiting_seconds) / seconds
        if busy >= _MOST:
            limit = "the trainer"
        elif waiting < (1 - busy) / 2:
            limit = "the loop's own work"
        elif games < _MOST * (last.published - first.published):
            limit = "the intake"
        elif games / seconds > _MOST * self._setting.games_per_second:
            limit = "the workers"
        else:
            limit = "the simulation"
        generations = games / self._config.games_per_generation
        memory_growth = None
        if first.memory_mb is not None and last.memory_mb is not None:
            memory_growth = last.memory_mb - first.memory_mb
        return Outcome(
            games_per_second=games / seconds,
            trainer_busy=busy,
            limit=limit,
            lost=made - sum(map(bool, self._times_taken)),
            doubled=sum(times > 1 for times in self._times_taken),
            memory_mb=last.memory_mb,
            memory_growth_mb=memory_growth,
            cpu_seconds_a_generation=(last.cpu_seconds - first.cpu_seconds) / generations,
        )


def _memory_mb() -> float | None:
    try:
        pages = int(Path("/proc/self/statm").read_text().split()[1])
    except OSError:
        return None
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def simulate(config: LoopConfig, setting: Setting, recorded: Path, seconds: float) -> Outcome:
    """The workers replay the shards in the folder `recorded`."""
    with tempfile.TemporaryDirectory(prefix="minigo-") as name:
        return _Trial(config, setting, recorded, seconds).run(RunDirectory(Path(name)))
