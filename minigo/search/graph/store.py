"""The graph of a search. A position has one node, whatever order of moves led to it.

Visits belong to edges, since a node may have several parents. A node's key includes the number of
moves played, so the graph has no cycle. Nodes hold no board: a readout replays its moves.
"""

from typing import NamedTuple

import numpy as np

from minigo.jit import inline_kernel, kernel, signed

NONE = -1  # in place of a node, an edge or an action
OWNED = 127  # in `Graph.ownership`, a point that is surely the mover's
_EDGES_FOR_EACH_NODE = 2
_SLOTS_FOR_EACH_NODE = 2

# Figures are from the side of the player to move at the node. A value is the expected result, from
# -1 to 1. A utility adds something for the lead, which is in points.
_NODE_FIELDS = [
    ("key", np.int64),  # of its position
    ("visits", np.int64),  # 0 while it waits for the network; then 1 and those of its edges
    ("first_edge", np.int32),
    ("next_action", np.int32),  # the most likely one without an edge
    ("side", np.int32),  # 1 if Black is to play, and -1 if White is
    # The network's view, or the result where the game has ended:
    ("own_value", np.float64),
    ("own_lead", np.float64),
    ("own_utility", np.float64),
    # Means over that and the children:
    ("value", np.float64),
    ("lead", np.float64),
    ("utility", np.float64),
    ("value_square", np.float64),
    ("lead_square", np.float64),
    ("utility_square", np.float64),
]
_EDGE_FIELDS = [
    ("visits", np.int64),
    ("waiting", np.int32),  # readouts through here that wait for the network
    ("action", np.int32),
    ("child", np.int32),
    ("next_edge", np.int32),  # of the same parent
    ("prior", np.float64),
]
_HEADER_FIELDS = [
    ("root", np.int64),
    ("nodes", np.int64),  # in use
    ("edges", np.int64),
    ("expected_lead", np.float64),  # Black's, around which the lead counts most
    ("width", np.int64),
]
NODE, EDGE, HEADER = (
    np.dtype((np.record, np.dtype(fields, align=True)))
    for fields in (_NODE_FIELDS, _EDGE_FIELDS, _HEADER_FIELDS)
)


class Graph(NamedTuple):
    """One search, with room for M nodes. A actions."""

    header: np.ndarray  # [1] HEADER
    nodes: np.ndarray  # [M] NODE
    edges: np.ndarray  # [2 M] EDGE
    prior: np.ndarray  # [M, A] float32; 0 where not allowed, and negated once there is an edge
    ownership: np.ndarray  # [M, N*N] int8, the network's, from -OWNED to OWNED
    slots: np.ndarray  # [2 M] int32, a hash table by key: each is a node or NONE
    # Scratch:
    order: np.ndarray  # [M] int32
    new_nodes: np.ndarray  # [M] int32
    new_edges: np.ndarray  # [2 M] int32
    shares: np.ndarray  # [M] float64


def new_graph(board_size: int, capacity: int) -> Graph:
    header = np.zeros(1, HEADER)
    header["root"], header["width"] = NONE, board_size
    return Graph(
        header=header,
        nodes=np.zeros(capacity, NODE),
        edges=np.zeros(_EDGES_FOR_EACH_NODE * capacity, EDGE),
        prior=np.zeros((capacity, board_size**2 + 1), np.float32),
        ownership=np.zeros((capacity, board_size**2), np.int8),
        slots=np.full(_SLOTS_FOR_EACH_NODE * capacity, NONE, np.int32),
        order=np.zeros(capacity, np.int32),
        new_nodes=np.zeros(capacity, np.int32),
        new_edges=np.zeros(_EDGES_FOR_EACH_NODE * capacity, np.int32),
        shares=np.zeros(capacity),
    )


def node_bytes(board_size: int) -> int:
    """All that a graph takes for each node that it has room for."""
    return sum(array.nbytes for array in new_graph(board_size, capacity=1)[1:])


@inline_kernel
def _slot_of(graph: Graph, key: int) -> int:
    """The slot that holds a key's node, or else the free one that would."""
    slot = key % len(graph.slots)
    while graph.slots[slot] != NONE and graph.nodes[graph.slots[slot]].key != key:
        slot = slot + 1 if slot + 1 < len(graph.slots) else 0
    return slot


@kernel
def find(graph: Graph, key: int) -> int:
    """The node with a key, or NONE."""
    return signed(graph.slots[_slot_of(graph, key)])


@kernel
def enter(graph: Graph, index: int) -> None:
    """Lets `find` find a node."""
    graph.slots[_slot_of(graph, graph.nodes[index].key)] = index


@kernel
def add_node(graph: Graph, key: int, side: int) -> int:
    """A new node, which waits for the network. There must be room for it."""
    index = graph.header[0].nodes
    graph.header[0].nodes += 1
    node = graph.nodes[index]
    node.key, node.side, node.visits = key, side, 0
    node.first_edge = node.next_action = NONE
    enter(graph, index)
    return index


@kernel
def likeliest_untried(prior: np.ndarray) -> int:
    """Of one row of `Graph.prior`. NONE if every allowed action has an edge."""
    best, highest = NONE, np.float32(0)
    for action in range(len(prior)):
        best, highest = (action, prior[action]) if prior[action] > highest else (best, highest)
    return best


@kernel
def add_edge(graph: Graph, parent: int, child: int) -> int:
    """An edge for the parent's `next_action`, which then moves on. There must be room for it."""
    index = graph.header[0].edges
    graph.header[0].edges += 1
    node, edge, prior = graph.nodes[parent], graph.edges[index], graph.prior[parent]
    edge.visits = edge.waiting = 0
    edge.action = node.next_action
    edge.child = child
    edge.prior = prior[edge.action]
    edge.next_edge, node.first_edge = node.first_edge, index
    prior[edge.action] = -prior[edge.action]
    node.next_action = likeliest_untried(prior)
    return index


@kernel
def list_reachable(graph: Graph, min_visits: int) -> int:
    """Lists in `order` the root and the nodes below it, parents first, and returns their number.

    It does not go on from a node with fewer than `min_visits`. In `new_nodes`, those that are not
    listed are NONE.
    """
    header = graph.header[0]
    for index in range(header.nodes):
        graph.new_nodes[index] = NONE
    graph.order[0], graph.new_nodes[header.root] = header.root, 0
    count, done = 1, 0
    while done < count:  # All paths to a node are equally long, so this finds its parents first.
        node = graph.nodes[graph.order[done]]
        edge = node.first_edge if node.visits >= min_visits else NONE
        while edge != NONE:
            child = graph.edges[edge].child
            if graph.new_nodes[child] == NONE:
                graph.order[count], graph.new_nodes[child] = child, 0
                count += 1
            edge = graph.edges[edge].next_edge
        done += 1
    return count
