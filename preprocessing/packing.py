"""The form in which the replay window holds positions. One 9x9 position takes about 500 bytes."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from preprocessing import schema
from preprocessing.schema import Examples, Shape
from preprocessing.shards import GameSummary, Shard

_SCALARS = ("komi", "value", "score", *schema.WEIGHT_KEYS)


class PackedShard(NamedTuple):
    """A shard that is ready for the window."""

    shape: Shape
    rows: np.ndarray  # [B], of `dtype(shape)`
    games: list[GameSummary]


@functools.lru_cache(maxsize=None)
def dtype(shape: Shape) -> np.dtype:
    """The fields of `Examples`, with planes and legal moves as bits."""
    points = shape.board_size**2
    return np.dtype(
        [
            ("planes", np.uint8, math.ceil(math.prod(shape.arrays()["x"]) / 8)),
            ("legal", np.uint8, math.ceil((points + 1) / 8)),
            ("policy", np.float16, points + 1),
            ("ownership", np.int8, points),
            *((name, np.float32) for name in _SCALARS),
        ]
    )


def pack(examples: Examples, shape: Shape) -> np.ndarray:
    rows = np.zeros(len(examples.value), dtype(shape))
    rows["planes"] = np.packbits(examples.planes.reshape(len(rows), -1), axis=1)
    rows["legal"] = np.packbits(examples.legal > 0, axis=1)
    for name in ("policy", "ownership", *_SCALARS):
        rows[name] = getattr(examples, name)
    return rows


def unpack(rows: np.ndarray, shape: Shape) -> Examples:
    dimensions = shape.arrays()["x"]
    planes = np.unpackbits(rows["planes"], axis=1, count=math.prod(dimensions))
    legal = np.unpackbits(rows["legal"], axis=1, count=rows["policy"].shape[1])
    return Examples(
        planes=planes.reshape(len(rows), *dimensions),
        legal=legal.astype(np.float32),
        **{key: rows[key].astype(np.float32) for key in ("policy", "ownership", *_SCALARS)},
    )


def of_shard(shard: Shard) -> PackedShard:
    return PackedShard(shard.shape, pack(shard.examples, shard.shape), shard.games)
