"""An import reads its input twice: to count the games on each board, and to convert them.

Only a few pieces and shards are in memory at any time, however many games there are.
"""

import collections
import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from minigo import board_mix, warmup
from minigo.errors import InputError, MinigoError
from minigo.go.record import Record
from minigo.sgf import archives
from minigo.sgf.archives import Piece, UnreadFormatError
from preprocessing import schema
from rl_loop import console, processes
from rl_loop.importing import tasks
from rl_loop.importing.register import Register
from rl_loop.importing.remarks import Remarks
from rl_loop.importing.tasks import NewGame, ShardOrder

_BUNDLE_BYTES = 32 << 10  # of SGF in one task
_BUNDLE_PIECES = 256

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


@dataclasses.dataclass(frozen=True)
class ImportConfig:
    """What is imported, and where to."""

    names: Sequence[str]  # files, folders and globs
    folder: Path
    board_size: int | None  # None: the commonest
    input_features: str
    games_per_shard: int
    workers: int
    names_every_game: bool = False  # that is skipped or corrected, at once


@dataclasses.dataclass
class Tally:
    """What has become of the input's games."""

    board_size: int = 0
    games: int = 0  # that the folder now holds
    new_games: int = 0  # of those, which it did not hold before
    positions: int = 0
    skipped: Remarks = dataclasses.field(default_factory=Remarks)
    corrected: Remarks = dataclasses.field(default_factory=Remarks)


def import_games(config: ImportConfig) -> Tally:
    """Writes a shard whenever one is full. Run again, it goes on where it was stopped."""
    is_small = len(list(itertools.islice(_bundles(config.names), 2))) < 2
    warmup.compile_kernels(console.note)
    # Processes take a second or two to start.
    in_processes = config.workers > 1 and not is_small
    pool = processes.pool(config.workers) if in_processes else ThreadPoolExecutor(1)
    try:
        with contextlib.closing(Register()) as register:
            return _Import(config, pool, register).run()
    except BrokenExecutor:
        raise MinigoError("a process that imported games died; try fewer --workers") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _bundles(names: Sequence[str]) -> Iterator[list[Piece]]:
    """Enough pieces at a time to be worth sending to another process."""
    bundle: list[Piece] = []
    size = 0
    for piece in archives.pieces(names):
        bundle.append(piece)
        size += len(piece.contents) if isinstance(piece.contents, bytes) else 0
        if size >= _BUNDLE_BYTES or len(bundle) >= _BUNDLE_PIECES:
            yield bundle
            bundle, size = [], 0
    if bundle:
        yield bundle


class _Import:
    def __init__(self, config: ImportConfig, pool: Executor, register: Register) -> None:
        self._config = config
        self._pool = pool
        self._register = register
        self._tally = Tally()

    def run(self) -> Tally:
        self._register_stored_games()
        boards = self._count_boards()
        commonest = max(filter(None, boards), key=boards.__getitem__, default=0)
        tally = self._tally
        tally.board_size = self._config.board_size or commonest
        with console.progress_bar(boards.total(), iterable=self._games(), unit=" games") as games:
            for order, faults in self._mapped(tasks.write_shard, self._orders(games)):
                for game, fault in zip(order.games, faults, strict=True):
                    if fault:
                        self._remark(tally.skipped, "with an illegal move", game.place, fault)
                    else:
                        tally.new_games += 1
                        self._count(game.place, game.record)
        return tally

    def _mapped(
        self, work: Callable[[Task], Outcome], waiting: Iterable[Task]
    ) -> Iterator[tuple[Task, Outcome]]:
        return processes.in_order(
            lambda task: self._pool.submit(work, task), waiting, self._config.workers
        )

    def _register_stored_games(self) -> None:
        paths = list(self._config.folder.glob(f"{tasks.SHARD_PREFIX}*{schema.SUFFIX}"))
        read = self._mapped(tasks.keys_in_shard, paths)
        for _, keys in console.progress_bar(len(paths), iterable=read, unit=" earlier shards"):
            if isinstance(keys, InputError):
                console.warn(f"{keys}; its games count as not imported")
            else:
                self._register.add_stored(keys)

    def _count_boards(self) -> collections.Counter[int]:
        boards: collections.Counter[int] = collections.Counter()
        with console.progress_bar(None, desc="Counting", unit=" games") as bar:
            for _, sizes in self._mapped(tasks.count_boards, _bundles(self._config.names)):
                boards.update(sizes)
                bar.update(len(sizes))
        return boards

    def _games(self) -> Iterator[tuple[str, Record | InputError]]:
        """Each with its place in the input."""
        number = 0
        for bundle, found in self._mapped(tasks.read_pieces, _bundles(self._config.names)):
            for piece, games in zip(bundle, found, strict=True):
                number = 0 if piece.is_first else number
                for game in games:
                    number += 1
                    yield piece.place(number), game

    def _orders(self, games: Iterable[tuple[str, Record | InputError]]) -> Iterator[ShardOrder]:
        config, new_games = self._config, filter(None, itertools.starmap(self._if_new, games))
        while part := list(itertools.islice(new_games, config.games_per_shard)):
            yield ShardOrder(part, config.input_features, config.folder)

    def _if_new(self, place: str, game: Record | InputError) -> NewGame | None:
        """Any other game is counted here."""
        skipped = self._tally.skipped
        if isinstance(game, InputError):
            reason = "in another format" if isinstance(game, UnreadFormatError) else "unreadable"
            self._remark(skipped, reason, place, game)
        elif not game.moves:
            self._remark(skipped, "without moves", place, "it has no moves")
        elif (size := game.board_size) != self._tally.board_size:
            board = board_mix.name(size)
            cause = f"it is {board}, which needs an import with --board_size={size}"
            self._remark(skipped, f"on {board}", place, cause, is_routine=True)
        elif game_id := self._register.meet(tasks.key_of(game, self._config.input_features)):
            return NewGame(place, game, game_id)
        else:
            self._count(place, game)
        return None

    def _count(self, place: str, record: Record) -> None:
        self._tally.games += 1
        self._tally.positions += len(record.moves)
        for note in record.notes:
            self._remark(self._tally.corrected, "corrected", place, note, is_routine=True)

    def _remark(
        self, remarks: Remarks, reason: str, place: str, cause: object, is_routine: bool = False
    ) -> None:
        remarks.add(reason, f"{place}: {cause}", is_routine)
        if self._config.names_every_game:
            console.note(f"{place}: {cause}")
