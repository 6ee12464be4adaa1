"""Searches the next move of many games in step, so that they share each network batch."""

import numpy as np

from minigo.config import GRAPH, SearchConfig
from minigo.errors import InputError
from minigo.evaluator import Evaluator
from minigo.search.gumbel_trees import GumbelTrees
from minigo.search.method import SearchMethod
from minigo.search.puct_trees import PuctTrees
from minigo.search.tree import SearchResult, node_bytes

SKIP = -1  # In place of a number of readouts: leave this game alone.
MAX_TREE_BYTES = 2 << 30
# One for each of `minigo.config.SEARCHES`, which flags read without loading any kernel.
METHODS: dict[str, type[SearchMethod]] = {"gumbel": GumbelTrees, "puct": PuctTrees}


def _method(config: SearchConfig) -> type[SearchMethod]:
    if config.search == GRAPH:
        raise InputError("the graph search is for matches and the engine; self-play cannot use it")
    if config.search not in METHODS:
        raise InputError(f"unknown search {config.search!r}; known: {', '.join(METHODS)}")
    return METHODS[config.search]


def max_games(config: SearchConfig, board_size: int) -> int:
    """How many games' trees fit in MAX_TREE_BYTES."""
    return MAX_TREE_BYTES // (_method(config).nodes_per_game(config) * node_bytes(board_size))


def require_room(config: SearchConfig, board_size: int, games: int) -> None:
    """Refuses more than `max_games`."""
    if games > max_games(config, board_size):
        raise InputError(
            f"{games} trees of {config.num_readouts} readouts need more than "
            f"{MAX_TREE_BYTES >> 30} GiB; lower --num_readouts or --parallel_games"
        )


class Search:
    """The trees and buffers for up to `games` games on one board size."""

    def __init__(
        self, config: SearchConfig, board_size: int, games: int, rng: np.random.Generator
    ) -> None:
        require_room(config, board_size, games)
        self._config = config
        self._size = board_size
        self._games = games
        self._evaluator: Evaluator | None = None
        self.method = _method(config)(config, board_size, games, rng)

    def run(
        self,
        boards: np.ndarray,
        evaluator: Evaluator,
        readouts: np.ndarray,
        explore: np.ndarray | bool = False,
    ) -> SearchResult:
        """Searches each of [G] `boards`, which it leaves unchanged.

        `readouts`, [G], gives each game SKIP, or from 0 (follow the network) to the configured
        number. Games where `explore`, [G], is set get Gumbel or Dirichlet noise at the root.
        """
        fits = len(readouts) == len(boards) <= self._games and (boards["width"] == self._size).all()
        if not fits or readouts.max() > self._config.num_readouts:
            raise ValueError("this Search was made for other boards or fewer readouts")
        if evaluator is not self._evaluator:  # What other weights have said no longer holds.
            self.method.forget(slice(None))
            self._evaluator = evaluator
        explore = np.broadcast_to(explore, len(boards))
        return self.method.search(boards, evaluator, readouts.astype(np.int64), explore)

    def forget(self, games: np.ndarray) -> None:
        """Makes the next search of these games, given by index, count no earlier visits."""
        self.method.forget_visits(games)
