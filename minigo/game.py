"""A finished game, and the coordinate systems that name its moves.

On a 9x9 board:

    system        top left   top right   bottom left   pass
    action        0          8           72            81
    (row, col)    (0, 0)     (0, 8)      (8, 0)
    GTP           A9         J9          A1            pass
    SGF           aa         ia          ai            (empty)
"""

from __future__ import annotations

import dataclasses
import re
from typing import NamedTuple

import numpy as np

from minigo.errors import InputError

BLACK = 1
WHITE = -1
MIN_BOARD_SIZE = 5
MAX_BOARD_SIZE = 19
MAX_KOMI = 361

_GTP_COLUMNS = "ABCDEFGHJKLMNOPQRST"


@dataclasses.dataclass(frozen=True)
class Game:
    """A game from the empty board, Black first, colours alternating."""

    board_size: int
    komi: float
    moves: tuple[int, ...]  # actions
    score: float = 0.0  # Black's area - White's area - komi; unused after a resignation
    resigned: int = 0  # the colour that resigned, if any
    black: str = ""
    white: str = ""

    @property
    def winner(self) -> int:
        """BLACK, WHITE, or 0 for a draw."""
        return -self.resigned or int(np.sign(self.score))

    @property
    def result(self) -> str:
        """As SGF writes it: B+3.5, W+R or 0."""
        if self.winner == 0:
            return "0"
        margin = "R" if self.resigned else f"{abs(self.score):g}"
        return f"{'B' if self.winner == BLACK else 'W'}+{margin}"


class Bleakest(NamedTuple):
    """The lowest value that a game's winner had on its own turn."""

    value: float
    move_number: int


@dataclasses.dataclass(frozen=True)
class TrainingGame:
    """A game with the T positions that it teaches. Targets are from Black's side."""

    game: Game
    game_id: str
    input_features: str
    evaluations: int  # network evaluations spent on the whole game
    ownership: np.ndarray  # [N*N] int8, at the end of the game
    move_numbers: np.ndarray  # [T] int, moves played before each position
    planes: np.ndarray  # [T, N, N, P] uint8
    legal: np.ndarray  # [T, N*N + 1] uint8
    policy: np.ndarray  # [T, N*N + 1] float32
    value: np.ndarray  # [T] float32
    bleakest: Bleakest | None = None  # only if it was played out to test resignation
    colours: tuple[int, ...] | None = None  # of each move, if they need not alternate
    unknown: tuple[str, ...] = ()  # of the targets `value`, `score` and `ownership`
    estimates: tuple[float, ...] = ()  # the value before each move, as self-play saw it


def colour_of_move(move_number: int) -> int:
    """Who plays after `move_number` moves."""
    return WHITE if move_number % 2 else BLACK


def to_gtp(action: int, board_size: int) -> str:
    """Names an action as a GTP vertex."""
    if action == board_size**2:
        return "pass"
    row, col = divmod(action, board_size)
    return f"{_GTP_COLUMNS[col]}{board_size - row}"


def from_gtp(vertex: str, board_size: int) -> int:
    """Reads a GTP vertex, in either case, as an action."""
    if vertex.lower() == "pass":
        return board_size**2
    match = re.fullmatch(f"([{_GTP_COLUMNS[:board_size]}])([0-9]{{1,2}})", vertex.upper())
    if not match or not 1 <= int(match[2]) <= board_size:
        raise InputError(f"{vertex[:40]!r} is not a point on a {board_size}x{board_size} board")
    return (board_size - int(match[2])) * board_size + _GTP_COLUMNS.index(match[1])


def diagram(stones: np.ndarray) -> str:
    """[N, N] stones as text, with X for Black, O for White, and GTP's coordinates around them."""
    size = len(stones)
    letters = f"   {' '.join(_GTP_COLUMNS[:size])}"
    rows = (
        f"{size - row:2} {' '.join('.XO'[stone] for stone in line)} {size - row}"
        for row, line in enumerate(stones)
    )
    return "\n".join([letters, *rows, letters])
