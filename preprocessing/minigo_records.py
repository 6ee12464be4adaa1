"""Infers what Minigo's records leave unsaid: the board size, feature set and layout."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np

from minigo import feature_sets
from minigo.errors import InputError
from minigo.game import MAX_BOARD_SIZE, MIN_BOARD_SIZE
from preprocessing import schema
from preprocessing.schema import Shape


def infer_shape(x: bytes, pi: bytes) -> Shape:
    """The policy's length gives the board. The set is the first that has so many planes."""
    points = len(pi) // 4 - 1
    size = math.isqrt(max(0, points))
    if size * size != points or not MIN_BOARD_SIZE <= size <= MAX_BOARD_SIZE:
        raise InputError(
            f"its {len(pi)} bytes of 'pi' fit no board from {MIN_BOARD_SIZE} to {MAX_BOARD_SIZE}"
        )
    for name in feature_sets.PLANE_NAMES:
        if len(x) == points * feature_sets.num_planes(name):
            return Shape(size, name)
    raise InputError(f"its {len(x) / points:g} planes on {size}x{size} are no known feature set")


def infer_layout(rows: Sequence[bytes], shape: Shape) -> str:
    """Read in the right layout, the plane for Black's turn is the same on every point.

    So few stones may lie where the wrong layout has that plane that it passes too. Then the
    right one shows by having Black to play at all. If nothing tells, it is the usual `nhwc`.
    """
    flat = np.frombuffer(b"".join(rows), np.uint8)

    def evidence(layout: str) -> tuple[bool, bool]:
        turn = schema.to_planes(flat, shape, layout)[..., shape.turn_plane]
        uniform = bool((turn == turn[:, :1, :1]).all())
        return uniform, uniform and bool(turn.any())

    return max(schema.LAYOUTS, key=evidence)
