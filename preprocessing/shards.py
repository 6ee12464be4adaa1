"""Writes and reads shards: record files that hold whole games. No TensorFlow is involved."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
from typing import Any, Dict, Generator, Iterable, Iterator, List, NamedTuple

import numpy as np

from minigo.errors import DamagedFileError, InputError, NewerFormatError
from minigo.game import TrainingGame, colour_of_move
from preprocessing import limits, minigo_records, remote, schema, tfrecord
from preprocessing.remote import Location
from preprocessing.schema import Examples, Shape

_LISTS = {
    **dict.fromkeys([*schema.ARRAY_KEYS, *schema.TEXT_KEYS, schema.MOVES_KEY], "bytes_list"),
    **dict.fromkeys([*schema.FLOAT_KEYS, schema.BLEAKEST_KEY], "float_list"),
    **dict.fromkeys(schema.INT_KEYS, "int64_list"),
}

Columns = Dict[str, List[Any]]  # for each key, its value in each record


class GameSummary(NamedTuple):
    """What the loop counts of one game."""

    game_id: str
    length: int  # moves, recorded or not
    outcome: float  # Black's
    evaluations: int
    bleakest: float | None = None  # if it was played out to test resignation
    resigned: bool = False
    moves: bytes = b""  # its actions as little-endian int16, if the records tell


class Shard(NamedTuple):
    """A file's examples and games, in memory."""

    shape: Shape
    examples: Examples
    games: list[GameSummary]
    layout: str  # in the file; `examples` are always nhwc


class FileSummary(NamedTuple):
    """What a check has found in one file."""

    shape: Shape
    examples: int
    layout: str
    compression: str


def header(shape: Shape) -> dict[str, Any]:
    """The keys by which a record describes itself."""
    return {
        "format_version": schema.FORMAT_VERSION,
        "board_size": shape.board_size,
        "input_features": shape.input_features.encode(),
        "input_layout": schema.LAYOUT.encode(),
    }


def _example(values: dict[str, Any], base: bytes = b"") -> Any:
    example = tfrecord.Example.FromString(base)
    features = example.features.feature
    for key, value in values.items():
        getattr(features[key], _LISTS[key]).value.append(value)
    return example


def serialise(values: dict[str, Any], base: bytes = b"") -> bytes:
    """The example `base`, with more keys."""
    return _example(values, base).SerializeToString(deterministic=True)


def encode_game(played: TrainingGame) -> Iterator[bytes]:
    """Yields a serialised `tf.train.Example` for each recorded position."""
    game = played.game
    unknown = (*played.unknown, "score", "ownership") if game.resigned else played.unknown
    example = _example(
        {
            **header(Shape(game.board_size, played.input_features)),
            "game_id": played.game_id.encode(),
            "komi": game.komi,
            "outcome": game.winner,
            "score": game.score,
            "ownership": played.ownership.astype(np.int8).tobytes(),
            "game_length": len(game.moves),
            "game_evaluations": played.evaluations,
            schema.MOVES_KEY: np.array(game.moves, "<i2").tobytes(),
            schema.BLEAKEST_KEY: played.bleakest.value if played.bleakest else schema.NOT_MEASURED,
            **{key: float(key.partition("_")[0] not in unknown) for key in schema.WEIGHT_KEYS},
        }
    )
    numbers = played.move_numbers.tolist()
    columns: dict[str, Iterable[Any]] = {
        "x": map(np.ndarray.tobytes, played.planes),
        "pi": map(np.ndarray.tobytes, played.policy.astype("<f4")),
        "legal": map(np.ndarray.tobytes, played.legal),
        "value_target": played.value.tolist(),
        "move_number": numbers,
        "to_play": played.colours or map(colour_of_move, numbers),
    }
    # Changing one message in place is several times as fast as making one for each position.
    slots = [getattr(example.features.feature[key], _LISTS[key]).value for key in columns]
    for values in zip(*columns.values()):
        for slot, value in zip(slots, values):
            slot[:] = (value,)
        yield example.SerializeToString(deterministic=True)


def dumps(games: Iterable[TrainingGame]) -> bytes:
    """The contents of a shard."""
    return tfrecord.dumps(itertools.chain.from_iterable(map(encode_game, games)))


def write_games(games: Iterable[TrainingGame], path: str | os.PathLike[str]) -> None:
    """Publishes games as one shard, at a local path or a URL. Name it `*.tfrecord.zz`."""
    remote.publish(remote.locate(os.fspath(path)), dumps(games))


def _parse(records: list[bytes]) -> Columns:
    """All our keys, or only Minigo's if the records have none of the others."""
    features = tfrecord.parse_columns(records)
    versions = features["format_version"].int64_list.value if "format_version" in features else ()
    if max(versions, default=0) > schema.FORMAT_VERSION:
        raise NewerFormatError(f"its format version {max(versions)} needs a newer minigo")
    is_ours = any(key in _LISTS and key not in schema.MINIGO_KEYS for key in features)
    columns = {}
    for key in _LISTS if is_ours else schema.MINIGO_KEYS:
        columns[key] = getattr(features[key], _LISTS[key]).value[:] if key in features else []
        if len(columns[key]) < len(records) and key not in schema.REQUIRED_KEYS:
            del columns[key]
        elif len(columns[key]) < len(records):
            raise InputError(f"a record lacks the key {key!r}")
        elif len(columns[key]) > len(records):
            raise InputError(f"a record has several values for the key {key!r}")
    return columns


def values_of(record: bytes) -> dict[str, Any]:
    """Those of one serialised example, unchecked."""
    return {key: values[0] for key, values in _parse([record]).items()}


