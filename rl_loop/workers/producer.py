"""A self-play worker: plays games, publishes them, and picks up new weights between moves."""

import dataclasses
import math
import time
from pathlib import Path
from typing import Protocol

import numpy as np

import minigo
from minigo import files, sgf, warmup
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.game import TrainingGame
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.selfplay import SelfPlay
from preprocessing import file_queue

# On a large board a shard fills slowly, and the trainer should not wait long for finished games.
_MAX_SHARD_SECONDS = 30.0


@dataclasses.dataclass(frozen=True)
class ProducerConfig:
    """A worker's orders. They travel as JSON, so paths are strings."""

    selfplay: SelfPlayConfig
    search: SearchConfig
    load_file: str  # read again whenever it is replaced
    selfplay_dir: str | None
    holdout_dir: str | None
    sgf_dir: str | None
    holdout_pct: float
    games_per_shard: int
    sgf_every: int = 1
    by_hour: bool = False  # whether files go into a subfolder for each hour
    num_games: int | None = None  # None: until stopped
    seed: tuple[int, ...] | None = None


@dataclasses.dataclass
class Output:
    """What a worker has published so far."""

    games: int = 0
    positions: int = 0
    evaluations: int = 0
    seconds: float = 0.0  # without start-up


class Supervisor(Protocol):
    """Whoever runs a worker."""

    def may_continue(self, shards: int) -> bool:
        """False to stop. Blocks while `shards` published ones are too far ahead of the trainer."""

    def report(self, output: Output) -> None:
        """Called after each publication."""


class _Weights:
    """The latest contents of a model file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._version: tuple[int, int] | None = None

    def latest(self) -> CpuEvaluator:
        status = self._path.stat()
        if self._version != (status.st_ino, status.st_mtime_ns):
            self._version = (status.st_ino, status.st_mtime_ns)
            self._evaluator = minigo.load_model(self._path)
        return self._evaluator


class _Publisher:
    """Sorts games into training records, held-out records and SGF files."""

    def __init__(self, config: ProducerConfig, name: str, rng: np.random.Generator) -> None:
        self._config = config
        self._name = name
        self._holdout_share = config.holdout_pct if config.holdout_dir else 0.0
        self._holdout_phase = rng.random()
        self._training, self._holdout = (
            file_queue.QueueWriter(Path(folder), name, config.by_hour) if folder else None
            for folder in (config.selfplay_dir, config.holdout_dir)
        )
        self.output = Output()

    @property
    def shards(self) -> int:
        return self._training.published if self._training else 0

    def publish(self, games: list[TrainingGame]) -> None:
        training: list[TrainingGame] = []
        holdout: list[TrainingGame] = []
        for played in games:
            (holdout if self._is_held_out(self.output.games) else training).append(played)
            self._write_sgf(played, self.output.games)
            self.output.games += 1
            self.output.evaluations += played.evaluations
        for writer, chosen in ((self._holdout, holdout), (self._training, training)):
            if writer and chosen:
                writer.put(chosen)
                self.output.positions += sum(len(played.value) for played in chosen)

    def _is_held_out(self, number: int) -> bool:
        """Evenly spaced rather than drawn, so that short runs get their share too."""
        before = self._holdout_phase + number * self._holdout_share
        return math.floor(before + self._holdout_share) > math.floor(before)

    def _write_sgf(self, played: TrainingGame, number: int) -> None:
        config = self._config
        if config.sgf_dir and config.sgf_every and number % config.sgf_every == 0:
            name = f"{int(time.time())}-{self._name}-{played.game_id}.sgf"
            folder = Path(config.sgf_dir)
            folder = file_queue.hour_folder(folder) if config.by_hour else folder
            files.publish(folder / name, sgf.dumps(played.game))


def produce(config: ProducerConfig, name: str, supervisor: Supervisor) -> None:
    """Plays until `num_games` are done or the supervisor says stop. No finished game is lost."""
    warmup.compile_kernels()
    rng = np.random.default_rng(config.seed)
    weights, publisher = _Weights(Path(config.load_file)), _Publisher(config, name, rng)
    games = SelfPlay(config.selfplay, config.search, rng, config.num_games)
    started = published_at = time.monotonic()
    finished: list[TrainingGame] = []
    playing = True
    while playing:
        evaluator = weights.latest()
        finished += games.step(evaluator, player=f"minigo, step {evaluator.step}")
        playing = not games.done and supervisor.may_continue(publisher.shards)
        due = not playing or time.monotonic() - published_at > _MAX_SHARD_SECONDS
        while len(finished) >= (1 if due else config.games_per_shard):
            publisher.publish(finished[: config.games_per_shard])
            del finished[: config.games_per_shard]
            published_at = time.monotonic()
            publisher.output.seconds = published_at - started
            supervisor.report(publisher.output)
