"""Computes the input planes that `minigo.feature_sets` names."""

import numpy as np

from minigo import feature_sets
from minigo.game import BLACK
from minigo.go import board as go
from minigo.go import point_sets, tactics
from minigo.go.board import Board
from minigo.go.point_sets import Layout, first_cell, without_first
from minigo.jit import inline_kernel, kernel, unsigned

_TACTICAL = feature_sets.number("tactical")
_AGZ = feature_sets.number("agz")
_MLPERF = feature_sets.number("mlperf07")

_TACTICAL_PLANES = feature_sets.PLANE_NAMES["tactical"]
_DEPTH = len(_TACTICAL_PLANES)
_LAST_MOVE = _TACTICAL_PLANES.index("last_move")
_FIRST_TACTIC = _TACTICAL_PLANES.index("captures")  # The planes of `tactics.Tactics` start here.
_MANY_LIBERTIES = 4


def _plain_planes() -> np.ndarray:
    """All planes that follow from what is on a point, and from whose turn it is.

    They are [Black to play, after a pass, opposing or empty or own, detail, P]. The detail of a
    stone is its liberties, and that of an empty point is whether it is legal.
    """
    table = np.zeros((2, 2, 3, _MANY_LIBERTIES + 1, _DEPTH), np.uint8)
    plane = _TACTICAL_PLANES.index
    table[..., plane("on_board")] = 1
    table[1, ..., plane("black_to_play")] = 1
    table[:, 1, ..., plane("last_move_was_pass")] = 1
    table[:, :, 1, 0, plane("empty_but_illegal")] = 1
    for content, side in ((0, "opposing"), (2, "own")):
        table[:, :, content, :, plane(side)] = 1
        for liberties in range(1, _MANY_LIBERTIES):
            table[:, :, content, liberties, plane(side) + liberties] = 1
    return table


_PLAIN_PLANES = _plain_planes()

_AGZ_TURN = feature_sets.turn_plane("agz")
_MLPERF_PLANES = feature_sets.PLANE_NAMES["mlperf07"]
_MLPERF_TURN = _MLPERF_PLANES.index("black_to_play")  # The liberty planes follow it.
_MLPERF_CAPTURES = _MLPERF_PLANES.index("captures")


@kernel
def encode(
    feature_set: int, board: Board, legal: np.ndarray, where: np.ndarray, planes: np.ndarray
) -> None:
    """Fills `planes`, [N*N, P] uint8, with the set that `feature_sets.number` calls `feature_set`.

    `legal` comes from `legal_moves`. Point p is written to row `where[p]`, so a row of the
    symmetry table turns the board at no cost.
    """
    if feature_set == _TACTICAL:
        _encode_points(board, legal, where, planes)
        if board.width <= point_sets.SMALL_SIZE:
            _encode_tactics(board, point_sets.SMALL, legal, where, planes)
        else:
            _encode_tactics(board, point_sets.LARGE, legal, where, planes)
    elif feature_set in (_AGZ, _MLPERF):
        planes[:] = 0
        _encode_history(feature_set == _AGZ, board, legal, where, planes)


@kernel
def _encode_history(
    is_agz: bool, board: Board, legal: np.ndarray, where: np.ndarray, planes: np.ndarray
) -> None:
    """`agz` or `mlperf07`, as Minigo's C++ engine computes them."""
    turn = _AGZ_TURN if is_agz else _MLPERF_TURN  # Two planes for each ply come before it.
    for action in range(board.width * board.width):
        cell = go.cell_at(action // board.width, action % board.width)
        point = planes[unsigned(where[action])]
        for plies in range(turn // 2):
            stone = go.stone_ago(board, cell, plies)
            point[2 * plies] = stone == board.to_play
            point[2 * plies + 1] = stone == -board.to_play
        point[turn] = board.to_play == BLACK
        if is_agz:
            continue
        if board.stones[cell] != go.EMPTY:
            point[turn + min(3, go.liberties_of(board, cell))] = 1
        elif legal[action]:
            point[_MLPERF_CAPTURES] = go.captures(board, cell)


@inline_kernel
def _encode_points(board: Board, legal: np.ndarray, where: np.ndarray, planes: np.ndarray) -> None:
    """Without a branch on what a point holds, since that cannot be predicted."""
    table = _PLAIN_PLANES[unsigned(board.to_play == BLACK), unsigned(board.passes > 0)]
    width, to_play = board.width, board.to_play
    for row in range(width):
        for col in range(width):
            action, cell = unsigned(row * width + col), unsigned(go.cell_at(row, col))
            stone, liberties = (
                board.stones[cell],
                min(_MANY_LIBERTIES, go.liberties_of(board, cell)),
            )
            detail = (stone & 1) * liberties + (legal[action] != 0)
            pattern = table[unsigned(stone * to_play + 1), unsigned(detail)]
            point = planes[unsigned(where[action])]
            for plane in range(_DEPTH):
                point[plane] = pattern[plane]
    for age in range(min(2, board.num_moves)):
        last = board.moves[board.num_moves - 1 - age]
        if last < width * width:
            planes[where[last], _LAST_MOVE + age] = 1


@inline_kernel
def _encode_tactics(
    board: Board, layout: Layout, legal: np.ndarray, where: np.ndarray, planes: np.ndarray
) -> None:
    for index, points in enumerate(tactics.find(board, layout, legal)):
        while points:
            action = unsigned(go.action_at(board, first_cell(layout, points)))
            planes[unsigned(where[action]), _FIRST_TACTIC + index] = 1
            points = without_first(points)


@kernel
def encode_game(
    feature_set: int,
    board: Board,
    moves: np.ndarray,
    identity: np.ndarray,
    legal: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Plays T legal `moves` on `board`, encoding the position before each.

    `legal` is [T, N*N + 1] and `planes` is [T, N*N, P].
    """
    for index in range(len(moves)):
        go.legal_moves(board, legal[index])
        encode(feature_set, board, legal[index], identity, planes[index])
        go.play(board, moves[index])
