"""Writes and reads shards: record files that hold whole games. No TensorFlow is involved."""

from __future__ import annotations

import contextlib
import itertools
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from minigo.errors import InputError
from minigo.game import TrainingGame, colour_of_move
from preprocessing import schema, tfrecord
from preprocessing.schema import Examples, Shape

_LISTS = {
    **dict.fromkeys([*schema.ARRAY_KEYS, *schema.TEXT_KEYS], "bytes_list"),
    **dict.fromkeys(schema.FLOAT_KEYS, "float_list"),
    **dict.fromkeys(schema.INT_KEYS, "int64_list"),
}


class GameSummary(NamedTuple):
    game_id: str
    length: int  # moves, recorded or not
    outcome: float  # Black's
    evaluations: int


class Shard(NamedTuple):
    shape: Shape
    examples: Examples
    games: list[GameSummary]


def _serialise(values: dict[str, Any], base: bytes = b"") -> bytes:
    """The example `base`, with more keys."""
    example = tfrecord.Example.FromString(base)
    features = example.features.feature
    for key, value in values.items():
        getattr(features[key], _LISTS[key]).value.append(value)
    return example.SerializeToString(deterministic=True)


def encode_game(played: TrainingGame) -> Iterator[bytes]:
    """Yields a serialised `tf.train.Example` for each recorded position."""
    game = played.game
    common = _serialise(
        {
            "format_version": schema.FORMAT_VERSION,
            "game_id": played.game_id.encode(),
            "board_size": game.board_size,
            "input_features": played.input_features.encode(),
            "input_layout": schema.LAYOUT.encode(),
            "komi": game.komi,
            "outcome": game.winner,
            "score": game.score,
            "ownership": played.ownership.astype(np.int8).tobytes(),
            "game_length": len(game.moves),
            "game_evaluations": played.evaluations,
            "policy_weight": 1.0,
            "value_weight": 1.0,
            "score_weight": float(not game.resigned),
            "ownership_weight": float(not game.resigned),
        }
    )
    for row, move_number in enumerate(played.move_numbers.tolist()):
        position = {
            "x": played.planes[row].tobytes(),
            "pi": played.policy[row].astype("<f4").tobytes(),
            "legal": played.legal[row].tobytes(),
            "value_target": float(played.value[row]),
            "move_number": move_number,
            "to_play": colour_of_move(move_number),
        }
        yield _serialise(position, base=common)


def dumps(games: Iterable[TrainingGame]) -> bytes:
    """The contents of a shard."""
    return tfrecord.dumps(itertools.chain.from_iterable(map(encode_game, games)))


def _parse(record: bytes) -> dict[str, Any]:
    try:
        features = tfrecord.Example.FromString(record).features.feature
    except DecodeError:
        raise InputError("a record is not a tf.train.Example") from None
    versions = features["format_version"].int64_list.value
    if versions and versions[0] > schema.FORMAT_VERSION:
        raise InputError(f"its format version {versions[0]} needs a newer minigo")
    values = {}
    for key, kind in _LISTS.items():
        try:
            (values[key],) = getattr(features[key], kind).value
        except ValueError:
            raise InputError(f"a record lacks the key {key!r}") from None
    return values


def _shape_of(row: dict[str, Any]) -> Shape:
    if row["input_layout"] != schema.LAYOUT.encode():
        raise InputError(f"its planes are not in the {schema.LAYOUT} layout")
    return Shape(row["board_size"], row["input_features"].decode(errors="replace"))


def _to_shard(rows: list[dict[str, Any]], shape: Shape) -> Shard:
    if any(_shape_of(row) != shape for row in rows):
        raise InputError("it mixes board sizes or feature sets")
    columns = {}
    for key, dimensions in shape.arrays().items():
        dtype = np.dtype(schema.ARRAY_KEYS[key])
        if {len(row[key]) for row in rows} != {np.prod(dimensions) * dtype.itemsize}:
            raise InputError(f"the size of {key!r} does not fit {shape}")
        array = np.frombuffer(b"".join(row[key] for row in rows), dtype).reshape(-1, *dimensions)
        columns[key] = array if key == "x" else array.astype(np.float32)
    for key in (*schema.FLOAT_KEYS, "to_play"):
        columns[key] = np.array([row[key] for row in rows], np.float32)
    for key in ("pi", *schema.FLOAT_KEYS):
        if not np.isfinite(columns[key]).all():
            raise InputError(f"{key!r} is not finite")
    games = [
        GameSummary(
            name.decode(errors="replace"),
            row["game_length"],
            row["outcome"],
            row["game_evaluations"],
        )
        for name, row in {row["game_id"]: row for row in rows}.items()
    ]
    return Shard(shape, schema.to_examples(columns), games)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _pieces(path: Path, records: int | None) -> Iterator[Shard]:
    """Yields a file in pieces of `records` each, or in one piece."""
    with _naming(path):
        rows = map(_parse, tfrecord.read(path))
        piece = list(itertools.islice(rows, records))
        if not piece:
            raise InputError("it holds no records")
        shape = _shape_of(piece[0])
        while piece:
            yield _to_shard(piece, shape)
            piece = list(itertools.islice(rows, records))


def read(path: Path) -> Shard:
    """Loads a whole shard. Raises an InputError that names the file if anything is wrong."""
    (shard,) = _pieces(path, None)
    return shard


def check(path: Path) -> tuple[Shape, int]:
    """Checks a file as `read` does, but in bounded memory. Returns its shape and record count."""
    count = 0
    for piece in _pieces(path, 1024):
        count += len(piece.examples.value)
    return piece.shape, count
