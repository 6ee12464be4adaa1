"""What the referee asks of a player, and the two kinds that need no other program."""

from typing import Protocol

import numpy as np

from minigo.config import SearchConfig
from minigo.evaluator import Evaluator
from minigo.go.position import legal_moves
from minigo.search import batch
from minigo.search.leaves import restrict_moves

RESIGN = -1


class Mover(Protocol):
    """One side of several games that are played side by side."""

    def choose(self, boards: np.ndarray, turn: np.ndarray) -> np.ndarray:
        """Returns [G] with a legal action, or RESIGN, for each of `boards` where `turn` is set."""

    def close(self) -> None:
        """Ends any process behind the player."""


class SearchMover:
    """An evaluator that searches without noise, in up to `games` games at once."""

    def __init__(
        self,
        evaluator: Evaluator,
        config: SearchConfig,
        board_size: int,
        games: int,
        rng: np.random.Generator,
    ) -> None:
        self._evaluator = evaluator
        self._search = batch.Search(config, board_size, games, rng)
        self._config = config

    def choose(self, boards: np.ndarray, turn: np.ndarray) -> np.ndarray:
        readouts = np.where(turn, self._config.num_readouts, batch.SKIP)
        result = self._search.run(boards, self._evaluator, readouts)
        return np.where(result.value < self._config.resign_threshold, RESIGN, result.action)

    def close(self) -> None:
        pass


class RandomMover:
    """Plays any legal move that does not fill its own true eye, and passes if there is none."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def choose(self, boards: np.ndarray, turn: np.ndarray) -> np.ndarray:
        actions = boards["width"] ** 2
        for game in np.flatnonzero(turn):
            moves = legal_moves(boards[game])
            restrict_moves(boards[game], False, moves)
            if moves[:-1].any():
                actions[game] = self._rng.choice(np.flatnonzero(moves[:-1]))
        return actions

    def close(self) -> None:
        pass
