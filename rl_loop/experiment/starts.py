"""What trials start from. The experiment keeps its own copy, so the original may go on changing."""

import contextlib
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from minigo import files
from minigo.errors import InputError
from preprocessing import record_files
from rl_loop import console
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState

_ONE_HELD_OUT_IN = 10  # files
_NOT_BRANCHED = shutil.ignore_patterns(
    "sgf", "set_aside", "tensorboard", "loop.log*", "*.html", "lock", "status.json", ".*"
)
_NEVER_CHANGED = (".zz", ".safetensors")  # Such files are only ever replaced whole.


class FrozenGames(NamedTuple):
    """Two folders of records."""

    training: Path
    holdout: Path


def branch(source: Path, target: Path) -> RunDirectory:
    """A copy of a stopped run that can go on by itself. An existing copy is kept."""

    def copy(folder: Path) -> None:
        original = RunDirectory(source)
        original.require_run()
        if files.is_held(original.work_dir):
            raise InputError(f"a loop is running in {source}; stop it before you branch from it")
        shutil.copytree(source, folder, ignore=_NOT_BRANCHED, copy_function=_link_or_copy)

    _make_whole(target, copy)
    return RunDirectory(target)


def age_in_minutes(run: RunDirectory) -> float:
    return LoopState.load(run, run.read_metrics()).seconds / 60


def freeze(names: Sequence[str], target: Path) -> FrozenGames:
    """Holds out every tenth file. Shards hold whole games, so none of those is on both sides."""

    def split(folder: Path) -> None:
        paths = record_files.survey(names, console.warn).paths
        if len(paths) < 2:
            raise InputError("--frozen needs two or more files of records, so as to hold one out")
        for number, path in enumerate(paths):
            is_held_out = number % _ONE_HELD_OUT_IN == 1
            part = folder / ("holdout" if is_held_out else "training")
            part.mkdir(parents=True, exist_ok=True)
            _link_or_copy(str(path), str(part / f"{number:06d}.tfrecord.zz"))

    _make_whole(target, split)
    return FrozenGames(target / "training", target / "holdout")


def _make_whole(target: Path, make: Callable[[Path], None]) -> None:
    """A folder appears under its name only once it is complete."""
    if not target.exists():
        partial = target.with_name(f".{target.name}")
        shutil.rmtree(partial, ignore_errors=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        make(partial)
        partial.rename(target)


def _link_or_copy(source: str, target: str) -> None:
    """A link takes no room, but cannot lead to another disk."""
    if source.endswith(_NEVER_CHANGED):
        with contextlib.suppress(OSError):
            os.link(os.path.realpath(source), target)
            return
    shutil.copy2(source, target)
