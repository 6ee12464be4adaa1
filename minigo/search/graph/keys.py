"""Hashes that say when two positions share a node."""

import numpy as np

from minigo.go import board as go
from minigo.go.board import Board
from minigo.jit import inline_kernel, kernel, signed

_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2^64 divided by the golden ratio


@inline_kernel
def mixed(key: int, number: int) -> int:
    """A hash of both, which is not negative."""
    bits = np.multiply(np.uint64(key) ^ np.uint64(number & 0x7FFFFFFFFFFFFFFF), _ODD)
    bits = np.multiply(bits ^ bits >> np.uint64(31), _ODD)
    return signed(bits >> np.uint64(1))


@kernel
def position_key(board: Board, legal: np.ndarray, salt: int) -> int:
    """Covers the stones, whose turn it is, the komi, the passes and the moves that ko forbids.

    So each node has the right moves. Further down, superko may depend on a position that only one
    of the paths here went through; that is put right by the time that such a node is the root.
    """
    key = mixed(mixed(salt, board.hashes[board.num_moves]), board.num_moves)
    key = mixed(key, 8 * signed(1024 * board.komi) + 2 * min(board.passes, 3) + (board.to_play > 0))
    for row in range(board.width):
        for col in range(board.width):
            action = row * board.width + col
            if (legal[action] == 0) & (board.stones[go.cell_at(row, col)] == go.EMPTY):
                key = mixed(key, action)
    return key
