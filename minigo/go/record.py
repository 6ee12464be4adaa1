"""A game as people keep it: stones may be set up, and either colour may move at any time."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from minigo.errors import InputError
from minigo.go.board import MAX_MOVES
from minigo.go.position import Position
from minigo.rule_sets import RuleSet


class Move(NamedTuple):
    """A stone or a pass in a record."""

    colour: int
    action: int
    may_repeat: bool = False  # an earlier position, as some rules allow


class Setup(NamedTuple):
    """Stones that are put on the board or taken off without being played."""

    points: Mapping[int, int]  # for each action BLACK, WHITE, or 0 to clear it
    to_play: int


class Result(NamedTuple):
    """How a recorded game ended."""

    winner: int  # 0 for a draw
    margin: float | None = None  # in points; None after a resignation, or if it is not told


@dataclasses.dataclass(frozen=True)
class Record:
    """A game as its steps from the empty board, with what is known about it."""

    board_size: int
    komi: float | None = None  # None if it is not told, which counts as 0
    steps: tuple[Move | Setup, ...] = ()
    handicap: int = 0
    result: Result | None = None
    players: tuple[str, str] = ("", "")  # Black and White
    comments: tuple[str, ...] = ()  # one for each move of a game that was read
    rules: RuleSet | None = None  # None if it names none
    notes: tuple[str, ...] = ()  # where its file was not taken at its word

    @property
    def moves(self) -> list[Move]:
        return [step for step in self.steps if isinstance(step, Move)]

    def before_move(self, number: int) -> "Record":
        """The game until just before a move, counted from 1."""
        indices = [at for at, step in enumerate(self.steps) if isinstance(step, Move)]
        if number > len(indices):
            return self
        steps = self.steps[: indices[number - 1]]
        if steps and isinstance(steps[-1], Setup) and not steps[-1].points:
            steps = steps[:-1]  # It only gave the turn, as the new last step does.
        return dataclasses.replace(self, steps=(*steps, Setup({}, self.moves[number - 1].colour)))

    def start(self) -> Position:
        position = Position(self.board_size, self.komi or 0.0, MAX_MOVES)
        position.rules = self.rules
        return position

    def replay(self, position: Position) -> Iterator[Move]:
        """Takes every step on a position from `start`, and yields each move just before it."""
        return replay(self.steps, position)

    def final_position(self) -> Position:
        position = self.start()
        for _ in self.replay(position):
            pass
        return position


def replay(steps: Iterable[Move | Setup], position: Position, played: int = 0) -> Iterator[Move]:
    """As `Record.replay`, on any position. Messages count on from the moves `played` before."""
    number = played
    for step in steps:
        if isinstance(step, Setup):
            position.set_up(step.points, step.to_play)
            continue
        number += 1
        position.give_turn(step.colour)
        yield step
        try:
            position.play(step.action, step.may_repeat)
        except InputError as error:
            raise InputError(f"move {number}: {error}") from None
