"""The record and the position of the game that a `Session` is playing."""

import dataclasses
from collections.abc import Sequence

from minigo.errors import InputError
from minigo.game import BLACK, WHITE
from minigo.go.position import Position
from minigo.go.record import Move, Record, Setup


class CurrentGame:
    """A game that can be set up, played and taken back. A change that fails leaves it alone."""

    def __init__(self, board_size: int, komi: float) -> None:
        self._rules = ""
        self.load(Record(board_size, komi))

    def load(self, record: Record) -> None:
        self._position, self.record = record.final_position(), record

    def position(self, colour: int | None = None) -> Position:
        """A copy, with the turn given to `colour`, and White's due for a handicap in its komi."""
        position, stones = self._position.copy(), self.record.handicap
        position.give_turn(colour or position.to_play)
        position.board.komi += {"chinese": stones, "aga": max(0, stones - 1)}.get(self._rules, 0)
        return position

    def set_rules(self, name: str) -> None:
        self._rules = name.lower()

    def clear(self, board_size: int | None = None) -> None:
        self.load(Record(board_size or self.record.board_size, self.record.komi))

    def set_komi(self, komi: float) -> None:
        self.load(dataclasses.replace(self.record, komi=komi))

    def play(self, colour: int, action: int) -> None:
        # A server's other rules allow some repeats, and refusing one would end the game.
        move = Move(colour, action, may_repeat=self._rules not in ("", "chinese"))
        position = self._position.copy()
        position.give_turn(colour)
        position.play(action, move.may_repeat)
        self._position = position
        self.record = dataclasses.replace(self.record, steps=(*self.record.steps, move))

    def undo(self) -> None:
        moves = len(self.record.moves)
        if not moves:
            raise InputError("cannot undo")
        self.load(self.record.before_move(moves))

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
