"""Gumbel search in many games, with one readout of each in every network batch.

Halving depends on its own visit counts, so each search starts afresh. But the last search has often
seen the same positions, the new root always, and its tree then answers in place of the network.
"""

from typing import ClassVar, NamedTuple

import numpy as np

from minigo.config import SearchConfig, SelfPlayConfig
from minigo.evaluator import Evaluator
from minigo.go import board as go
from minigo.jit import inline_kernel, kernel
from minigo.search import gumbel
from minigo.search import leaves as leaf_kernels
from minigo.search.leaves import LeafBatch, Leaves
from minigo.search.reuse import node_of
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

# In self-play, an early move is now and then drawn from the softened prior.
_OPENING_SHARE_OF_BOARD = 0.1
_OPENING_SAMPLE_RATE = 0.15
_OPENING_TEMPERATURE = 1.5


class Forest(NamedTuple):
    """The searches of G games, with up to M nodes each. Readout r of a game fills its node r."""

    candidates: int
    q_scale: float
    roots: np.ndarray  # [G] BOARD
    readouts: np.ndarray  # [G] int64, after the root's own evaluation; negative to skip a game
    started: np.ndarray  # [G] int64, the readouts so far, the root's included
    evaluations: np.ndarray  # [G] int64
    odds: np.ndarray  # [G, A] float64, exp of the root's noise
    # Each game has two trees, in rows 2 g and 2 g + 1, which its searches take in turn.
    current: np.ndarray  # [G] int64, the row of the newer
    old_roots: np.ndarray  # [G] int64, the root's node in the older, or NO_NODE
    nodes: np.ndarray  # [2 G, M] NODE
    prior: np.ndarray  # [2 G, M, A] float32


@inline_kernel
def _tree(forest: Forest, row: int) -> Tree:
    return Tree(forest.nodes[row], forest.prior[row])


@kernel
def _begin(forest: Forest, boards: np.ndarray, leaves: Leaves) -> None:
    for game in range(len(boards)):
        if forest.readouts[game] >= 0:
            last, root = _tree(forest, forest.current[game]), forest.roots[game]
            forest.old_roots[game] = NO_NODE
            if forest.started[game]:
                forest.old_roots[game] = node_of(last, root, boards[game], leaves.board[0])
            forest.current[game] ^= 1
            forest.started[game] = 0
            go.copy_board(boards[game], root)


@inline_kernel
def _descend(forest: Forest, game: int, readout: int, leaves: Leaves) -> int:
    """Walks to a new node or the game's end, playing the moves on the scratch board."""
    tree, board = _tree(forest, forest.current[game]), leaves.board[0]
    go.copy_board(forest.roots[game], board)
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


@inline_kernel
def _recall(tree: Tree, leaf: int, older: Tree, old_root: int) -> bool:
    """Fills a new leaf from its counterpart in the older tree, if it has one."""
    node = tree.nodes[leaf]
    node.counterpart = old_root if leaf == ROOT else tree.nodes[node.parent].counterpart
    if leaf != ROOT and node.counterpart != NO_NODE:
        node.counterpart = find_child(older, node.counterpart, node.action)
    if node.counterpart == NO_NODE:
        return False
    known = older.nodes[node.counterpart]
    node.num_actions, node.value, node.lead = known.num_actions, known.value, known.lead
    node.utility = known.utility
    for action in range(tree.prior.shape[1]):
        tree.prior[leaf, action] = older.prior[node.counterpart, action]
    return True


@kernel
def _select_leaves(forest: Forest, leaves: Leaves) -> int:
    """Makes readouts in each game until one needs the network, and returns how many do."""
    count = 0
    for game in range(len(forest.readouts)):
        row = forest.current[game]
        tree, older = _tree(forest, row), _tree(forest, row ^ 1)
        while forest.started[game] <= forest.readouts[game]:
            readout = forest.started[game]
            forest.started[game] += 1
            leaf = _descend(forest, game, readout, leaves)
            if leaf != readout or _recall(tree, leaf, older, forest.old_roots[game]):
                back_up(tree, leaf)
            elif leaf_kernels.add(leaves, count, row, tree, leaf):
                forest.evaluations[game] += 1
                count += 1
                break
    return count


@kernel
def _conclude(forest: Forest, result: SearchResult) -> None:
    """Fills in each searched game's move, policy target and value."""
    for game in range(len(result.action)):
        if forest.readouts[game] >= 0:
            tree = _tree(forest, forest.current[game])
            result.action[game], result.value[game] = gumbel.conclude(
                tree, forest.odds[game], forest.q_scale, result.policy[game]
            )


class GumbelTrees:
    """Gumbel search as a `SearchMethod`."""

    skips_decided_games: ClassVar[bool] = True

    def __init__(
        self, config: SearchConfig, board_size: int, games: int, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        self._batch = LeafBatch(config, board_size, games, rng)
        actions, nodes = board_size**2 + 1, config.num_readouts + 1
        self._forest = Forest(
            candidates=config.candidates,
            q_scale=config.q_weight,
            roots=go.new_boards(games, board_size, 0),
            readouts=np.zeros(games, np.int64),
            started=np.zeros(games, np.int64),
            evaluations=np.zeros(games, np.int64),
            odds=np.ones((games, actions)),
            current=2 * np.arange(games),
            old_roots=np.zeros(games, np.int64),
            nodes=np.zeros((2 * games, nodes), NODE),
            prior=np.zeros((2 * games, nodes, actions), np.float32),
        )

    @staticmethod
    def nodes_per_game(config: SearchConfig) -> int:
        """The last search's tree stays beside the new one."""
        return 2 * (config.num_readouts + 1)

    def forget(self, games: np.ndarray | slice) -> None:
        self._forest.started[games] = 0

    def forget_visits(self, games: np.ndarray) -> None:
        """No search counts any."""

    def opening_moves(self, config: SelfPlayConfig) -> int:
        return int(_OPENING_SHARE_OF_BOARD * config.board_size**2)

    def opening_odds(
        self, config: SelfPlayConfig, result: SearchResult, game: int
    ) -> np.ndarray | None:
        if self._rng.random() < _OPENING_SAMPLE_RATE:
            return result.prior[game].astype(np.float64) ** (1 / _OPENING_TEMPERATURE)
        return None

    def search(
        self, boards: np.ndarray, evaluator: Evaluator, readouts: np.ndarray, explore: np.ndarray
    ) -> SearchResult:
        result = SearchResult.blank(len(boards), self._forest.prior.shape[2])
        # exp of a Gumbel variate is the reciprocal of an exponential one.
        noise = 1 / np.maximum(self._rng.standard_exponential(result.policy.shape), 1e-30)
        odds = np.where(explore[:, None], noise, 1.0)
        forest = self._forest._replace(readouts=readouts, odds=odds, evaluations=result.evaluations)
        leaves = self._batch.start(evaluator)
        _begin(forest, boards, leaves)
        while count := _select_leaves(forest, leaves):
            self._batch.finish(evaluator, count, forest.nodes, forest.prior)
        _conclude(forest, result)
        result.prior[:] = forest.prior[forest.current[: len(boards)], ROOT]
        return result
