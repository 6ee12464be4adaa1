"""What a way of searching provides. `minigo.search.batch.METHODS` names those that exist."""

from typing import ClassVar, Protocol

import numpy as np

from minigo.config import SearchConfig, SelfPlayConfig
from minigo.evaluator import Evaluator
from minigo.search.tree import SearchResult


class SearchMethod(Protocol):
    """The trees of G games on one board size, and how self-play varies the games."""

    # Whether self-play may finish a decided game mostly without search.
    skips_decided_games: ClassVar[bool]

    def __init__(
        self, config: SearchConfig, board_size: int, games: int, rng: np.random.Generator
    ) -> None: ...

    @staticmethod
    def nodes_per_game(config: SearchConfig) -> int:
        """How many tree nodes it allocates for each game."""

    def search(
        self, boards: np.ndarray, evaluator: Evaluator, readouts: np.ndarray, explore: np.ndarray
    ) -> SearchResult:
        """As `minigo.search.batch.Search.run`, which has checked the arguments."""

    def forget(self, games: np.ndarray | slice) -> None:
        """Drops all that it knows of these games, the network's answers included."""

    def forget_visits(self, games: np.ndarray) -> None:
        """Makes the next search of these games count no earlier visits."""

    def opening_moves(self, config: SelfPlayConfig) -> int:
        """For how many moves of each game self-play asks for `opening_odds`."""

    def opening_odds(
        self, config: SelfPlayConfig, result: SearchResult, game: int
    ) -> np.ndarray | None:
        """Odds by which self-play draws a game's move; None to play the move that search chose.

        It may change that game's policy target in `result` to match.
        """
