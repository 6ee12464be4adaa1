"""Computes the input planes that `minigo.feature_sets` names."""

import numpy as np

from minigo import feature_sets
from minigo.game import BLACK
from minigo.go import board as go
from minigo.go import ladders
from minigo.go.board import Board
from minigo.jit import kernel

_TACTICAL = feature_sets.number("tactical")
_AGZ = feature_sets.number("agz")
_MLPERF = feature_sets.number("mlperf07")

_plane = feature_sets.PLANE_NAMES["tactical"].index
_ON_BOARD = _plane("on_board")
_OWN = _plane("own")  # This and the next are each followed by their three liberty planes.
_OPPOSING = _plane("opposing")
_ILLEGAL = _plane("empty_but_illegal")
_LAST_MOVE = _plane("last_move")
_BLACK_TO_PLAY = _plane("black_to_play")
_AFTER_PASS = _plane("last_move_was_pass")
_CAPTURES = _plane("captures")
_SELF_ATARI = _plane("self_atari")
_IN_LADDER = _plane("own_in_ladder")  # This and the next are each followed by the opponent's.
_LADDER_ATARI = _plane("own_ladder_atari")
_ESCAPE = _plane("own_escape")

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
    planes[:] = 0
    if feature_set == _TACTICAL:
        _encode_tactical(board, legal, where, planes)
        _encode_ladders(board, legal, where, planes)
    elif feature_set in (_AGZ, _MLPERF):
        _encode_history(feature_set == _AGZ, board, legal, where, planes)


@kernel
def _encode_history(
    is_agz: bool, board: Board, legal: np.ndarray, where: np.ndarray, planes: np.ndarray
) -> None:
    """`agz` or `mlperf07`, as Minigo's C++ engine computes them."""
    turn = _AGZ_TURN if is_agz else _MLPERF_TURN  # Two planes for each ply come before it.
    for action in range(board.width * board.width):
        cell = go.cell_at(action // board.width, action % board.width)
        point = planes[np.uintp(where[action])]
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


@kernel
def _encode_tactical(
    board: Board, legal: np.ndarray, where: np.ndarray, planes: np.ndarray
) -> None:
    for row in range(board.width):
        for col in range(board.width):
            action = row * board.width + col
            cell = go.cell_at(row, col)
            point = planes[np.uintp(where[action])]
            point[_ON_BOARD] = 1
            point[_BLACK_TO_PLAY] = board.to_play == BLACK
            point[_AFTER_PASS] = board.passes > 0
            if board.stones[cell] != go.EMPTY:
                side = _OWN if board.stones[cell] == board.to_play else _OPPOSING
                liberties = go.liberties_of(board, cell)
                point[side] = 1
                point[side + liberties * (liberties <= 3)] = 1
            elif not legal[action]:
                point[_ILLEGAL] = 1
            elif go.captures(board, cell):
                point[_CAPTURES] = 1
            elif go.empty_neighbours(board, cell) < 2:
                point[_SELF_ATARI] = go.is_self_atari(board, cell)
    for age in range(min(2, board.num_moves)):
        action = board.moves[board.num_moves - 1 - age]
        if action < board.width * board.width:
            planes[where[action], _LAST_MOVE + age] = 1


@kernel
def _encode_ladders(board: Board, legal: np.ndarray, where: np.ndarray, planes: np.ndarray) -> None:
    for row in range(board.width):
        for col in range(board.width):
            cell = go.cell_at(row, col)
            is_head = (board.stones[cell] != go.EMPTY) & (board.head[cell] == cell)
            if is_head & (board.liberties[cell] <= 2):
                _encode_prey(board, cell, legal, where, planes)


@kernel
def _encode_prey(
    board: Board, head: int, legal: np.ndarray, where: np.ndarray, planes: np.ndarray
) -> None:
    """A chain in atari moves first, and one with two liberties second."""
    is_own, in_atari = board.stones[head] == board.to_play, board.liberties[head] == 1
    colour = board.stones[head] if in_atari else -board.stones[head]
    wins = 0
    for index in range(ladders.winning_moves(board, head, colour)):
        action = go.action_at(board, board.winners[index])
        if colour != board.to_play or legal[action]:
            wins += 1
            if not in_atari:
                planes[where[action], _LADDER_ATARI + is_own] = 1
            elif is_own:
                planes[where[action], _ESCAPE] = 1
    if in_atari == (wins == 0):
        stone = head
        while True:
            planes[where[go.action_at(board, stone)], _IN_LADDER + (not is_own)] = 1
            stone = board.next_stone[stone]
            if stone == head:
                return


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
