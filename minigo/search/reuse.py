"""Finds the next position in the last search's tree, and keeps what lies below it."""

from minigo.go import board as go
from minigo.go.board import Board
from minigo.jit import kernel
from minigo.search.tree import NO_NODE, ROOT, Tree, find_child


@kernel
def node_of(tree: Tree, root: Board, board: Board, scratch: Board) -> int:
    """The node with the position of `board`, in a tree that grew from `root`, or NO_NODE."""
    if board.num_moves < root.num_moves or board.komi != root.komi:
        return NO_NODE
    node = ROOT
    go.copy_board(root, scratch)
    for number in range(root.num_moves, board.num_moves):
        node = find_child(tree, node, board.moves[number])
        if node == NO_NODE or tree.nodes[node].num_actions == 0:
            return NO_NODE
        go.play(scratch, board.moves[number])
    same = scratch.to_play == board.to_play and scratch.passes == board.passes
    for number in range(board.num_moves + 1):
        same &= scratch.hashes[number] == board.hashes[number]
    return node if same else NO_NODE


@kernel
def _number(tree: Tree, size: int, root: int, min_visits: int) -> int:
    """Gives the nodes under `root` their new indices, and returns their number.

    A node with fewer than `min_visits` keeps its own sums, but loses its children. Children
    always come after their parent, so one pass finds them.
    """
    tree.nodes[root].counterpart = ROOT
    kept = 1
    for index in range(root + 1, size):
        node = tree.nodes[index]
        parent = tree.nodes[node.parent]
        stays = (
            node.parent >= root and parent.counterpart != NO_NODE and parent.visits >= min_visits
        )
        node.counterpart = kept if stays else NO_NODE
        kept += stays
    return kept


@kernel
def keep_subtree(tree: Tree, size: int, root: int, limit: int) -> int:
    """Makes `root` the root of a tree of `size` nodes, in place, and returns the new size.

    That is at most `limit`, or else 1: the least visited twigs go until the rest fits.
    """
    if root == ROOT and size <= limit:
        return size
    min_visits = 1
    kept = _number(tree, size, root, min_visits)
    while kept > max(1, limit):
        min_visits *= 2
        kept = _number(tree, size, root, min_visits)
    for index in range(root + 1, size):
        node = tree.nodes[index]
        if node.counterpart != NO_NODE:
            node.parent = tree.nodes[node.parent].counterpart
    tree.nodes[root].parent = NO_NODE
    for index in range(root, size):
        to = tree.nodes[index].counterpart
        if to == NO_NODE:
            continue
        tree.nodes[to] = tree.nodes[index]
        for action in range(tree.prior.shape[1]):
            tree.prior[to, action] = tree.prior[index, action]
        node = tree.nodes[to]
        node.first_child = NO_NODE
        if to != ROOT:
            node.next_sibling = tree.nodes[node.parent].first_child
            tree.nodes[node.parent].first_child = to
    return kept
