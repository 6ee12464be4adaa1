"""One game for Python callers: the kernels behind a checked interface."""

import contextlib
import copy
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np

from minigo import arguments, feature_sets, features, rule_sets, symmetries
from minigo.errors import InputError
from minigo.game import BLACK, WHITE, Game, to_gtp
from minigo.go import board as go
from minigo.go import regions, scoring
from minigo.rule_sets import RuleSet

_COLOURS = {BLACK: "Black", WHITE: "White"}
_CONTENTS = {**_COLOURS, 0: "empty"}  # of a point
_REPEATS = "it repeats an earlier position"
_SUICIDE = "it is suicide"


class IllegalMoveError(InputError):
    """The rules forbid a move. The position is unchanged."""


class Position:
    """A game in progress. Moves are actions: row * N + col, or N*N to pass."""

    def __init__(self, board_size: int, komi: float = 7.5, max_moves: int = 0) -> None:
        self.board = go.new_boards(1, board_size, komi, max_moves)[0]
        self.board_size = int(board_size)
        self._rules: RuleSet | None = None

    @classmethod
    def after(cls, game: Game) -> Self:
        position = cls(game.board_size, game.komi)
        for action in game.moves:
            position.play(action)
        return position

    @property
    def to_play(self) -> int:
        return int(self.board.to_play)

    @property
    def stones(self) -> np.ndarray:
        """[N, N] int8: BLACK, WHITE or 0."""
        grid = self.board.stones[:-1].reshape(-1, go.STRIDE)
        return grid[1 : self.board_size + 1, 1 : self.board_size + 1].copy()

    @property
    def rules(self) -> RuleSet | None:
        """Those that say which moves are legal from now on. None stands for self-play's."""
        return self._rules

    @rules.setter
    def rules(self, rules: RuleSet | None) -> None:
        self._rules, rules = rules, rules or RuleSet()
        self.board.ko_rule = rule_sets.KO_RULES.index(rules.ko)
        self.board.allows_suicide = rules.suicide

    def legal_moves(self) -> np.ndarray:
        """[N*N + 1] uint8."""
        return legal_moves(self.board)

    def copy(self) -> Self:
        duplicate = copy.copy(self)
        duplicate.board = np.array([self.board], go.BOARD)[0]
        return duplicate

    def neighbours(self, actions: Iterable[int]) -> set[int]:
        """The points next to any of these."""
        points = map(self._point, actions)
        return {other for point in points for other in regions.beside(point, self.board_size)}

    def chains(self) -> list[list[int]]:
        """The actions of each chain's stones."""
        chains: dict[int, list[int]] = {}
        for action in np.flatnonzero(self.stones).tolist():
            chains.setdefault(self.board.head[self._cell(action)], []).append(action)
        return list(chains.values())

    def give_turn(self, colour: int) -> None:
        """Lets a colour move next, whoever moved last."""
        colour = arguments.one_of(colour, "the colour to play", _COLOURS)
        if colour != self.to_play:
            self.board.to_play, self.board.passes = colour, 0

    def play(self, action: int, may_repeat: bool = False) -> None:
        """Plays the next move, or raises IllegalMoveError. `may_repeat` lifts all ko rules."""
        action = arguments.whole_number(action, "an action")
        if not 0 <= action <= self.board_size**2:
            raise IllegalMoveError(f"action {action} is off the board")
        if self.board.num_moves == go.MAX_MOVES:
            raise IllegalMoveError(f"a game can have at most {go.MAX_MOVES} moves")
        if action < self.board_size**2 and not go.is_legal_cell(self.board, self._cell(action)):
            objection = self._objection(action)
            if not (may_repeat and objection == _REPEATS):
                raise IllegalMoveError(f"{to_gtp(action, self.board_size)} is illegal: {objection}")
        go.play(self.board, action)

    def _objection(self, action: int) -> str:
        """Why a move is illegal."""
        stones = self.stones.ravel()
        if stones[action]:
            return "the point is taken"
        has_company = any(stones[point] == self.to_play for point in self.neighbours([action]))
        may_die = self.board.allows_suicide and has_company
        return _REPEATS if may_die or go.is_playable(self.board, self._cell(action)) else _SUICIDE

    def set_up(self, points: Mapping[int, int], to_play: int) -> None:
        """Puts a colour, or 0, on some points. If that changes any, the game starts anew there."""
        to_play = arguments.one_of(to_play, "the colour to play", _COLOURS)
        wanted = self.stones.ravel()
        for action, colour in points.items():
            wanted[self._point(action)] = arguments.one_of(colour, "a point's colour", _CONTENTS)
        if (wanted != self.stones.ravel()).any():
            self.board = self._board_with(wanted)
        self.give_turn(to_play)

    def _board_with(self, stones: np.ndarray) -> go.Board:
        fresh = Position(self.board_size, self.board.komi, self.board.max_moves)
        # If every chain has a liberty in the end, none is captured or suicidal on the way.
        with contextlib.suppress(IllegalMoveError):
            for action in np.flatnonzero(stones).tolist():
                fresh.give_turn(stones[action])
                fresh.play(action)
        if (fresh.stones.ravel() != stones).any():
            raise IllegalMoveError("stones are set up without a liberty")
        fresh.rules, board = self.rules, fresh.board
        board.black_lost, board.white_lost = self.board.black_lost, self.board.white_lost
        board.hashes[0], board.num_moves, board.past[:] = board.hashes[board.num_moves], 0, 0
        return board

    def _point(self, action: int) -> int:
        """A caller's action, which must be on the board and so not a pass."""
        if not 0 <= arguments.whole_number(action, "a point") < self.board_size**2:
            raise InputError(f"point {action} is off the board")
        return int(action)

    def _cell(self, action: int) -> int:
        row, col = divmod(int(action), self.board_size)
        return (row + 1) * go.STRIDE + col + 1

    def planes(self, input_features: str = feature_sets.DEFAULT) -> np.ndarray:
        """[N, N, P] uint8, the network's input."""
        size = self.board_size
        planes = np.empty((size * size, feature_sets.num_planes(input_features)), np.uint8)
        feature_set, identity = (
            feature_sets.number(input_features),
            symmetries.permutations(size)[0],
        )
        features.encode(feature_set, self.board, self.legal_moves(), identity, planes)
        return planes.reshape(size, size, -1)

    def pass_alive(self) -> np.ndarray:
        """[N, N] int8: the colour whose pass-alive area holds each point, or 0."""
        return scoring.pass_alive(self.board).reshape(self.board_size, self.board_size)

    def is_over(self) -> bool:
        return scoring.is_over(self.board)

    def score(self) -> float:
        """Black's lead by area, after komi, if the game ends now."""
        return scoring.score(self.board)


def legal_moves(board: go.Board) -> np.ndarray:
    legal = np.empty(board.width**2 + 1, np.uint8)
    go.legal_moves(board, legal)
    return legal


def finished_game(board: go.Board, black: str, white: str, resigned: int = 0) -> Game:
    """The record of the game on a board, scored as it stands."""
    moves = tuple(board.moves[: board.num_moves].tolist())
    score = float(scoring.score(board))
    return Game(int(board.width), float(board.komi), moves, score, resigned, black, white)


def warm_up() -> None:
    """Uses each kernel behind `Position` once."""
    position = Position(5)
    position.play(0)
    go.is_playable(position.board, go.STRIDE + 1)
    position.planes()
    position.pass_alive()
    position.is_over()
    position.score()
