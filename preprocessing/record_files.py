"""Finds the record files that a user means, and checks them before training starts."""

from __future__ import annotations

import glob
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from preprocessing import schema, shards
from preprocessing.schema import Shape


class RecordFiles(NamedTuple):
    """Files that are whole and of one shape."""

    paths: list[Path]
    shape: Shape
    examples: int
    skipped: int  # damaged files

    def require_fit(self, network: NetworkConfig, owner: str) -> None:
        """Refuses records of another board or feature set than the network of `owner`."""
        wanted = Shape(network.board_size, network.input_features)
        if self.shape != wanted:
            raise InputError(
                f"the records are {self.shape}, but {owner} is {wanted}; "
                f"use other records, or --board_size={self.shape.board_size} if that is meant"
            )


def _expand(name: str) -> list[Path]:
    matches = [name] if Path(name).exists() else sorted(glob.glob(name, recursive=True))
    if not matches:
        raise InputError(f"{name} does not exist")
    paths = []
    for match in map(Path, matches):
        if match.is_dir():
            # Hidden files are unfinished, or are what macOS adds when it copies a folder.
            paths += sorted(match.rglob(f"[!.]*{schema.SUFFIX}"))
        else:
            paths.append(match)
    if not paths:
        raise InputError(f"{name} holds no *{schema.SUFFIX} files; `minigo selfplay` makes them")
    return paths


def survey(names: Sequence[str], warn: Callable[[str], None]) -> RecordFiles:
    """Expands files, folders and globs, and reads every file through.

    tf.data can take a truncated file for a whole one, so this reader does the checking and the
    counting. A damaged file is reported to `warn` and left out, unless no good file remains.
    """
    if not names:
        raise InputError("name at least one file or folder of records")
    paths = {path.resolve(): path for name in names for path in _expand(name)}.values()
    good: list[Path] = []
    damage: list[str] = []
    first_shape, examples = None, 0
    for path in paths:
        try:
            shape, count = shards.check(path)
        except InputError as error:
            damage.append(str(error))
            continue
        first_shape = first_shape or shape
        if shape != first_shape:
            raise InputError(f"{good[0]} is {first_shape}, but {path} is {shape}")
        good.append(path)
        examples += count
    if first_shape is None:
        others = f" (nor any of the other {len(damage) - 1} files)" if len(damage) > 1 else ""
        raise InputError(damage[0] + others)
    for message in damage:
        warn(f"{message}; skipping it")
    return RecordFiles(good, first_shape, examples, len(damage))
