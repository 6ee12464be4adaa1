"""Finds new files in a folder and its subfolders, at a cost that does not grow with their number.

A folder is listed only while its time of change moves. Old folders seldom change, so each look
asks for that time of only a few of them, in turn.
"""

from __future__ import annotations

import collections
import os
import time
from pathlib import Path
from typing import Iterable, Iterator

_SETTLE_SECONDS = 3.0  # Longer than the tick of any file system's clock.
_QUIET_FOLDERS_IN_A_LOOK = 16
_RECENT_FOLDERS = 4  # Those that changed last are in every look.


def subfolders(root: Path) -> list[Path]:
    try:
        with os.scandir(root) as entries:
            return sorted(Path(entry) for entry in entries if entry.is_dir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


class FolderWatch:
    """Watches `root`, which need not exist yet, and the folders directly in it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._changed_at: dict[Path, int | None] = {}  # by the file system's clock
        # Folders that may change again within the same tick: since when we know of their change.
        self._unsettled: dict[Path, float] = {}
        self._recent: collections.deque[Path] = collections.deque(maxlen=_RECENT_FOLDERS)
        self._turns: collections.deque[Path] = collections.deque()  # all subfolders
        self._names: dict[Path, set[str]] = {}  # of the unsettled and the recent

    def look(self, likely: Iterable[Path] = ()) -> Iterator[tuple[Path, set[str]]]:
        """Yields folders with their new names, and now and then with old ones.

        The `likely` subfolders do not wait for their turn.
        """
        if self._may_have_changed(self._root):
            self._find_subfolders()
            yield self._root, self._new_names(self._root)
        due = [self._turns[at] for at in range(min(len(self._turns), _QUIET_FOLDERS_IN_A_LOOK))]
        self._turns.rotate(-len(due))
        for folder in {*likely, *self._unsettled, *self._recent, *due} - {self._root}:
            if folder in self._changed_at and self._may_have_changed(folder):
                yield folder, self._new_names(folder)
        for folder in self._names.keys() - {self._root, *self._unsettled, *self._recent}:
            del self._names[folder]

    def _find_subfolders(self) -> None:
        present, known = set(subfolders(self._root)), set(self._turns)
        for folder in known - present:
            self._turns.remove(folder)
            self._unsettled.pop(folder, None)
            del self._changed_at[folder]
        for folder in present - known:
            self._turns.append(folder)
            self._changed_at[folder], self._unsettled[folder] = None, time.monotonic()

    def _new_names(self, folder: Path) -> set[str]:
        before, self._names[folder] = self._names.get(folder, set()), set(names_in(folder))
        return self._names[folder] - before

    def _may_have_changed(self, folder: Path) -> bool:
        """Until it has been listed with a time of change that has settled."""
        try:
            changed_at = folder.stat().st_mtime_ns
        except (FileNotFoundError, NotADirectoryError):
            return False
        known, self._changed_at[folder] = self._changed_at.get(folder), changed_at
        if changed_at != known:
            self._unsettled[folder] = time.monotonic()
            if known is not None and folder not in self._recent:
                self._recent.append(folder)
        elif folder not in self._unsettled:
            return False
        elif time.monotonic() - self._unsettled[folder] > _SETTLE_SECONDS:
            del self._unsettled[folder]
        return True
