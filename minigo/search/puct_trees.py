"""PUCT in many games: several leaves of each in every network batch, and trees that are kept."""

from typing import ClassVar, NamedTuple

import numpy as np

from minigo.config import SearchConfig, SelfPlayConfig
from minigo.evaluator import Evaluator
from minigo.go import board as go
from minigo.go.board import Board
from minigo.jit import inline_kernel, kernel
from minigo.search import leaves as leaf_kernels
from minigo.search import puct
from minigo.search.leaves import LeafBatch, Leaves
from minigo.search.reuse import keep_subtree, node_of
from minigo.search.tree import (
    NO_NODE,
    NODE,
    ROOT,
    SearchResult,
    Tree,
    back_up,
    best_allowed,
    find_child,
    start_node,
)

# The subtree of the move that is played is kept, so a tree outgrows one search.
_SEARCHES_IN_A_KEPT_TREE = 6


class Forest(NamedTuple):
    """The trees of G games, with up to M nodes each."""

    settings: puct.Settings
    parallel_readouts: int
    bans: np.ndarray  # [2, A] int64, the plies for which Black and White must leave out a move
    roots: np.ndarray  # [G] BOARD
    sizes: np.ndarray  # [G] int64, the nodes in use; 0 until the root is evaluated
    nodes: np.ndarray  # [G, M] NODE
    prior: np.ndarray  # [G, M, A] float32


@kernel
def _follow(forest: Forest, game: int, board: Board, room: int, scratch: Board) -> None:
    tree, size = Tree(forest.nodes[game], forest.prior[game]), forest.sizes[game]
    node = node_of(tree, forest.roots[game], board, scratch) if size else NO_NODE
    limit = len(tree.nodes) - room
    forest.sizes[game] = 0 if node == NO_NODE else keep_subtree(tree, size, node, limit)
    go.copy_board(board, forest.roots[game])


@kernel
def _follow_all(forest: Forest, boards: np.ndarray, readouts: np.ndarray, leaves: Leaves) -> None:
    for game in range(len(boards)):
        if readouts[game] >= 0:
            _follow(forest, game, boards[game], readouts[game], leaves.board[0])


@kernel
def _next_best(prior: np.ndarray, bans: np.ndarray, ply: int, scores: np.ndarray) -> int:
    """The best move that is not banned, or else a pass."""
    for action in range(len(scores)):
        if bans[action] > ply:
            scores[action] = -np.inf
    best = best_allowed(scores, prior)
    return best if best >= 0 else len(scores) - 1


