"""Keeps a long run's disk use bounded, and stops it in good order before the disk is full."""

import functools
import math
import shutil
import sys
import time
from collections.abc import Callable

from minigo import files
from minigo.errors import MinigoError
from rl_loop.config import StorageConfig
from rl_loop.replay import Pruner, Replay
from rl_loop.run.run_directory import RunDirectory

_HOLDOUT_SHARE = 0.1  # of the limit on training games
_MAX_SHARE_OF_TIME = 0.01
_MAX_PAUSE_SECONDS = 60.0  # A cluster fills gigabytes in that time.


class Housekeeper:
    """The keeper of a run's disk space.

    Models and metrics are never deleted. Checkpoints are pruned as they are saved.
    """

    def __init__(self, run: RunDirectory, config: StorageConfig) -> None:
        self._run = run
        self._config = config
        self._next_time = 0.0

    def require_space(self) -> None:
        files.require_unmoved(self._run.root)
        free = shutil.disk_usage(self._run.root).free >> 20
        if free < self._config.min_free_mb:
            raise MinigoError(
                f"the disk of {self._run.root} is full: {free} MB are free, and --min_free_mb is "
                f"{self._config.min_free_mb}; make room or lower --keep_data_mb, and run the same "
                "command to go on"
            )

    @property
    def is_due(self) -> bool:
        """Pruning looks at every file, so it waits until that is cheap enough."""
        return time.monotonic() >= self._next_time

    def prune(self, training: Replay, holdout: Replay, *, now: bool = False) -> None:
        """Deletes old files, if that `is_due` or is wanted `now`."""
        if now or self.is_due:
            self.job(training, holdout)()

    def job(self, training: Replay, holdout: Replay) -> Callable[[], None]:
        """`prune` as things stand now, which any thread may call later."""
        self._next_time = math.inf
        return functools.partial(self._prune, training.pruner(), holdout.pruner(), training.cursor)

    def _prune(self, training: Pruner, holdout: Pruner, cursor: dict[str, int]) -> None:
        started, config = time.monotonic(), self._config
        if config.keep_data_mb:
            max_bytes = min(config.keep_data_mb * 2**20, sys.maxsize)
            training(int(max_bytes))
            holdout(int(max_bytes * _HOLDOUT_SHARE))
        if config.keep_sgf_files:
            for path in self._run.own_sgf_files(cursor)[: -config.keep_sgf_files]:
                path.unlink(missing_ok=True)
        for folder in (self._run.selfplay, self._run.holdout, self._run.sgf):
            files.remove_abandoned_folders(folder)
        pause = min((time.monotonic() - started) / _MAX_SHARE_OF_TIME, _MAX_PAUSE_SECONDS)
        self._next_time = started + pause
