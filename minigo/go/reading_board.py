"""A board on which a few moves are tried and taken back quickly, for reading ladders.

A chain is a number with two sets: its stones, and its *halo* of all points next to one of them. Its
liberties are the empty part of the halo, so no move has to count any. The chains of the real board
are numbered by their heads. Each move makes a new chain, to which those that it joins then point;
those that it captures point to NO_CHAIN. Nothing else changes, so nothing else is taken back.

It knows simple ko from its own moves, but nothing of the game's history.
"""

from typing import NamedTuple

import numpy as np

from minigo.go import board as go
from minigo.go.board import EMPTY, LADDER_DEPTH, NEIGHBOURS, NUM_CELLS, STRIDE, Board
from minigo.go.point_sets import Layout, PointSet, is_sparse, load, only_if
from minigo.jit import inline_kernel, signed, unsigned, view_kernel
from minigo.stack import Stack, on_stack

NO_CHAIN = 0  # It has no stones and no halo.
_CHAINS = NUM_CELLS + LADDER_DEPTH
_PLIES = LADDER_DEPTH + 1
_UNDO = 6  # for each ply: its cell, that cell's chain before, and the four chains beside it
_UNDO_LENGTH = _UNDO * _PLIES


class ReadingBoard(NamedTuple):
    """The position before each ply of a reading. Ply 0 has that of the real board."""

    layout: Layout
    chain_of: Stack  # by cell; it may have been joined or captured since
    # By chain:
    successor: Stack  # itself, while it stands
    colour: Stack
    stones: Stack
    halo: Stack
    # By ply:
    empty: Stack
    endangered: Stack  # all stones in atari, and some that are not
    captured: Stack  # by the ply before
    undo: Stack


@view_kernel
def new(layout: Layout) -> ReadingBoard:
    points, number = load(layout.singles, 0), np.int16(0)
    return ReadingBoard(
        layout=layout,
        chain_of=on_stack(number, NUM_CELLS),
        successor=on_stack(number, _CHAINS),
        colour=on_stack(np.int8(0), _CHAINS),
        stones=on_stack(points, _CHAINS),
        halo=on_stack(points, _CHAINS),
        empty=on_stack(points, _PLIES),
        endangered=on_stack(points, _PLIES),
        captured=on_stack(points, _PLIES),
        undo=on_stack(number, _UNDO_LENGTH),
    )


class Census(NamedTuple):
    """Sets of the real board."""

    own: PointSet  # the stones of the player to move
    opposing: PointSet
    weak_heads: PointSet  # of the chains with one or two liberties


@inline_kernel
def _copy_chain(reading: ReadingBoard, board: Board, head: int) -> PointSet:
    """Returns its stones."""
    layout, stone = reading.layout, head
    stones = halo = load(layout.singles, 0)
    while True:
        stones |= load(layout.singles, stone)
        halo |= load(layout.arounds, stone)
        reading.chain_of[stone] = head
        stone = unsigned(board.next_stone[stone])
        if stone == head:
            break
    reading.successor[head], reading.colour[head] = head, board.stones[head]
    reading.stones[head], reading.halo[head] = stones, halo
    return stones


@inline_kernel
def set_up(reading: ReadingBoard, board: Board) -> Census:
    """Copies the real board."""
    layout, nothing = reading.layout, load(reading.layout.singles, 0)
    for cell in range((board.width + 2) * STRIDE):
        reading.chain_of[cell] = NO_CHAIN
    reading.successor[NO_CHAIN], reading.colour[NO_CHAIN] = NO_CHAIN, EMPTY
    reading.stones[NO_CHAIN] = reading.halo[NO_CHAIN] = reading.captured[0] = nothing
    heads, chains, points = on_stack(np.int16(0), NUM_CELLS), 0, nothing
    for row in range(board.width):
        for col in range(board.width):
            point = unsigned(go.cell_at(row, col))
            points |= load(layout.singles, point)
            heads[chains] = point
            chains += (board.head[point] == point) & (board.stones[point] != EMPTY)
    own = stones = endangered = weak_heads = nothing
    for index in range(chains):
        head = unsigned(heads[index])
        chain = _copy_chain(reading, board, head)
        stones |= chain
        own |= only_if(board.stones[head] == board.to_play, chain)
        endangered |= only_if(board.liberties[head] == 1, chain)
        weak_heads |= only_if(board.liberties[head] <= 2, load(layout.singles, head))
    reading.empty[0] = points & ~stones
    reading.endangered[0] = endangered
    return Census(own, stones & ~own, weak_heads)


@inline_kernel
def chain_at(reading: ReadingBoard, cell: int) -> int:
    """NO_CHAIN where there is no stone."""
    chain = reading.successor[reading.successor[reading.chain_of[cell]]]  # Mostly far enough.
    while reading.successor[chain] != chain:
        chain = reading.successor[chain]
    return signed(chain)


@inline_kernel
def liberties(reading: ReadingBoard, ply: int, chain: int) -> PointSet:
    return reading.halo[chain] & reading.empty[ply]


@inline_kernel
def take_back(reading: ReadingBoard, ply: int) -> None:
    undo, at = reading.undo, _UNDO * ply
    reading.chain_of[undo[at]] = undo[at + 1]
    for index in range(2, _UNDO):
        reading.successor[undo[at + index]] = undo[at + index]


@inline_kernel
def try_move(reading: ReadingBoard, ply: int, cell: int, colour: int) -> bool:
    """Plays on an empty cell, unless that is suicide or retakes a ko. Its chain is `made_at`."""
    single, made, at = load(reading.layout.singles, cell), made_at(ply), _UNDO * ply
    stones, halo = single, load(reading.layout.arounds, cell)
    empty, endangered = reading.empty[ply] & ~single, reading.endangered[ply]
    captured = only_if(False, single)
    for side in range(4):
        reading.undo[at + 2 + side] = chain_at(reading, cell + NEIGHBOURS[side])
    for side in range(4):  # Without branches, since none could be predicted.
        chain = reading.undo[at + 2 + side]
        is_own, left = reading.colour[chain] == colour, reading.halo[chain] & empty
        joined, opposing = is_own * chain, (not is_own) * chain  # or else NO_CHAIN
        stones |= reading.stones[joined]
        halo |= reading.halo[joined]
        survivor = bool(left) * opposing
        captured |= reading.stones[opposing - survivor]
        endangered |= reading.stones[is_sparse(left) * opposing]
        reading.successor[chain] = is_own * made + survivor
    reading.undo[at], reading.undo[at + 1] = cell, reading.chain_of[cell]
    reading.chain_of[cell] = reading.successor[made] = made
    reading.colour[made], reading.stones[made], reading.halo[made] = colour, stones, halo
    empty |= captured
    left = halo & empty
    reading.empty[ply + 1], reading.captured[ply + 1] = empty, captured
    reading.endangered[ply + 1] = endangered | only_if(is_sparse(left), stones)
    is_refused = not left
    if reading.captured[ply] == single:  # One stone took one. Is it taken back?
        is_refused |= captured == load(reading.layout.singles, signed(reading.undo[at - _UNDO]))
    if is_refused:
        take_back(reading, ply)
    return not is_refused


@inline_kernel
def made_at(ply: int) -> int:
    return NUM_CELLS + ply
