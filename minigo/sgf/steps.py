"""Reads the moves and the setup stones in SGF nodes."""

import itertools
from typing import NamedTuple

from minigo.errors import InputError
from minigo.game import BLACK, WHITE
from minigo.go import handicap
from minigo.go.board import MAX_MOVES
from minigo.go.record import Move, Setup
from minigo.sgf.syntax import Node

COLOURS = {"B": BLACK, "W": WHITE}
SETUP = {"AE": 0, "AB": BLACK, "AW": WHITE}
_TURNS = {**COLOURS, "1": BLACK, "2": WHITE}


class Turn(NamedTuple):
    """What the nodes so far mean for the next one."""

    to_play: int = BLACK
    has_begun: bool = False  # Black stones that are set up before all else are a handicap.


def of_node(node: Node, size: int, turn: Turn) -> tuple[list[Move | Setup], Turn]:
    """A node's setup and then its moves, and the turn after them."""
    points = {
        action: colour
        for name, colour in SETUP.items()
        for text in filter(None, dict.fromkeys(map(str.strip, node.get(name, ()))))
        for action in _rectangle(text, size)
    }
    moves = [
        Move(COLOURS[name], _action(text.strip(), size))
        for name in node
        if name in COLOURS
        for text in node[name]
    ]
    is_handicap = not turn.has_begun and set(points.values()) == {BLACK}
    told = _TURNS.get(node.get("PL", [""])[0].strip().upper())
    to_play = told or (WHITE if is_handicap else turn.to_play)
    setups = [Setup(points, to_play)] if points or (told and not moves) else []
    after = Turn(-moves[-1].colour if moves else to_play, turn.has_begun or bool(points or moves))
    return [*setups, *moves], after


def of_line(nodes: list[Node], size: int) -> list[Move | Setup]:
    """Those of nodes that follow each other from the root."""
    turn, steps = Turn(), []
    for node in nodes:
        found, turn = of_node(node, size, turn)
        steps += found
        if len(steps) > MAX_MOVES:
            raise InputError(f"it has more than {MAX_MOVES:,} moves")
    return steps


def implied_handicap(steps: list[Move | Setup], stones: int, size: int) -> list[Setup]:
    """The standard stones, if `HA` names some that are neither set up nor played."""
    first = next((step for step in steps if isinstance(step, Move) or step.points), None)
    if stones < 2 or isinstance(first, Setup) or (first and first.colour == BLACK):
        return []
    if stones > handicap.max_stones(size):
        raise InputError(f"it does not say where its {stones} handicap stones are")
    return [Setup(dict.fromkeys(handicap.fixed(size, stones), BLACK), WHITE)]


def _action(text: str, size: int) -> int:
    row, col = (size, 0) if text.lower() in ("", "tt", "pass") else _point(text, size)
    return row * size + col


def _point(text: str, size: int) -> tuple[int, int]:
    coordinates = [ord(letter) - ord("a") for letter in text[:3].lower()]
    if len(coordinates) != 2 or not all(0 <= each < size for each in coordinates):
        raise InputError(f"{text[:20]!r} is not a point on its {size}x{size} board")
    return coordinates[1], coordinates[0]


def _rectangle(text: str, size: int) -> list[int]:
    """One point, or all between two corners."""
    corner, _, other = text.partition(":")
    rows, cols = zip(_point(corner, size), _point(other or corner, size), strict=True)
    spans = (range(min(ends), max(ends) + 1) for ends in (rows, cols))
    return [row * size + col for row, col in itertools.product(*spans)]
