"""Turns SGF files, folders and collections into training records.

Only main lines are read. A game that is damaged, illegal or on another board is named and skipped.
The board is that of the first game, unless --board_size is given.
"""

import hashlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flags.settings import Settings
from minigo import files, warmup
from minigo.errors import InputError
from minigo.game import TrainingGame
from minigo.go.record import Record
from minigo.sgf import lessons, reading
from preprocessing import record_files, schema, shards
from rl_loop import console

ARGUMENTS = "FILES..."
FLAGS = ("output_dir", "board_size", "input_features", "games_per_shard")
DEFAULTS = {"games_per_shard": 64}

_SGF_FILES = record_files.Kind((".sgf", ".sgfs"), "SGF games", "*.sgf files")


class _Importer:
    """Turns files into training games, and counts those that it skips."""

    def __init__(self, settings: Settings) -> None:
        self._features = settings.input_features
        is_set = settings.given("board_size") or settings.given("preset")
        self.board_size = settings.board_size if is_set else None
        self.games = self.skipped = 0
        self.held: str | None = None  # A lone problem is the command's error, and not a warning.

    def read(self, path: Path) -> Iterator[TrainingGame]:
        for number, record in enumerate(reading.read_file(path), 1):
            try:
                if isinstance(record, InputError):
                    raise record
                yield self._convert(record)
            except InputError as error:
                self.warn()
                self.held = f"{path}, game {number}: {error}"
                self.skipped += 1

    def warn(self) -> None:
        if self.held:
            console.warn(f"{self.held}; skipping it")
        self.held = None

    def _convert(self, record: Record) -> TrainingGame:
        size = record.board_size
        if self.board_size not in (None, size):
            raise InputError(f"it is {size}x{size}, which needs an import with --board_size={size}")
        game_id = hashlib.sha256(repr((record, self.games)).encode()).hexdigest()[:16]
        played = lessons.to_training_game(record, self._features, game_id)
        self.board_size, self.games = size, self.games + 1
        return played


def run(settings: Settings) -> dict[str, Any]:
    folder = settings.required_path("output_dir")
    for name in settings.positional:
        if "://" in name:
            raise InputError(f"{name} is a URL; give a local or mounted path")
    paths = [Path(path) for path in record_files.find(settings.positional, _SGF_FILES)]
    files.require_writable_folder(folder)
    warmup.compile_kernels(console.note)
    importer, positions = _Importer(settings), 0
    with console.progress_bar(len(paths), iterable=paths, unit=" files") as bar:
        games = itertools.chain.from_iterable(map(importer.read, bar))
        while part := list(itertools.islice(games, settings.games_per_shard)):
            data = shards.dumps(part)
            # Named after its contents, so that the same import again adds nothing.
            name = f"sgf-{hashlib.sha256(data).hexdigest()[:16]}{schema.SUFFIX}"
            files.publish(folder / name, data)
            positions += sum(len(played.value) for played in part)
    if not importer.games:
        raise InputError(f"nothing was imported: {importer.held}")
    importer.warn()
    size = importer.board_size
    console.say(
        f"Wrote {positions:,} positions of {importer.games:,} games on {size}x{size} to {folder}, "
        f"and skipped {importer.skipped:,}."
    )
    return {"games": importer.games, "positions": positions, "skipped": importer.skipped}