def _shape_of(columns: Columns) -> Shape:
    if "format_version" not in columns:
        return minigo_records.infer_shape(columns["x"][0], columns["pi"][0])
    if set(columns["input_layout"]) != {schema.LAYOUT.encode()}:
        raise InputError(f"its planes are not in the {schema.LAYOUT} layout")
    (size, name), *others = set(zip(columns["board_size"], columns["input_features"]))
    if others:
        raise InputError("it mixes board sizes or feature sets")
    limits.require_within("board_size", np.array(size))
    return Shape(size, name.decode(errors="replace"))


def _require_shape(columns: Columns, shape: Shape) -> None:
    if _shape_of(columns) != shape:
        raise InputError("it mixes board sizes or feature sets")
    for key, dimensions in shape.arrays().items():
        size = math.prod(dimensions) * np.dtype(schema.ARRAY_KEYS[key]).itemsize
        if key in columns and set(map(len, columns[key])) != {size}:
            raise InputError(f"the size of {key!r} does not fit {shape}")


def _layout_of(columns: Columns, shape: Shape) -> str:
    if "format_version" in columns:
        return schema.LAYOUT
    return minigo_records.infer_layout(columns["x"], shape)


def _summary(columns: Columns, row: int) -> GameSummary:
    name, length = columns["game_id"][row].decode(errors="replace"), columns["game_length"][row]
    bleakest = columns[schema.BLEAKEST_KEY][row]
    return GameSummary(
        game_id=name,
        length=length,
        outcome=columns["outcome"][row],
        evaluations=columns["game_evaluations"][row],
        bleakest=bleakest if abs(bleakest) <= 1 else None,
        # No move followed its last position.
        resigned=bool(name) and columns["move_number"][row] == length,
        moves=columns[schema.MOVES_KEY][row],
    )


def summaries(columns: Columns) -> list[GameSummary]:
    """One for each game that has a record in `columns`."""
    last_rows = {name: row for row, name in enumerate(columns["game_id"])}
    return [_summary(columns, row) for row in last_rows.values()]


def checked_examples(arrays: dict[str, np.ndarray], shape: Shape, is_minigos: bool) -> Examples:
    """From an array for each key that holds numbers. Raises if a value is impossible."""
    limits.require_possible(arrays, is_minigos)
    floats = {
        key: arrays[key].astype(np.float32, copy=False)
        for key in ("pi", "legal", "ownership", "to_play", *schema.FLOAT_KEYS)
    }
    black_to_play = arrays["x"][:, 0, 0, shape.turn_plane].astype(np.float32)
    return schema.to_examples({**floats, "x": arrays["x"], "black_to_play": black_to_play})


def _to_shard(columns: Columns, shape: Shape, layout: str) -> Shard:
    count, is_minigos = len(columns["x"]), "to_play" not in columns
    columns = {**{key: [value] * count for key, value in schema.defaults(shape).items()}, **columns}
    arrays = {key: np.array(columns[key], np.float32) for key in schema.FLOAT_KEYS}
    arrays.update({key: np.array(columns[key]) for key in ("to_play", *limits.COUNT_KEYS)})
    for key, dimensions in shape.arrays().items():
        flat = np.frombuffer(b"".join(columns[key]), schema.ARRAY_KEYS[key])
        if key == "x":
            arrays[key] = schema.to_planes(flat, shape, layout)
        else:
            arrays[key] = flat.reshape(-1, *dimensions).copy()
    return Shard(shape, checked_examples(arrays, shape, is_minigos), summaries(columns), layout)


def is_ours(record: bytes) -> bool:
    """As opposed to Minigo's. Keys stand in a record as plain text."""
    return b"format_version" in record


def kind_of(record: bytes) -> str:
    """A word that differs between records which cannot share a file. Damage is left to `decode`."""
    with contextlib.suppress(InputError):
        size = _shape_of(_parse([record])).board_size
        return f"{'ours' if is_ours(record) else 'minigo'}-{size}"
    return "unreadable"


def decode(records: list[bytes], shape: Shape | None = None, layout: str | None = None) -> Shard:
    """Reads serialised examples from anywhere. What is not given, they must show."""
    columns = _parse(records)
    shape = shape or _shape_of(columns)
    _require_shape(columns, shape)
    return _to_shard(columns, shape, layout or _layout_of(columns, shape))


@contextlib.contextmanager
def _naming(path: Location) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        kind = NewerFormatError if isinstance(error, NewerFormatError) else DamagedFileError
        raise kind(f"cannot read {path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _decoded(records: Iterator[bytes], at_once: int | None, layout: str | None) -> Iterator[Shard]:
    shape = None
    while piece := list(itertools.islice(records, at_once)):
        shard = decode(piece, shape, layout)
        shape, layout = shard.shape, shard.layout
        yield shard
    if shape is None:
        raise InputError("it holds no records")


def pieces(
    path: Location, records: int | None, layout: str | None = None
) -> Generator[Shard, None, None]:
    """Yields a file in pieces of `records` each, or in one piece.

    Unless a survey has found the `layout` already, the first piece decides it.
    """
    with _naming(path):
        yield from _decoded(tfrecord.read(path), records, layout)


def read(path: Location) -> Shard:
    """Loads a whole shard. Raises an InputError that names the file if anything is wrong."""
    (shard,) = pieces(path, None)
    return shard


def check(path: Location) -> FileSummary:
    """Checks a file as `read` does, but in bounded memory."""
    count = 0
    with _naming(path), tfrecord.opened(path) as (compression, records):
        for piece in _decoded(records, 1024, None):
            count += len(piece.examples.value)
    return FileSummary(piece.shape, count, piece.layout, compression)
