"""The eight symmetries of a square board, as permutations of its actions."""

from __future__ import annotations

import functools

import numpy as np

NUM_SYMMETRIES = 8


@functools.lru_cache(maxsize=None)
def permutations(board_size: int) -> np.ndarray:
    """Returns [8, N*N + 1] int32, so that `policy[table[s]]` is `policy` under symmetry s.

    Row 0 is the identity and pass stays in place. Drop the last column to transform points.
    """
    points = np.arange(board_size**2).reshape(board_size, board_size)
    grids = [np.rot90(grid, turns) for grid in (points, points.T) for turns in range(4)]
    table = np.array([[*grid.flat, board_size**2] for grid in grids], dtype=np.int32)
    table.flags.writeable = False
    return table
