"""Reads ladders: whether a chain can be captured by one atari after another.

The hunter plays on one of the prey's two liberties. The prey extends, or captures a neighbour that
is in atari. It is lost if it has one liberty on the hunter's turn, and safe once it has three.

A reading is cut off after so many moves, so the order of its choices is part of what the planes
mean. They are listed as a walk through the prey from its head meets them, and tried from the last.
"""

from typing import NamedTuple

import numpy as np

from minigo.go import reading_board
from minigo.go.board import LADDER_CHOICES, LADDER_DEPTH, NUM_CELLS
from minigo.go.point_sets import Layout, PointSet, count, first_cell, load, only_if, without_first
from minigo.go.reading_board import ReadingBoard, chain_at, liberties
from minigo.jit import inline_kernel, signed, view_kernel
from minigo.stack import Stack, on_stack

_WON = -1  # In place of a number of choices: the player to move needs none.
_MAX_MOVES_READ = 200  # After that the prey counts as safe.
_ALL_CHOICES = LADDER_DEPTH * LADDER_CHOICES


class LadderSearch(NamedTuple):
    """The moves that each ply has yet to try."""

    choices: Stack  # [plies, LADDER_CHOICES] cells
    left: Stack  # [plies]
    prey: Stack  # [plies], its chain
    queue: Stack  # for `_first_met`


@view_kernel
def new_search() -> LadderSearch:
    number = np.int16(0)
    return LadderSearch(
        choices=on_stack(number, _ALL_CHOICES),
        left=on_stack(number, LADDER_DEPTH),
        prey=on_stack(number, LADDER_DEPTH),
        queue=on_stack(number, NUM_CELLS),
    )


@inline_kernel
def _first_met(layout: Layout, queue: Stack, head: int, stones: PointSet, wanted: PointSet) -> int:
    """The first `wanted` cell that a breadth-first walk through a chain finds beside it."""
    stone, done, queued = head, 0, 0
    unseen = stones & ~load(layout.singles, head)
    while not load(layout.arounds, stone) & wanted:
        fresh = load(layout.arounds, stone) & unseen
        unseen &= ~fresh
        while fresh:
            queue[queued] = first_cell(layout, fresh)
            fresh, queued = without_first(fresh), queued + 1
        stone, done = signed(queue[done]), done + 1
    return first_cell(layout, load(layout.arounds, stone) & wanted)


@inline_kernel
def _list_ataris(
    reading: ReadingBoard, search: LadderSearch, ply: int, head: int, footholds: PointSet
) -> int:
    layout, prey, at = reading.layout, search.prey[ply], ply * LADDER_CHOICES
    both = liberties(reading, ply, prey)
    if count(both) != 2:
        return _WON if count(both) < 2 else 0
    first, second = first_cell(layout, both), first_cell(layout, without_first(both))
    by_first, by_second = load(layout.arounds, first), load(layout.arounds, second)
    # An atari is no use if the prey then runs to three new liberties, or if it is plainly suicide.
    beyond = reading.empty[ply] & ~both
    breath = (footholds | reading.endangered[ply]) & ~reading.stones[prey]
    first_may_work = (count(by_second & beyond) < 3) & bool(by_first & breath)
    second_may_work = (count(by_first & beyond) < 3) & bool(by_second & breath)
    met = first if first_may_work else second
    if first_may_work & second_may_work & (ply > 0):  # At ply 0 both are read anyway.
        met = _first_met(layout, search.queue, head, reading.stones[prey], both)
    search.choices[at], search.choices[at + 1] = met, first + second - met
    return signed(first_may_work) + signed(second_may_work)


@inline_kernel
def _list_escapes(reading: ReadingBoard, search: LadderSearch, ply: int, head: int) -> int:
    """The prey is in atari."""
    layout, prey, at = reading.layout, search.prey[ply], ply * LADDER_CHOICES
    listed, stones = liberties(reading, ply, prey), reading.stones[prey]
    search.choices[at], found = first_cell(layout, listed), 1
    hunters = reading.halo[prey] & reading.endangered[ply] & ~(stones | listed)
    while bool(hunters) and found < LADDER_CHOICES:
        met = first_cell(layout, hunters)
        if hunters & ~reading.stones[chain_at(reading, met)]:  # There are several chains.
            met = _first_met(layout, search.queue, head, stones, hunters)
        hunter = chain_at(reading, met)
        hunters &= ~reading.stones[hunter]
        its = liberties(reading, ply, hunter)
        if (count(its) == 1) & bool(its & ~listed):
            search.choices[at + found] = first_cell(layout, its)
            listed, found = listed | its, found + 1
    return found


@inline_kernel
def winning_moves(
    reading: ReadingBoard, search: LadderSearch, head: int, colour: int, hunters: PointSet
) -> PointSet:
    """The moves by which `colour` wins the ladder of the chain at `head`.

    That is either its own and in atari, or the opponent's with two liberties. `hunters` are
    all stones of the other colour than that chain's.
    """
    footholds = hunters | reading.empty[0]  # No other point can be the hunter's without a capture.
    hunter, singles = -reading.colour[head], reading.layout.singles
    winners, mover = load(singles, 0), colour
    ply = moves_read = signed(0)
    search.prey[0] = head
    while True:
        if mover != hunter:
            left = _list_escapes(reading, search, ply, head)
        elif ply >= LADDER_DEPTH - 2 or moves_read > _MAX_MOVES_READ:
            left = 0
        else:
            left = _list_ataris(reading, search, ply, head, footholds)
        while True:  # Goes back up until some ply has a legal move to try.
            if left > 0:
                left -= 1
                cell = signed(search.choices[ply * LADDER_CHOICES + left])
                if reading_board.try_move(reading, ply, cell, mover):
                    break
            elif ply == 0:
                return winners
            else:
                has_lost, ply, mover = left != _WON, ply - 1, -mover
                reading_board.take_back(reading, ply)
                left = signed(search.left[ply])
                if ply == 0:  # Each first move gets a reading of its own.
                    winners |= only_if(has_lost, load(singles, signed(search.choices[left])))
                    moves_read = 0
                elif has_lost:
                    left = _WON
        search.left[ply], search.prey[ply + 1] = left, reading.successor[search.prey[ply]]
        ply, moves_read, mover = ply + 1, moves_read + 1, -mover
