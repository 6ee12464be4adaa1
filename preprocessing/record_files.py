"""Finds the record files that a user means, and checks them before training starts."""

from __future__ import annotations

import glob
import os
from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from minigo.architecture import NetworkConfig
from minigo.errors import InputError, NewerFormatError
from preprocessing import remote, schema, shards
from preprocessing.remote import Location, Url
from preprocessing.schema import Shape


class Kind(NamedTuple):
    """What a folder is searched for. A file that is named or matched may be called anything."""

    suffixes: tuple[str, ...]
    contents: str
    missing: str  # what a folder without any lacks


RECORDS = Kind(
    (".zz", ".tfrecord", ".tfrecords", ".tfrecord.gz", ".tfrecords.gz"),
    "records",
    f"*{schema.SUFFIX} files; `minigo selfplay` makes them",
)


class RecordFiles(NamedTuple):
    """Files that are whole and of one shape."""

    paths: list[Location]
    shape: Shape
    examples: int
    skipped: int  # damaged files
    compressions: list[str]  # of each path, by TensorFlow's names
    layout: str

    def require_fit(self, network: NetworkConfig, owner: str) -> None:
        """Refuses records of another board or feature set than the network of `owner`."""
        wanted = Shape.of(network)
        if self.shape != wanted:
            same_planes = self.shape.input_features == wanted.input_features
            other_fix = f", or --board_size={self.shape.board_size} if that is meant"
            raise InputError(
                f"the records are {self.shape}, but {owner} is {wanted}; "
                f"use other records{other_fix if same_planes else ' or another network'}"
            )


def _is_of(kind: Kind, name: str) -> bool:
    # Hidden files are unfinished, or are what macOS adds when it copies a folder.
    return name.lower().endswith(kind.suffixes) and not name.startswith(".")


def _matches(location: Location) -> Sequence[Location]:
    if isinstance(location, Url):
        return remote.glob(location)
    if location.exists():
        return [location]
    return sorted(map(Path, glob.glob(str(location), recursive=True)))


def _files_under(location: Location) -> Sequence[Location] | None:
    if isinstance(location, Url):
        return remote.files_under(location)
    if not location.is_dir():
        return None
    return sorted(path for path in location.rglob("*") if not path.is_dir())


def _expand(name: str, kind: Kind) -> Iterator[Location]:
    matches = _matches(remote.locate(name))
    if not matches:
        raise InputError(f"{name} does not exist")
    for match, inside in zip(matches, remote.mapped(_files_under, matches)):
        if inside is None:
            yield match
        else:
            yield from (path for path in inside if _is_of(kind, os.path.basename(path)))


def find(names: Sequence[str], kind: Kind = RECORDS) -> list[Location]:
    """Expands files, folders and globs, local or behind URLs. Each file comes once."""
    if not names:
        raise InputError(f"name at least one file or folder of {kind.contents}")
    found: dict[Location, Location] = {}
    for name in names:
        try:
            paths = list(_expand(name, kind))
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
        if not paths:
            raise InputError(f"{name} holds no {kind.missing}")
        found.update({path if isinstance(path, Url) else path.resolve(): path for path in paths})
    return list(found.values())


def _checked(path: Location) -> shards.FileSummary | InputError:
    """A file of a newer format is whole, so leaving it out would lose games."""
    try:
        return shards.check(path)
    except NewerFormatError:
        raise
    except InputError as error:
        return error


def survey(
    names: Sequence[str],
    warn: Callable[[str], None],
    progress: Callable[[list[Location]], Iterable[Location]] = iter,
) -> RecordFiles:
    """Finds the files and reads each through. `progress` may wrap them in a progress bar.

    tf.data can take a truncated file for a whole one, so this reader does the checking and the
    counting. A damaged file is reported to `warn` and left out, unless no good file remains.
    """
    first, *others = survey_by_board(names, warn, progress)
    if others:
        raise mixed_boards_error([first, *others])
    return first


def survey_by_board(
    names: Sequence[str],
    warn: Callable[[str], None],
    progress: Callable[[list[Location]], Iterable[Location]] = iter,
) -> list[RecordFiles]:
    """As `survey`, for files that may differ in board size. The smallest board comes first."""
    good: dict[Location, shards.FileSummary] = {}
    damage: list[str] = []
    paths = find(names)
    for path, summary in zip(progress(paths), remote.mapped(_checked, paths)):
        if isinstance(summary, InputError):
            damage.append(str(summary))
            continue
        good[path] = summary
        first_path, first = next(iter(good.items()))
        if first.shape.input_features != summary.shape.input_features:
            raise InputError(f"{first_path} is {first.shape}, but {path} is {summary.shape}")
        if first.layout != summary.layout:
            raise InputError(f"{first_path} is {first.layout}, but {path} is {summary.layout}")
    if not good:
        others = f" (nor any of the other {len(damage) - 1} files)" if len(damage) > 1 else ""
        raise InputError(damage[0] + others)
    for message in damage:
        warn(f"{message}; skipping it")
    parts = []
    for shape in sorted({summary.shape for summary in good.values()}):
        own = {path: summary for path, summary in good.items() if summary.shape == shape}
        examples = sum(summary.examples for summary in own.values())
        compressions = [summary.compression for summary in own.values()]
        parts.append(
            RecordFiles(list(own), shape, examples, len(damage), compressions, first.layout)
        )
    return parts


def mixed_boards_error(parts: Sequence[RecordFiles], advice: str = "") -> InputError:
    """The refusal of several board sizes where only one will do."""
    one, other = parts[:2]
    return InputError(
        f"{one.paths[0]} is {one.shape}, but {other.paths[0]} is {other.shape}{advice}"
    )
