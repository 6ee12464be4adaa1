"""Encodes a worker's shards with little use of the GIL, which its search threads need.

Once it is decompressed, a shard has the same bytes as one from `preprocessing.shards`.
"""

from collections.abc import Iterable

import numpy as np
from zlib_ng import zlib_ng

from minigo import record_frames
from minigo.game import BLACK, WHITE, TrainingGame
from preprocessing import shards

_COMPRESSION_LEVEL = 4  # Level 3 is hardly quicker to write, and a quarter slower to unpack.


def dumps(games: Iterable[TrainingGame]) -> bytes:
    """As `shards.dumps`."""
    stream = zlib_ng.compressobj(_COMPRESSION_LEVEL)
    parts = [stream.compress(_frames(played).data) for played in games if len(played.move_numbers)]
    return b"".join([*parts, stream.flush()])


def _frames(played: TrainingGame) -> np.ndarray:
    colours = played.colours or np.where(played.move_numbers % 2, WHITE, BLACK)
    return record_frames.frames(
        first=next(shards.encode_game(played)),
        arrays={
            "x": played.planes,
            "pi": played.policy.astype("<f4", copy=False),
            "legal": played.legal,
            "value_target": played.value.astype("<f4", copy=False),
        },
        integers={"move_number": played.move_numbers, "to_play": np.asarray(colours)},
    )
