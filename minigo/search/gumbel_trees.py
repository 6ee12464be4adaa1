"""Gumbel search in many games, with one readout of each in every network batch."""

from typing import NamedTuple

import numpy as np

from minigo.config import SearchConfig
from minigo.evaluator import Evaluator
from minigo.go import board as go
from minigo.jit import inline_kernel, kernel
from minigo.search import gumbel
from minigo.search import leaves as leaf_kernels
from minigo.search.leaves import LeafBatch, Leaves
from minigo.search.tree import (
    NO_NODE,
    NODE,
    ROOT,
    SearchResult,
    Tree,
    back_up,
    find_child,
    start_node,
)


class Forest(NamedTuple):
    """The searches of G games, with up to M nodes each. Readout r of a game fills its node r."""

    candidates: int
    q_scale: float
    boards: np.ndarray  # [G] BOARD, the roots
    readouts: np.ndarray  # [G] int64, after the root's own evaluation; negative to skip a game
    odds: np.ndarray  # [G, A] float64, exp of the root's noise
    nodes: np.ndarray  # [G, M] NODE
    prior: np.ndarray  # [G, M, A] float32


@inline_kernel
def _descend(forest: Forest, game: int, readout: int, leaves: Leaves) -> int:
    """Walks to a new node or the game's end, playing the moves on the scratch board."""
    tree, board = Tree(forest.nodes[game], forest.prior[game]), leaves.board[0]
    go.copy_board(forest.boards[game], board)
    parent, action = NO_NODE, -1
    if readout > 0:
        candidates = min(forest.candidates, tree.nodes[ROOT].num_actions)
        visits = gumbel.scheduled_visits(candidates, forest.readouts[game], readout - 1)
        parent = ROOT
        action = gumbel.root_action(tree, visits, forest.odds[game], forest.q_scale, leaves.scores)
        while True:
            go.play(board, action)
            child = find_child(tree, parent, action)
            if child == NO_NODE:
                break
            if tree.nodes[child].num_actions == 0:
                return child
            parent = child
            action = gumbel.interior_action(tree, parent, forest.q_scale, leaves.scores)
    start_node(tree, readout, parent, action)
    return readout


@kernel
def _select_leaves(forest: Forest, readout: int, leaves: Leaves, evaluations: np.ndarray) -> int:
    """Starts readout number `readout` of each game, and returns how many leaves need the network.

    Readout 0 is the root. A readout that reaches the end of its game is scored here.
    """
    count = 0
    for game in range(len(forest.boards)):
        if readout > forest.readouts[game]:
            continue
        tree = Tree(forest.nodes[game], forest.prior[game])
        leaf = _descend(forest, game, readout, leaves)
        if leaf != readout:
            back_up(tree, leaf)
        elif leaf_kernels.add(leaves, count, game, tree, leaf):
            evaluations[game] += 1
            count += 1
    return count


@kernel
def _conclude(forest: Forest, result: SearchResult) -> None:
    """Fills in each searched game's move, policy target and value."""
    for game in range(len(forest.boards)):
        if forest.readouts[game] >= 0:
            tree = Tree(forest.nodes[game], forest.prior[game])
            result.action[game], result.value[game] = gumbel.conclude(
                tree, forest.odds[game], forest.q_scale, result.policy[game]
            )


class GumbelTrees:
    """Each search starts afresh, since halving depends on its own visit counts."""

    def __init__(
        self, config: SearchConfig, board_size: int, games: int, rng: np.random.Generator
    ) -> None:
        self._config = config
        self._rng = rng
        self._nodes = np.zeros((games, config.num_readouts + 1), NODE)
        self._prior = np.zeros((*self._nodes.shape, board_size**2 + 1), np.float32)
        self._batch = LeafBatch(config, board_size, games, rng)

    def search(
        self, boards: np.ndarray, evaluator: Evaluator, readouts: np.ndarray, explore: np.ndarray
    ) -> SearchResult:
        config, result = self._config, SearchResult.blank(len(boards), self._prior.shape[2])
        # exp of a Gumbel variate is the reciprocal of an exponential one.
        noise = 1 / np.maximum(self._rng.standard_exponential(result.policy.shape), 1e-30)
        odds = np.where(explore[:, None], noise, 1.0)
        settings = config.candidates, float(config.q_scale)
        forest = Forest(*settings, boards, readouts, odds, self._nodes, self._prior)
        for readout in range(readouts.max() + 1):
            leaves = self._batch.start(evaluator)
            if count := _select_leaves(forest, readout, leaves, result.evaluations):
                self._batch.finish(evaluator, count, self._nodes, self._prior)
        _conclude(forest, result)
        result.prior[:] = self._prior[: len(boards), ROOT]
        return result
