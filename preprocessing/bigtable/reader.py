"""Follows tables of games, and hands out each whole game once."""

from __future__ import annotations

import contextlib
import itertools
import math
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

from minigo.errors import InputError, NewerFormatError
from preprocessing import quick_read, schema, shards
from preprocessing.bigtable.follower import POLL_SECONDS, Follower, Records
from preprocessing.bigtable.game_queue import END, Entry, GameQueue
from preprocessing.schema import Shape
from preprocessing.shards import Shard


class Games(NamedTuple):
    """What `TableReader` hands out in place of a shard."""

    queue: GameQueue
    entries: list[Entry]

    def __str__(self) -> str:
        first, last = self.entries[0].number, self.entries[-1].number
        return f"games {first} to {last} of table {self.queue.table.name}"


class TableReader:
    """A `preprocessing.queues.Reader`, for one thread.

    Without a cursor it starts `window_size` games back.
    """

    poll_seconds = POLL_SECONDS

    def __init__(
        self,
        queues: Sequence[GameQueue],
        cursor: Mapping[str, int] | None,
        games_per_shard: int,
        window_size: int,
        warn: Callable[[str], None],
    ) -> None:
        self.cursor = dict(cursor or {})
        self._followers = [
            Follower(queue, self.cursor, size=games_per_shard, window_size=window_size, warn=warn)
            for queue in queues
        ]
        self._size = games_per_shard
        self._warn = warn
        # Callers keep handles for long, so only the last one's records are held, and here.
        self._fetched: tuple[Games | None, Records] = None, {}

    def take(self) -> Games | None:
        self._followers.append(self._followers.pop(0))  # The tables take turns.
        for follower in sorted(self._followers, key=lambda each: each.is_idle):
            if records := follower.take():
                return self._handle(follower.queue, records)
        return None

    def skip_all(self) -> None:
        for follower in self._followers:
            follower.skip_all()

    def taken(self) -> Iterator[Games]:
        queues = [follower.queue for follower in self._followers]
        for turn in itertools.zip_longest(*(follower.taken() for follower in self._followers)):
            yield from (self._handle(queue, part) for queue, part in zip(queues, turn) if part)

    def read(self, games: Games) -> Shard:
        """A damaged game is named and left out."""
        shard, *others = self.read_each_shape(games)
        if others:
            raise InputError(f"{games} differ in board or planes")
        return shard

    def read_each_shape(self, games: Games) -> list[Shard]:
        last, records = self._fetched
        if last is not games:
            records = games.queue.games(games.entries)
        shard = _all_at_once(records)
        return [shard] if shard else self._game_by_game(games, records)

    def backlog(self) -> int:
        return math.ceil(sum(follower.backlog() for follower in self._followers) / self._size)

    def _handle(self, queue: GameQueue, records: Records) -> Games:
        games = Games(queue, list(records))
        self._fetched = games, records
        return games

    def _game_by_game(self, games: Games, fetched: Records) -> list[Shard]:
        by_shape: dict[Shape, list[Shard]] = {}
        for entry, records in fetched.items():
            if len(records) < entry.records:  # It was whole once, so it has been trimmed since.
                continue
            try:
                part = _to_shard(entry, records)
                by_shape.setdefault(part.shape, []).append(part)
            except InputError as error:
                message = f"cannot read game {entry.number} of {games.queue.table.name}: {error}"
                if isinstance(error, NewerFormatError):
                    raise NewerFormatError(message) from None
                self._warn(f"{message}; skipping it")
        if not by_shape:
            raise InputError(f"{games} are all damaged or deleted")
        return list(map(_joined, by_shape.values()))


def _joined(games: list[Shard]) -> Shard:
    examples = schema.join(game.examples for game in games)
    return games[0]._replace(examples=examples, games=[game.games[0] for game in games])


def newest_shape(queue: GameQueue) -> Shape | None:
    """That of one of the last games, or None if there is none that can be read."""
    for entry, records in queue.games(queue.entries([(queue.window_start(64), END)], 2)).items():
        with contextlib.suppress(InputError):
            return _to_shard(entry, records).shape
    return None


def _all_at_once(games: Records) -> Shard | None:
    """The fast way. It needs sound games whose records tell them apart, as Minigo's do not."""
    for entry, records in games.items():
        if not (0 < len(records) == entry.records and shards.is_ours(records[0])):
            return None
    with contextlib.suppress(InputError):
        shard = quick_read.decode(list(itertools.chain.from_iterable(games.values())))
        if [game.game_id for game in shard.games] == [entry.game_id for entry in games]:
            return shard
    return None


def _to_shard(entry: Entry, records: list[bytes]) -> Shard:
    """One game, which must have all its records."""
    if len(records) != entry.records or not records:
        raise InputError(f"it has {len(records)} of its {entry.records} records")
    shard = shards.decode(records)
    (game, *_) = shard.games
    # Minigo's records know neither their game nor its length.
    game = game._replace(
        game_id=game.game_id or str(entry.number), length=game.length or len(records)
    )
    return shard._replace(games=[game])
