"""The work that an import hands to its processes."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from minigo import files
from minigo.errors import InputError
from minigo.game import TrainingGame
from minigo.go.record import Record
from minigo.sgf import lessons, reading
from minigo.sgf.archives import Piece
from preprocessing import schema, shards, tfrecord

SHARD_PREFIX = "sgf-"


class NewGame(NamedTuple):
    """A game that is not in the output folder yet."""

    place: str  # for messages
    record: Record
    game_id: str


class ShardOrder(NamedTuple):
    """The games of one shard, and how to write them."""

    games: list[NewGame]
    input_features: str
    folder: Path


def read_pieces(pieces: Sequence[Piece]) -> list[list[Record | InputError]]:
    """The games of each."""
    return [list(piece.games(reading.read)) for piece in pieces]


def count_boards(pieces: Sequence[Piece]) -> list[int]:
    """The board size of each game, or 0 if it is unreadable or has no moves."""
    games = itertools.chain.from_iterable(read_pieces(pieces))
    return [game.board_size if isinstance(game, Record) and game.moves else 0 for game in games]


def write_shard(order: ShardOrder) -> list[InputError | None]:
    """Replays the games, and writes those that are legal. Returns each one's fault, if any."""
    faults: list[InputError | None] = []

    def legal_games() -> Iterator[TrainingGame]:
        for game in order.games:
            try:
                yield lessons.to_training_game(game.record, order.input_features, game.game_id)
                faults.append(None)
            except InputError as error:
                faults.append(error)

    data = shards.dumps(legal_games())
    if None in faults:
        name = f"{SHARD_PREFIX}{hashlib.sha256(data).hexdigest()[:16]}{schema.SUFFIX}"
        files.publish(order.folder / name, data)
    return faults


def key_of(record: Record, input_features: str) -> str:
    """What makes two games the same. `keys_in_shard` finds it again in a game's records."""
    moves = np.array([move.action for move in record.moves], "<i2").tobytes()
    winner = record.result.winner if record.result else 0
    return _key(record.board_size, input_features.encode(), record.komi or 0, winner, moves)


def keys_in_shard(path: Path) -> list[str] | InputError:
    """Those of an earlier import's games. It wrote one record for each move."""
    keys, records = [], tfrecord.read(path)
    try:
        for first in records:
            found = shards.values_of(first)
            key = _key(
                board_size=found["board_size"],
                input_features=found["input_features"],
                komi=found["komi"],
                winner=found["outcome"],
                moves=found[schema.MOVES_KEY],
            )
            keys.append(key)
            for _ in itertools.islice(records, found["game_length"] - 1):
                pass
    except (KeyError, OSError, ValueError) as error:
        return InputError(f"cannot read {path}: {error}")
    return keys


def _key(board_size: int, input_features: bytes, komi: float, winner: float, moves: bytes) -> str:
    facts = np.array([board_size, komi, winner], "<f4").tobytes()  # as exact as a record keeps them
    return hashlib.sha256(facts + input_features + moves).hexdigest()[:16]
