"""Sorts a worker's finished games into training records, held-out records and SGF files."""

import collections
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from minigo import resignation, sgf
from minigo.game import TrainingGame, diagram
from minigo.go.position import Position
from minigo.sgf import commentary
from preprocessing import file_queue, queues
from rl_loop import console
from rl_loop.workers.config import ProducerConfig


class Publisher:
    """One worker's writer of games. `publish` writes each file, or sends it to whoever does."""

    def __init__(
        self,
        config: ProducerConfig,
        name: str,
        rng: np.random.Generator,
        publish: Callable[[Path, bytes], None],
    ) -> None:
        self._config = config
        self._name = name
        self._publish = publish
        self._games = 0
        self._holdout_share = config.holdout_pct if config.holdout_dir else 0.0
        self._holdout_phase = rng.random()
        self._holdout = self._folder_queue(config.holdout_dir)
        self._training = self._folder_queue(config.selfplay_dir)
        self._played_out: queues.Writer | None = None  # for games that test resignation
        if config.bigtable:
            from preprocessing.bigtable import game_queue

            patience = game_queue.Patience(warn=console.warn, from_the_start=True)
            self._training = game_queue.open_queue(config.bigtable, patience)
            if config.search.resign_threshold > resignation.NEVER:
                self._played_out = game_queue.open_queue(config.bigtable, patience, "-nr")

    def publish(self, games: list[TrainingGame]) -> int:
        """Returns the number of records written."""
        piles: dict[queues.Writer | None, list[TrainingGame]] = collections.defaultdict(list)
        for played in games:
            training = (played.bleakest and self._played_out) or self._training
            piles[self._holdout if self._is_held_out(self._games) else training].append(played)
            self._write_sgf(played, self._games)
            self._games += 1
            if self._config.verbose > 1:
                console.note(
                    f"{diagram(Position.after(played.game).stones)}\n{played.game.result}\n"
                )
        positions = 0
        for writer, chosen in piles.items():
            if writer:
                writer.put(chosen)
                positions += sum(len(played.value) for played in chosen)
        return positions

    def _folder_queue(self, folder: str | None) -> queues.Writer | None:
        if folder is None:
            return None
        return file_queue.QueueWriter(Path(folder), self._name, self._config.by_hour, self._publish)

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
            self._publish(folder / name, sgf.dumps(played.game, commentary.comments(played)))
