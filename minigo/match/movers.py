"""What the referee asks of a player, and the kinds that need no other program."""

import functools
from typing import Protocol

import numpy as np

from minigo import warmup
from minigo.config import GRAPH, SearchConfig
from minigo.evaluator import Evaluator
from minigo.go.position import legal_moves
from minigo.search import batch
from minigo.search.graph import store
from minigo.search.graph.formulas import Tuning
from minigo.search.graph.searcher import GraphSearcher
from minigo.search.leaves import restrict_moves

RESIGN = -1
_SEARCHES_IN_A_KEPT_GRAPH = 6  # What lies below the move that is played is kept.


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


class GraphMover:
    """An evaluator with the engine's search. Each game has a graph, and they take turns."""

    def __init__(
        self,
        evaluator: Evaluator,
        config: SearchConfig,
        board_size: int,
        games: int,
        rng: np.random.Generator,
        tuning: Tuning | None = None,
    ) -> None:
        memory = min(_graph_bytes(config, board_size), batch.MAX_TREE_BYTES)
        self._config = config
        self._searchers = [
            GraphSearcher(evaluator, config, board_size, memory, rng, tuning=tuning)
            for _ in range(games)
        ]

    def choose(self, boards: np.ndarray, turn: np.ndarray) -> np.ndarray:
        actions, wanted = np.full(len(boards), RESIGN), self._config.num_readouts
        for game in np.flatnonzero(turn):
            searcher = self._searchers[game]
            searcher.start_on(boards[game])
            while searcher.readouts < wanted:
                searcher.think(wanted - searcher.readouts)
            if searcher.root().value >= self._config.resign_threshold:
                actions[game] = searcher.action()
        return actions

    def close(self) -> None:
        pass


def _graph_bytes(config: SearchConfig, board_size: int) -> int:
    return _SEARCHES_IN_A_KEPT_GRAPH * (config.num_readouts + 1) * store.node_bytes(board_size)


@functools.cache
def _compile_graph_search() -> None:
    """A process that plays matches has made only self-play's kernels ready."""
    warmup.compile_kernels(parts=warmup.ENGINE)


def searching(
    evaluator: Evaluator,
    config: SearchConfig,
    board_size: int,
    games: int,
    rng: np.random.Generator,
) -> Mover:
    """An evaluator with the search that the config names, for up to `games` games at once."""
    if config.search != GRAPH:
        return SearchMover(evaluator, config, board_size, games, rng)
    _compile_graph_search()
    return GraphMover(evaluator, config, board_size, games, rng)


def max_games(config: SearchConfig, board_size: int) -> int:
    """How many games `searching` should be given at once."""
    if config.search == GRAPH:
        return max(1, batch.MAX_TREE_BYTES // _graph_bytes(config, board_size))
    return max(1, batch.max_games(config, board_size))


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
