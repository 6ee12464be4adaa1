"""Area scoring. Stones inside the opponent's pass-alive territory are dead; all others live."""

import numpy as np

from minigo.game import BLACK, WHITE
from minigo.go.benson import flood, mark_pass_alive
from minigo.go.board import (
    EDGE,
    EMPTY,
    NEIGHBOURS,
    NUM_CELLS,
    STRIDE,
    Board,
    cell_at,
    has_ended,
    play,
)
from minigo.jit import allocating_kernel, kernel, signed, unsigned
from minigo.stack import on_stack


@allocating_kernel
def _pass_alive_cells(board: Board) -> np.ndarray:
    owner = np.zeros(NUM_CELLS, np.int64)
    for colour in (BLACK, WHITE):
        mark_pass_alive(board, colour, owner)
    return owner


@allocating_kernel
def _by_action(board: Board, cells: np.ndarray) -> np.ndarray:
    points = np.zeros(board.width * board.width, np.int8)
    for row in range(board.width):
        for col in range(board.width):
            points[row * board.width + col] = cells[cell_at(row, col)]
    return points


@allocating_kernel
def pass_alive(board: Board) -> np.ndarray:
    """Returns [N*N] int8: the colour whose pass-alive area holds each point, or 0."""
    return _by_action(board, _pass_alive_cells(board))


@kernel
def _sole_neighbour(board: Board, region: np.ndarray) -> int:
    """The colour that touches an empty region, or 0 if both or neither do."""
    black = False
    white = False
    for cell in region:
        for step in NEIGHBOURS:
            black |= board.stones[cell + step] == BLACK
            white |= board.stones[cell + step] == WHITE
    return (BLACK if black else 0) + (WHITE if white else 0)


@allocating_kernel
def _areas(board: Board, owner: np.ndarray) -> np.ndarray:
    """[N*N] int8. A cell that has no `owner` yet goes to its stone, or to those around it."""
    seen = np.zeros(NUM_CELLS, np.int64)
    for cell in range(NUM_CELLS):
        if owner[cell] == 0:
            owner[cell] = board.stones[cell]
        seen[cell] = owner[cell] != EMPTY
    cells = np.zeros(NUM_CELLS, np.int64)
    for cell in range(NUM_CELLS):
        if not seen[cell]:
            region = cells[: flood(board, cell, EDGE, seen, cells)]
            colour = _sole_neighbour(board, region)
            for point in region:
                owner[point] = colour
    return _by_action(board, owner)


@allocating_kernel
def ownership(board: Board) -> np.ndarray:
    """Returns [N*N] int8: the colour that each point counts for if the game ends now, or 0."""
    return _areas(board, _pass_alive_cells(board))


@allocating_kernel
def plain_ownership(board: Board) -> np.ndarray:
    """As `ownership`, but every stone lives. This is Tromp and Taylor's count."""
    return _areas(board, np.zeros(NUM_CELLS, np.int64))


@allocating_kernel
def score(board: Board) -> float:
    """Black's area minus White's area minus komi."""
    lead = -board.komi
    for owner in ownership(board):
        lead += owner
    return lead


@kernel
def _may_be_territory(board: Board, first: int, colour: int) -> bool:
    """Whether an empty cell's region has at most one point that touches no stone of `colour`."""
    cells, count, done, inner = on_stack(np.int16(0), NUM_CELLS), 1, 0, 0
    stamp = board.stamp = board.stamp + 1
    cells[0], board.marks[first] = first, stamp
    while done < count and inner < 2:
        touches = False
        for step in NEIGHBOURS:
            other = unsigned(signed(cells[done]) + step)
            content, cells[count] = board.stones[other], other
            touches |= content == colour
            count += (board.marks[other] != stamp) & (content != colour) & (content != EDGE)
            board.marks[other] = stamp
        done, inner = done + 1, inner + (not touches)
    return inner < 2


@kernel
def _has_open_point(board: Board) -> bool:
    """A quick sign that pass-alive areas do not cover the board."""
    for cell in range(STRIDE, (board.width + 1) * STRIDE):
        if board.stones[cell] != EMPTY:
            continue
        if not (_may_be_territory(board, cell, BLACK) or _may_be_territory(board, cell, WHITE)):
            return True
    return False


@allocating_kernel
def is_over(board: Board) -> bool:
    """Whether the game has ended, or pass-alive areas cover the board so that it may as well."""
    if has_ended(board):
        return True
    if _has_open_point(board):
        return False
    for owner in pass_alive(board):  # noqa: SIM110 (Numba has no generator expressions)
        if owner == 0:
            return False
    return True


@allocating_kernel
def advance(boards: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Plays each board's action unless it is negative, and returns [G]: whether that ended it."""
    over = np.zeros(len(boards), np.bool_)
    for game in range(len(boards)):
        if actions[game] >= 0:
            play(boards[game], actions[game])
            over[game] = is_over(boards[game])
    return over