@inline_kernel
def _descend(forest: Forest, game: int, leaves: Leaves) -> int:
    """Walks to a node that is new, waits for the network or ends the game."""
    tree, board = Tree(forest.nodes[game], forest.prior[game]), leaves.board[0]
    go.copy_board(forest.roots[game], board)
    passing = board.width * board.width
    parent, action = NO_NODE, -1
    node = ROOT if forest.sizes[game] else NO_NODE
    while node != NO_NODE:
        if tree.nodes[node].visits == 0 or tree.nodes[node].num_actions == 0:
            return node
        parent = node
        ply = board.num_moves - forest.roots[game].num_moves
        bans = forest.bans[(1 - board.to_play) // 2]
        # After a pass, look first at what a second one would settle.
        may_end = board.passes > 0 and tree.prior[parent, passing] > 0 and bans[passing] <= ply
        if may_end and find_child(tree, parent, passing) == NO_NODE:
            action = passing
        else:
            action = puct.next_action(tree, parent, forest.settings, leaves.scores)
        if bans[action] > ply:
            action = _next_best(tree.prior[parent], bans, ply, leaves.scores)
        go.play(board, action)
        node = find_child(tree, parent, action)
    start_node(tree, forest.sizes[game], parent, action)
    forest.sizes[game] += 1
    return forest.sizes[game] - 1


@inline_kernel
def _add_virtual_loss(tree: Tree, leaf: int) -> None:
    while leaf != NO_NODE:
        tree.nodes[leaf].virtual_losses += 1
        leaf = tree.nodes[leaf].parent


@kernel
def _select_leaves(forest: Forest, wanted: np.ndarray, leaves: Leaves) -> int:
    """Starts up to `wanted`, [G], readouts and takes them off; returns the leaves' number.

    A readout that meets a waiting leaf leaves a virtual loss and does not count.
    """
    count = 0
    for game in range(len(wanted)):
        tree, first = Tree(forest.nodes[game], forest.prior[game]), count
        for _ in range(2 * forest.parallel_readouts if forest.sizes[game] else 1):
            if wanted[game] <= 0 or count - first == forest.parallel_readouts:
                break
            size = forest.sizes[game]
            leaf = _descend(forest, game, leaves)
            if leaf == size and leaf_kernels.add(leaves, count, game, tree, leaf):
                count += 1
            elif leaf != size and tree.nodes[leaf].visits > 0:
                back_up(tree, leaf)
            wanted[game] -= leaf == size or tree.nodes[leaf].visits > 0
            if tree.nodes[leaf].visits == 0:
                _add_virtual_loss(tree, leaf)
        for row in range(first, count):
            node = leaves.nodes[row]
            while node != NO_NODE:
                tree.nodes[node].virtual_losses = 0
                node = tree.nodes[node].parent
    return count


@kernel
def _conclude(forest: Forest, readouts: np.ndarray, scores: np.ndarray, out: SearchResult) -> None:
    for game in range(len(readouts)):
        if readouts[game] >= 0:
            tree, root = Tree(forest.nodes[game], forest.prior[game]), forest.nodes[game, ROOT]
            out.action[game] = puct.conclude(tree, forest.settings, scores, out.policy[game])
            out.value[game] = root.value_sum / root.visits


class PuctTrees:
    """PUCT as a `SearchMethod`. Each tree goes on from whatever it knows of its game's position.

    A tree has room for `capacity` nodes, by default `nodes_per_game`.
    """

    skips_decided_games: ClassVar[bool] = False

    def __init__(
        self,
        config: SearchConfig,
        board_size: int,
        games: int,
        rng: np.random.Generator,
        capacity: int | None = None,
    ) -> None:
        capacity = capacity or self.nodes_per_game(config)
        self._config = config
        self._rng = rng
        self._alpha = config.dirichlet_noise_alpha or 0.03 * 361 / board_size**2
        self.batch = LeafBatch(config, board_size, games * config.parallel_readouts, rng)
        self.forest = Forest(
            settings=puct.Settings(
                c_puct_base=float(config.c_puct_base),
                c_puct_init=float(config.c_puct_init),
                value_init_penalty=float(config.value_init_penalty),
                target_pruning=config.target_pruning,
            ),
            parallel_readouts=config.parallel_readouts,
            bans=np.zeros((2, board_size**2 + 1), np.int64),
            roots=go.new_boards(games, board_size, 0),
            sizes=np.zeros(games, np.int64),
            nodes=np.zeros((games, capacity), NODE),
            prior=np.zeros((games, capacity, board_size**2 + 1), np.float32),
        )

    @staticmethod
    def nodes_per_game(config: SearchConfig) -> int:
        return _SEARCHES_IN_A_KEPT_TREE * (config.num_readouts + 1)

    def forget(self, games: np.ndarray | slice | int) -> None:
        self.forest.sizes[games] = 0

    def forget_visits(self, games: np.ndarray) -> None:
        self.forget(games)

    def opening_moves(self, config: SelfPlayConfig) -> int:
        cutoff = config.softpick_move_cutoff
        return config.board_size**2 // 24 * 2 if cutoff is None else cutoff

    def opening_odds(
        self, config: SelfPlayConfig, result: SearchResult, game: int
    ) -> np.ndarray | None:
        """Minigo's soft pick: by softened visits, which are then the target too, and never pass."""
        odds = result.policy[game] ** config.policy_softmax_temp
        result.policy[game] = odds / odds.sum()
        return odds[:-1]

    def follow(self, game: int, board: Board, room: int) -> None:
        """Makes `board` the root of a game's tree, which then has room for so many new nodes."""
        _follow(self.forest, game, board, room, self.batch.leaves.board[0])

    def step(self, evaluator: Evaluator, wanted: np.ndarray) -> np.ndarray:
        """One batch towards `wanted`, [G], readouts, which it counts down.

        Returns the network's ownership for each leaf of `batch` that it saw.
        """
        forest, leaves = self.forest, self.batch.start(evaluator)
        count = _select_leaves(forest, wanted, leaves)
        if not count:
            return np.zeros((0, forest.prior.shape[2] - 1), np.float32)
        return self.batch.finish(evaluator, count, forest.nodes, forest.prior).ownership

    def search(
        self, boards: np.ndarray, evaluator: Evaluator, readouts: np.ndarray, explore: np.ndarray
    ) -> SearchResult:
        forest, games = self.forest, len(boards)
        result = SearchResult.blank(games, forest.prior.shape[2])

        def grow(wanted: np.ndarray) -> None:
            while wanted.max() > 0:
                evaluated = self.batch.leaves.games[: len(self.step(evaluator, wanted))]
                result.evaluations[:] += np.bincount(evaluated, minlength=games)

        _follow_all(forest, boards, readouts, self.batch.leaves)
        grow(((readouts >= 0) & (forest.sizes[:games] == 0)).astype(np.int64))
        result.prior[:] = forest.prior[:games, ROOT]
        for game in np.flatnonzero(explore & (readouts >= 0)).tolist():
            self._add_noise(forest.prior[game, ROOT])
        grow(readouts.copy())
        _conclude(forest, readouts, self.batch.leaves.scores, result)
        forest.prior[:games, ROOT] = result.prior
        return result

    def _add_noise(self, prior: np.ndarray) -> None:
        allowed, weight = prior > 0, self._config.dirichlet_noise_weight
        noise = self._rng.dirichlet(np.full(allowed.sum(), self._alpha))
        prior[allowed] = (1 - weight) * prior[allowed] + weight * noise
