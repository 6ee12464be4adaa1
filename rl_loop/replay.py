"""Moves games from a queue into a replay window, and counts them."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from minigo.errors import InputError
from preprocessing import shards
from preprocessing.config import WindowConfig
from preprocessing.file_queue import QueueReader
from preprocessing.schema import Shape
from preprocessing.window import ReplayWindow


@dataclasses.dataclass
class Intake:
    """What has been taken from one queue since the run began."""

    cursor: dict[str, int] = dataclasses.field(default_factory=dict)
    games: int = 0
    positions: int = 0
    evaluations: int = 0
    moves: int = 0
    black_points: float = 0.0


class Replay:
    """A window over the queue in `folder`. It goes on from `intake`, and keeps that up to date."""

    def __init__(
        self,
        folder: Path,
        intake: Intake,
        config: WindowConfig,
        shape: Shape,
        warn: Callable[[str], None],
    ) -> None:
        self.window = ReplayWindow(config, shape, intake.positions)
        self._intake = intake
        self._shape = shape
        self._warn = warn
        self._reader = QueueReader(folder, intake.cursor)
        intake.cursor = self._reader.cursor
        self._refill()

    def take(self) -> int:
        """Adds the next shard to the window, and returns its positions: 0 if there is none."""
        while path := self._reader.take():
            if shard := self._read(path):
                self.window.add(shard.examples)
                intake = self._intake
                intake.positions += len(shard.examples.value)
                for game in shard.games:
                    intake.games += 1
                    intake.evaluations += game.evaluations
                    intake.moves += game.length
                    intake.black_points += (game.outcome + 1) / 2
                return len(shard.examples.value)
        return 0

    def take_all(self) -> int:
        return sum(iter(self.take, 0))

    def _refill(self) -> None:
        """Loads the window that the run had, from the newest shards backwards."""
        for path in self._reader.taken():
            if self.window.is_full:
                break
            if shard := self._read(path):
                self.window.add_older(shard.examples)

    def _read(self, path: Path) -> shards.Shard | None:
        try:
            shard = shards.read(path)
            if shard.shape != self._shape:
                raise InputError(f"{path} is {shard.shape}, but the run is {self._shape}")
        except InputError as error:
            self._warn(f"{error}; skipping it")
            return None
        return shard
