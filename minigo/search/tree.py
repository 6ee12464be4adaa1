"""The search tree, whatever rule picks the path through it.

A search visits few of a position's moves, so only visited moves get a node, linked to their
siblings. Nodes hold no board: a readout replays its moves from the root.
"""

from typing import NamedTuple

import numpy as np

from minigo.jit import inline_kernel, kernel

ROOT = 0
NO_NODE = -1

# A value is the expected result, from -1 to 1. A utility adds a little for the score, so that
# search still prefers good moves once the result is clear.
_FIELDS = [
    ("parent", np.int64),
    ("first_child", np.int64),
    ("next_sibling", np.int64),
    ("action", np.int64),  # that leads here
    ("num_actions", np.int64),  # allowed from here; 0 where the game has ended
    ("visits", np.int64),
    ("virtual_losses", np.int64),  # readouts through here that wait for the network
    ("counterpart", np.int64),  # the same position's node in the tree before or after this one
    # From the side of the player to move here:
    ("value", np.float64),  # the network's, or the result where the game has ended
    ("utility", np.float64),
    ("lead", np.float64),  # in points
    ("value_sum", np.float64),  # over all visits, the first included
    ("utility_sum", np.float64),
    ("lead_sum", np.float64),
    ("value_squares", np.float64),
    ("lead_squares", np.float64),
]
NODE = np.dtype((np.record, np.dtype(_FIELDS)))


class Tree(NamedTuple):
    """One search tree, with room for M nodes. A actions."""

    nodes: np.ndarray  # [M] NODE
    prior: np.ndarray  # [M, A] float32, positive for allowed actions and 0 for the rest


class SearchResult(NamedTuple):
    """One row for each game. Rows of skipped games mean nothing."""

    action: np.ndarray  # [G] int64, the move to play
    policy: np.ndarray  # [G, A] float64, the improved policy
    value: np.ndarray  # [G] float64, the mover's
    prior: np.ndarray  # [G, A] float32, the network's policy over the allowed moves
    evaluations: np.ndarray  # [G] int64

    @classmethod
    def blank(cls, games: int, actions: int) -> "SearchResult":
        return cls(
            action=np.zeros(games, np.int64),
            policy=np.zeros((games, actions)),
            value=np.zeros(games),
            prior=np.zeros((games, actions), np.float32),
            evaluations=np.zeros(games, np.int64),
        )


def node_bytes(board_size: int) -> int:
    return NODE.itemsize + 4 * (board_size**2 + 1)


@kernel
def start_node(tree: Tree, index: int, parent: int, action: int) -> None:
    """Makes slot `index` an unvisited child of `parent`, which is NO_NODE for the root."""
    node = tree.nodes[index]
    node.parent = parent
    node.action = action
    node.first_child = NO_NODE
    node.num_actions = 0
    node.visits = node.virtual_losses = 0
    node.value_sum = node.utility_sum = node.lead_sum = 0.0
    node.value_squares = node.lead_squares = 0.0
    if parent != NO_NODE:
        node.next_sibling = tree.nodes[parent].first_child
        tree.nodes[parent].first_child = index


@inline_kernel
def find_child(tree: Tree, parent: int, action: int) -> int:
    """The node that an action leads to, or NO_NODE."""
    child = tree.nodes[parent].first_child
    while child != NO_NODE and tree.nodes[child].action != action:
        child = tree.nodes[child].next_sibling
    return child


@inline_kernel
def mean_utility(tree: Tree, child: int) -> float:
    """Q of the move that leads to `child`, for the player who makes it."""
    return -tree.nodes[child].utility_sum / tree.nodes[child].visits


@inline_kernel
def best_allowed(scores: np.ndarray, prior: np.ndarray) -> int:
    """The first action with the highest score, among those with a prior."""
    best, best_score = -1, -np.inf
    for action in range(len(scores)):
        is_better = (scores[action] > best_score) & (prior[action] > 0)  # No branch to mispredict.
        best, best_score = (action, scores[action]) if is_better else (best, best_score)
    return best


@kernel
def back_up(tree: Tree, leaf: int) -> None:
    """Adds the leaf's own value, utility and lead to it and to all its ancestors."""
    own = tree.nodes[leaf]
    index, side = leaf, 1.0
    while index != NO_NODE:
        node = tree.nodes[index]
        node.visits += 1
        node.value_sum += side * own.value
        node.utility_sum += side * own.utility
        node.lead_sum += side * own.lead
        node.value_squares += own.value**2
        node.lead_squares += own.lead**2
        index, side = node.parent, -side
