"""The record and the position of the game that a `Session` is playing."""

import dataclasses
from collections.abc import Sequence

from minigo import rule_sets
from minigo.errors import InputError
from minigo.game import BLACK, WHITE
from minigo.go.position import Position
from minigo.go.record import Move, Record, Setup
from minigo.rule_sets import RuleSet


class CurrentGame:
    """A game that can be set up, played and taken back. A change that fails leaves it alone."""

    record: Record

    def __init__(self, board_size: int, komi: float, rules: RuleSet | None = None) -> None:
        self._go_to(Record(board_size, komi, rules=rules))

    def load(self, record: Record) -> None:
        """The present rules and komi stay if it names none. Its moves must keep to the rules."""
        komi = self.record.komi if record.komi is None else record.komi
        rules = record.rules or self.record.rules
        self.replace(dataclasses.replace(record, komi=komi, rules=rules))

    def replace(self, record: Record) -> None:
        """As `load`, but nothing stays."""
        self._position, self.record = record.final_position(), record

    def position(self, colour: int | None = None) -> Position:
        """A copy, with the turn given to `colour`, and White's due for a handicap in its komi."""
        position = self._position.copy()
        position.give_turn(colour or position.to_play)
        position.board.komi += self.rules.bonus(self.record.handicap)
        return position

    @property
    def rules(self) -> RuleSet:
        return self.record.rules or RuleSet()

    @rules.setter
    def rules(self, rules: RuleSet) -> None:
        self._go_to(dataclasses.replace(self.record, rules=rules))

    def set_rules(self, name: str) -> None:
        self.rules = rule_sets.named(name)

    def clear(self, board_size: int | None = None) -> None:
        self.load(Record(board_size or self.record.board_size, self.record.komi))

    def set_komi(self, komi: float) -> None:
        self._go_to(dataclasses.replace(self.record, komi=komi))

    def play(self, colour: int, action: int) -> None:
        position = self._position.copy()
        position.give_turn(colour)
        position.play(action)
        steps = (*self.record.steps, Move(colour, action))
        self._position, self.record = position, dataclasses.replace(self.record, steps=steps)

    def undo(self) -> None:
        moves = len(self.record.moves)
        if not moves:
            raise InputError("cannot undo")
        self._go_to(self.record.before_move(moves))

    def require_empty(self) -> None:
        if self._position.stones.any():
            raise InputError("board not empty")

    def place_handicap(self, actions: Sequence[int]) -> None:
        self.require_empty()
        area = self.record.board_size**2
        if not 2 <= len(set(actions)) == len(actions) < area or area in actions:
            raise InputError("bad vertex list")
        steps = (Setup(dict.fromkeys(actions, BLACK), WHITE),)
        self.load(dataclasses.replace(self.record, steps=steps, handicap=len(actions)))

    def _go_to(self, record: Record) -> None:
        """Its moves were legal when they were played, so they stand under any rules."""
        steps = (x._replace(may_repeat=True) if isinstance(x, Move) else x for x in record.steps)
        lenient = dataclasses.replace(record, steps=tuple(steps), rules=RuleSet(suicide=True))
        self._position, self.record = lenient.final_position(), record
        self._position.rules = record.rules
