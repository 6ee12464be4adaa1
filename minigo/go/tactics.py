"""Finds the points of a position's tactical planes: captures, self-atari and ladders."""

from typing import NamedTuple

import numpy as np

from minigo.go import board as go
from minigo.go import ladders, reading_board
from minigo.go.board import NEIGHBOURS, Board
from minigo.go.point_sets import Layout, PointSet, count, first_cell, load, only_if, without_first
from minigo.go.reading_board import ReadingBoard
from minigo.jit import inline_kernel, signed, unsigned


class Tactics(NamedTuple):
    """The points of the last seven `tactical` planes. "Own" is the player to move."""

    captures: PointSet
    self_ataris: PointSet
    own_caught: PointSet  # in a ladder
    opposing_caught: PointSet
    own_ataris: PointSet  # that win a ladder
    opposing_ataris: PointSet
    own_escapes: PointSet


@inline_kernel
def _moves(board: Board, reading: ReadingBoard, legal: np.ndarray) -> tuple[PointSet, PointSet]:
    """The legal moves, and those of them with fewer than two empty neighbours."""
    layout, unseen = reading.layout, reading.empty[0]
    allowed = cramped = load(layout.singles, 0)
    while unseen:
        cell, rest = first_cell(layout, unseen), without_first(unseen)
        move = only_if(legal[unsigned(go.action_at(board, cell))] != 0, unseen & ~rest)
        cramped |= only_if(count(load(layout.arounds, cell) & reading.empty[0]) < 2, move)
        allowed, unseen = allowed | move, rest
    return allowed, cramped


@inline_kernel
def _self_ataris(reading: ReadingBoard, colour: int, moves: PointSet) -> PointSet:
    """Those of some legal moves without a capture that leave their chain one liberty."""
    layout, found = reading.layout, only_if(False, moves)
    while moves:
        cell, moves = first_cell(layout, moves), without_first(moves)
        single, halo = load(layout.singles, cell), load(layout.arounds, cell)
        for step in NEIGHBOURS:
            chain = reading.chain_of[cell + step]
            halo |= only_if(reading.colour[chain] == colour, reading.halo[chain])
        found |= only_if(count(halo & reading.empty[0] & ~single) < 2, single)
    return found


@inline_kernel
def find(board: Board, layout: Layout, legal: np.ndarray) -> Tactics:
    """In a ladder, a chain in atari moves first, and one with two liberties second.

    `legal` comes from `legal_moves`, and the layout must fit the board.
    """
    reading, search = reading_board.new(layout), ladders.new_search()
    own, opposing, heads = reading_board.set_up(reading, board)
    allowed, cramped = _moves(board, reading, legal)
    captures = own_caught = opposing_caught = only_if(False, own)
    own_ataris = opposing_ataris = escapes = captures
    while heads:
        head, heads = first_cell(layout, heads), without_first(heads)
        is_own, in_atari = board.stones[head] == board.to_play, board.liberties[head] == 1
        colour = signed(board.stones[head] if in_atari else -board.stones[head])
        winners = ladders.winning_moves(reading, search, head, colour, opposing if is_own else own)
        winners &= ~only_if(colour == board.to_play, ~allowed)
        is_caught = in_atari != bool(winners)
        captures |= only_if(in_atari & (not is_own), reading.halo[head] & allowed)
        own_caught |= only_if(is_caught & is_own, reading.stones[head])
        opposing_caught |= only_if(is_caught & (not is_own), reading.stones[head])
        own_ataris |= only_if((not in_atari) & (not is_own), winners)
        opposing_ataris |= only_if((not in_atari) & is_own, winners)
        escapes |= only_if(in_atari & is_own, winners)
    return Tactics(
        captures=captures,
        self_ataris=_self_ataris(reading, board.to_play, cramped & ~captures),
        own_caught=own_caught,
        opposing_caught=opposing_caught,
        own_ataris=own_ataris,
        opposing_ataris=opposing_ataris,
        own_escapes=escapes,
    )
