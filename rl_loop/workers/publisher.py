"""Sorts a worker's finished games into training records, held-out records and SGF files."""

import collections
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minigo import resignation, sgf
from minigo.game import TrainingGame, diagram
from minigo.go.position import Position
from minigo.sgf import commentary
from preprocessing import file_queue, queues
from preprocessing.config import BigtableConfig
from rl_loop import console
from rl_loop.workers import quick_write
from rl_loop.workers.config import ProducerConfig


class _TableWriter:
    """A table that is opened by its first `put`, so that the thread which plays never waits."""

    def __init__(self, config: BigtableConfig, suffix: str = "") -> None:
        self._config = config
        self._suffix = suffix
        self._queue: Any = None
        self._is_closed = False

    def put(self, games: Sequence[TrainingGame]) -> None:
        from preprocessing.bigtable import game_queue

        if self._queue is None:
            patience = game_queue.Patience(
                warn=console.warn, should_stop=lambda: self._is_closed, from_the_start=True
            )
            self._queue = game_queue.open_queue(self._config, patience, self._suffix)
        if self._is_closed:  # Perhaps while it was being opened.
            self._queue.close()
        self._queue.put(games)

    def close(self) -> None:
        self._is_closed = True
        if self._queue is not None:
            self._queue.close()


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
        self._tables: list[_TableWriter] = []
        if config.bigtable:
            self._tables = [_TableWriter(config.bigtable, suffix) for suffix in ("", "-nr")]
            self._training = self._tables[0]
            if config.search.resign_threshold > resignation.NEVER:
                self._played_out = self._tables[1]

    def close(self) -> None:
        """Closes the tables. A `publish` that waits for one on another thread then fails."""
        for table in self._tables:
            table.close()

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
        return file_queue.QueueWriter(
            Path(folder), self._name, self._config.by_hour, self._publish, encode=quick_write.dumps
        )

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
