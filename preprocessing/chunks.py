"""Writes examples as a chunk: records in training order, for a trainer that reads only files."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Iterable, Iterator

import numpy as np

from minigo import files
from preprocessing import schema, shards, tfrecord
from preprocessing.schema import Examples, Shape

_EXAMPLES_PER_FILE = 8192


def write(batches: Iterable[Examples], shape: Shape, folder: Path) -> None:
    """Fills `folder` with files that read back, in the order of their names, as `batches`."""
    for number, part in enumerate(schema.rebatch(batches, _EXAMPLES_PER_FILE)):
        files.publish(folder / f"{number:06d}{schema.SUFFIX}", tfrecord.dumps(_encode(part, shape)))


def write_by_board(batches: Iterable[Examples], input_features: str, folder: Path) -> None:
    """As `write`, where batches may differ in board size. Each size keeps its own order."""
    by_size = itertools.groupby(batches, lambda batch: batch.planes.shape[1])
    for number, (size, alike) in enumerate(by_size):
        write(alike, Shape(size, input_features), folder / f"{number:06d}")


def _encode(examples: Examples, shape: Shape) -> Iterator[bytes]:
    """The reverse of `schema.to_examples`. Which game an example came from is lost."""
    no_game = {"game_id": b"", "game_length": 0, "game_evaluations": 0, "move_number": 0}
    common = shards.serialise({**shards.header(shape), **no_game})
    for row in map(Examples._make, zip(*examples)):
        sign = 1 if row.planes[0, 0, shape.turn_plane] else -1
        values = {
            "x": row.planes.tobytes(),
            "pi": row.policy.astype("<f4").tobytes(),
            "legal": row.legal.astype(np.uint8).tobytes(),
            "ownership": (sign * row.ownership).astype(np.int8).tobytes(),
            "to_play": sign,
            "komi": -sign * float(row.komi),
            "value_target": sign * float(row.value),
            "outcome": sign * float(np.sign(row.value)),
            "score": sign * float(row.score),
            **{key: float(getattr(row, key)) for key in schema.WEIGHT_KEYS},
        }
        yield shards.serialise(values, base=common)
