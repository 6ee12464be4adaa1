"""Who ends up with each point if a game goes on at random. It tells dead stones from live ones."""

import numpy as np

from minigo.go import board as go
from minigo.go import scoring
from minigo.go.board import Board
from minigo.jit import allocating_kernel, kernel

# Killing a big eye takes small sacrifices, but a larger self-atari would spoil a seki.
_LARGEST_SACRIFICE = 3


@kernel
def _stones_joined(board: Board, cell: int) -> int:
    """Those of the chain that a move would make. A chain that it touches twice counts twice."""
    count = 1
    for step in go.NEIGHBOURS:
        if board.stones[cell + step] == board.to_play:
            stone, count = board.next_stone[cell + step], count + 1
            while stone != cell + step:
                stone, count = board.next_stone[stone], count + 1
    return count


@kernel
def _is_sensible(board: Board, cell: int) -> bool:
    if not go.is_legal_cell(board, cell) or go.is_own_eye(board, cell):
        return False
    if go.captures(board, cell) or not go.is_self_atari(board, cell):
        return True
    return _stones_joined(board, cell) <= _LARGEST_SACRIFICE


@allocating_kernel
def sensible_moves(board: Board) -> np.ndarray:
    """[N*N + 1] bool: a pass, and the legal moves that fill no eye and give no big chain away."""
    moves = np.ones(board.width * board.width + 1, np.bool_)
    for point in range(len(moves) - 1):
        moves[point] = _is_sensible(board, go.cell_at(point // board.width, point % board.width))
    return moves


@allocating_kernel
def add_playout(start: Board, board: Board, chances: np.ndarray, owners: np.ndarray) -> None:
    """Plays `start` out on `board`, and adds the final ownership to `owners`, [N*N] float64.

    `chances` are uniform in [0, 1), one for each move at most.
    """
    go.copy_board(start, board)
    area = board.width * board.width
    points = np.arange(area)
    for chance in chances:
        if go.has_ended(board):
            break
        action, left = area, area
        while left and action == area:  # Draws without replacement, from the bits of one chance.
            index = int(chance * left)
            chance = (chance * left - index + 0.381966) % 1.0
            point = points[index]
            if _is_sensible(board, go.cell_at(point // board.width, point % board.width)):
                action = point
            left -= 1
            points[index], points[left] = points[left], point
        go.play(board, action)
    for point, owner in enumerate(scoring.ownership(board)):
        owners[point] += owner


def mean_ownership(start: Board, playouts: int, rng: np.random.Generator) -> np.ndarray:
    """[N*N], from -1 for White to 1 for Black. The colours take turns to begin."""
    start, board = np.array([start, start], go.BOARD)
    start.passes, start.max_moves = 0, go.MAX_MOVES
    owners = np.zeros(start.width**2)
    for _ in range(playouts):
        start.to_play = -start.to_play
        add_playout(start, board, rng.random(3 * len(owners)), owners)
    return owners / playouts
