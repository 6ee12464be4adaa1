"""What search has said so far in each self-play game.

The work for each move is done in kernels, so that search threads seldom wait for the GIL.
"""

from typing import NamedTuple

import numpy as np

from minigo.game import BLACK, WHITE
from minigo.go import board as go
from minigo.jit import kernel
from minigo.search.tree import SearchResult

_DECIDED_VALUE = 0.95
_VALUE_DECAY = 0.85


class Notes(NamedTuple):
    """G games of up to T moves, with A actions. Each game's rows fill from the start."""

    lengths: np.ndarray  # [G] int64, the moves that are noted
    values: np.ndarray  # [G, T] float64, Black's, by move number
    searched: np.ndarray  # [G, T] bool, by move number
    num_records: np.ndarray  # [G] int64, the moves that had a full search
    move_numbers: np.ndarray  # [G, T] int64, of those
    policies: np.ndarray  # [G, T, A] float32, of those
    evaluations: np.ndarray  # [G] int64
    decided_plies: np.ndarray  # [G] int64, for how long the value has been near 1 or -1

    @classmethod
    def blank(cls, games: int, moves: int, actions: int) -> "Notes":
        return cls(
            lengths=np.zeros(games, np.int64),
            values=np.zeros((games, moves)),
            searched=np.zeros((games, moves), bool),
            num_records=np.zeros(games, np.int64),
            move_numbers=np.zeros((games, moves), np.int64),
            policies=np.zeros((games, moves, actions), np.float32),
            evaluations=np.zeros(games, np.int64),
            decided_plies=np.zeros(games, np.int64),
        )

    def movers_values(self, game: int) -> dict[int, float]:
        """The value of each searched move for the player who made it, by move number."""
        numbers = np.flatnonzero(self.searched[game, : self.lengths[game]])
        values = np.where(numbers % 2, WHITE, BLACK) * self.values[game, numbers]
        return dict(zip(numbers.tolist(), values.tolist(), strict=True))


@kernel
def start_game(notes: Notes, boards: np.ndarray, game: int, empty: np.ndarray, komi: float) -> None:
    """Clears a game's notes, and makes its board that of `empty`, [1] BOARD, with another komi."""
    notes.lengths[game] = notes.num_records[game] = 0
    notes.evaluations[game] = notes.decided_plies[game] = 0
    go.copy_board(empty[0], boards[game])
    boards[game].komi = komi


@kernel
def note_moves(notes: Notes, result: SearchResult, readouts: np.ndarray, full: np.ndarray) -> None:
    """Adds a move to each game whose `readouts`, [G], is not negative, and a record if `full`."""
    for game in range(len(readouts)):
        if readouts[game] < 0:
            continue
        number, value = notes.lengths[game], result.value[game]
        notes.lengths[game] += 1
        notes.values[game, number] = (WHITE if number % 2 else BLACK) * value
        notes.searched[game, number] = readouts[game] > 0
        notes.evaluations[game] += result.evaluations[game]
        is_decided = abs(value) > _DECIDED_VALUE
        notes.decided_plies[game] = notes.decided_plies[game] + 1 if is_decided else 0
        if full[game]:
            record = notes.num_records[game]
            notes.num_records[game] += 1
            notes.move_numbers[game, record] = number
            for action in range(result.policy.shape[1]):
                notes.policies[game, record, action] = result.policy[game, action]


@kernel
def blend_values(values: np.ndarray, outcome: float, weight: float, targets: np.ndarray) -> None:
    """Fills `targets`, [T] float32, as `minigo.selfplay.value_targets` describes."""
    later = outcome
    for move in range(len(values) - 1, -1, -1):
        later = (1 - _VALUE_DECAY) * values[move] + _VALUE_DECAY * later
        targets[move] = weight * outcome + (1 - weight) * later
