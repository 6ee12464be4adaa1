"""Pass-alive areas: what a player keeps even by passing for the rest of the game.

Benson, "Life in the game of Go" (1976). For one colour, a *region* is a connected set of points
without its stones. A region is *vital* to a chain if all its empty points are liberties of that
chain. Drop every chain with fewer than two vital regions, and every region that touches a dropped
chain, until nothing changes. The chains that remain cannot be captured.
"""

import numpy as np

from minigo.go.board import EDGE, EMPTY, NEIGHBOURS, NUM_CELLS, STRIDE, Board
from minigo.jit import allocating_kernel, kernel


@kernel
def flood(board: Board, first: int, wall: int, seen: np.ndarray, cells: np.ndarray) -> int:
    """Lists in `cells` the points that `first` reaches, and returns their number.

    Stones of the colour `wall` stop the search, and so do cells that are set in `seen`. Listed
    points are added to `seen`.
    """
    cells[0] = first
    seen[first] = True
    count = 1
    done = 0
    while done < count:
        for step in NEIGHBOURS:
            other = cells[done] + step
            if not seen[other] and board.stones[other] != wall and board.stones[other] != EDGE:
                seen[other] = True
                cells[count] = other
                count += 1
        done += 1
    return count


@kernel
def _count_vital(
    board: Board, colour: int, region: np.ndarray, touches: np.ndarray, vital: np.ndarray
) -> None:
    """Adds 1 to `vital[head]` for each chain that the region is vital to.

    `touches` is scratch, all zero before and after.
    """
    empties = 0
    for cell in region:
        if board.stones[cell] != EMPTY:
            continue
        for step in NEIGHBOURS:
            # Only a chain that touched every empty point so far can count this one, and only once.
            if board.stones[cell + step] == colour and touches[board.head[cell + step]] == empties:
                touches[board.head[cell + step]] += 1
        empties += 1
    for cell in region:
        for step in NEIGHBOURS:
            if board.stones[cell + step] == colour:
                head = board.head[cell + step]
                vital[head] += touches[head] == empties
                touches[head] = 0


@kernel
def _is_enclosed(board: Board, colour: int, region: np.ndarray, dropped: np.ndarray) -> bool:
    """Whether no chain around the region has been dropped."""
    for cell in region:
        for step in NEIGHBOURS:
            if board.stones[cell + step] == colour and dropped[board.head[cell + step]]:
                return False
    return True


@kernel
def _has_room_for_two_eyes(board: Board, colour: int, region: np.ndarray) -> bool:
    """An invader's eye cannot touch the chains around the region, since they never die."""
    inner = 0
    for cell in region:
        touching = False
        for step in NEIGHBOURS:
            touching |= board.stones[cell + step] == colour
        inner += not touching
    return inner >= 2


@allocating_kernel
def mark_pass_alive(board: Board, colour: int, owner: np.ndarray) -> None:
    """Sets `owner[cell] = colour` on the colour's pass-alive chains and territory."""
    last = (board.width + 1) * STRIDE
    seen = np.zeros(NUM_CELLS, np.int64)
    cells = np.zeros(NUM_CELLS, np.int64)  # Region r is cells[starts[r] : starts[r + 1]].
    starts = np.zeros(NUM_CELLS, np.int64)
    regions = 0
    for cell in range(last):
        if board.stones[cell] == EMPTY and not seen[cell]:
            size = flood(board, cell, colour, seen, cells[starts[regions] :])
            starts[regions + 1] = starts[regions] + size
            regions += 1

    dropped = np.zeros(NUM_CELLS, np.int64)
    touches = np.zeros(NUM_CELLS, np.int64)
    changed = True
    while changed:
        vital = np.zeros(NUM_CELLS, np.int64)
        for index in range(regions):
            region = cells[starts[index] : starts[index + 1]]
            if _is_enclosed(board, colour, region, dropped):
                _count_vital(board, colour, region, touches, vital)
        changed = False
        for cell in range(last):
            is_head = board.stones[cell] == colour and board.head[cell] == cell
            if is_head and not dropped[cell] and vital[cell] < 2:
                dropped[cell] = True
                changed = True

    for cell in range(last):
        if board.stones[cell] == colour and not dropped[board.head[cell]]:
            owner[cell] = colour
    for index in range(regions):
        region = cells[starts[index] : starts[index + 1]]
        enclosed = _is_enclosed(board, colour, region, dropped)
        if enclosed and not _has_room_for_two_eyes(board, colour, region):
            for cell in region:
                owner[cell] = colour
