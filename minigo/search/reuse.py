"""Keeps part of a tree for the next search, within a fixed number of nodes."""

from minigo.jit import kernel
from minigo.search.tree import NO_NODE, ROOT, Tree


@kernel
def _number(tree: Tree, size: int, root: int, min_visits: int) -> int:
    """Gives the nodes under `root` their new indices, and returns their number.

    A node with fewer than `min_visits` keeps its own sums, but loses its children. Children
    always come after their parent, so one pass finds them.
    """
    tree.nodes[root].new_index = ROOT
    kept = 1
    for index in range(root + 1, size):
        node = tree.nodes[index]
        parent = tree.nodes[node.parent]
        stays = node.parent >= root and parent.new_index != NO_NODE and parent.visits >= min_visits
        node.new_index = kept if stays else NO_NODE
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
        if node.new_index != NO_NODE:
            node.parent = tree.nodes[node.parent].new_index
    tree.nodes[root].parent = NO_NODE
    for index in range(root, size):
        to = tree.nodes[index].new_index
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
