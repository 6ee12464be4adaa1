"""Moves whole games between record files and a table."""

from __future__ import annotations

import itertools
import os
from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple

from minigo import files
from minigo.errors import InputError
from preprocessing import schema, shards, tfrecord
from preprocessing.bigtable import sampling
from preprocessing.bigtable.game_queue import MAX_RECORDS, GameQueue
from preprocessing.remote import Location

_GAMES_AT_ONCE = 16


class Moved(NamedTuple):
    """The counts of an export or an import."""

    games: int = 0
    positions: int = 0
    skipped: int = 0  # games

    def plus(self, games: list[list[bytes]], skipped: int = 0) -> Moved:
        positions = self.positions + sum(map(len, games))
        return Moved(self.games + len(games), positions, self.skipped + skipped)


def export_games(queue: GameQueue, games: int, folder: Path, warn: Callable[[str], None]) -> Moved:
    """Writes the last `games` games as shards. One of Minigo's has no id, so it gets a file."""
    moved = Moved()
    entries = itertools.chain.from_iterable(sampling.window(queue, games))
    while part := list(itertools.islice(entries, _GAMES_AT_ONCE)):
        contents: dict[int, list[bytes]] = {}  # by the number of a file's first game
        shared = None
        for entry, records in queue.games(part).items():
            if not records or len(records) != entry.records:
                if entry.number >= queue.state().trimmed_before:
                    warn(f"game {entry.number} of {queue.table.name} lacks records; skipping it")
                moved = moved.plus([], skipped=1)
                continue
            first = entry.number
            if shards.is_ours(records[0]):
                first = shared = first if shared is None else shared
            contents.setdefault(first, []).extend(records)
            moved = moved.plus([records])
        for first, records in contents.items():
            path = folder / f"{queue.table.name}-{first:010d}{schema.SUFFIX}"
            files.publish(path, tfrecord.dumps(records))
    return moved


def games_in(path: Location) -> Iterator[tuple[str, list[bytes]]]:
    """Each game's id and records. A file of Minigo's is one game, named after the file."""

    def game_id(record: bytes) -> str:
        if not shards.is_ours(record):
            return os.path.basename(path).partition(".tfrecord")[0]
        return tfrecord.parse_columns([record])["game_id"].bytes_list.value[0].decode("latin-1")

    for name, records in itertools.groupby(tfrecord.read(path), game_id):
        game = list(itertools.islice(records, MAX_RECORDS + 1))
        if not name or len(game) > MAX_RECORDS:
            raise InputError(f"{path} is a chunk, not whole games")
        yield name, game


def import_games(queue: GameQueue, paths: Iterable[Location], warn: Callable[[str], None]) -> Moved:
    """Adds the games of checked files. Those whose id is in the table are skipped."""
    known, moved = {entry.game_id for page in queue.pages(0) for entry in page}, Moved()
    for path in paths:
        games = games_in(path)
        try:
            while part := list(itertools.islice(games, _GAMES_AT_ONCE)):
                new = {name: records for name, records in part if name not in known}
                queue.put_records(list(new.items()))
                known.update(new)
                moved = moved.plus(list(new.values()), skipped=len(part) - len(new))
        except InputError as error:
            warn(f"{error}; skipping it")
    return moved
