"""Follows the weights that self-play should use."""

import threading
import time
from pathlib import Path

from minigo import model_file
from minigo.errors import InputError
from minigo.model_file import Model
from rl_loop.run.run_directory import RunDirectory

_LISTING_SECONDS = 1.0
# On a network disk, a file that another host replaces can be stale or missing for a moment.
_UNREADABLE_SECONDS = 60.0


class Weights:
    """The latest weights of a model file, or those that a run hands out, else its newest."""

    def __init__(self, path: Path) -> None:
        self._source = self._path = path
        self._listed = -_LISTING_SECONDS
        self._version: tuple[Path, int, int] | None = None
        self._failing_since: float | None = None
        self._lock = threading.Lock()

    def latest(self) -> Model:
        """The same object for as long as the file stays the same."""
        with self._lock:
            try:
                self._refresh()
                self._failing_since = None
            except (InputError, OSError):
                self._failing_since = self._failing_since or time.monotonic()
                is_lasting = time.monotonic() - self._failing_since > _UNREADABLE_SECONDS
                if is_lasting or self._version is None:
                    raise
            return self._model

    def _refresh(self) -> None:
        if time.monotonic() - self._listed > _LISTING_SECONDS:
            handed_out = RunDirectory(self._source).selfplay_weights
            self._path = handed_out if handed_out.exists() else model_file.resolve(self._source)
            self._listed = time.monotonic()
        status = self._path.stat()
        version = (self._path, status.st_ino, status.st_mtime_ns)
        if version != self._version:
            self._model, self._version = model_file.load(self._path), version
