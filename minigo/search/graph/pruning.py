"""Keeps the part of a graph that lies below its root, or as much of that as fits.

No readout may be waiting meanwhile, since nodes and edges get new indices.
"""

from minigo.jit import kernel, signed
from minigo.search.graph import formulas, store
from minigo.search.graph.formulas import Tuning
from minigo.search.graph.store import NONE, Graph


@kernel
def clear(graph: Graph) -> None:
    header = graph.header[0]
    header.root, header.nodes, header.edges = NONE, 0, 0
    for slot in range(len(graph.slots)):
        graph.slots[slot] = NONE


@kernel
def _mark_edges(graph: Graph, listed: int, min_visits: int) -> int:
    """Leaves NONE in `new_edges` for those that go, and returns how many stay."""
    for index in range(graph.header[0].edges):
        graph.new_edges[index] = NONE
    kept = 0
    for place in range(listed):
        node = graph.nodes[graph.order[place]]
        edge = node.first_edge if node.visits >= min_visits else NONE
        while edge != NONE:
            graph.new_edges[edge] = 0
            kept, edge = kept + 1, graph.edges[edge].next_edge
    return kept


@kernel
def _cut_children(graph: Graph, index: int) -> None:
    """What they have taught a node becomes its own view, and it will try their moves again."""
    node, prior = graph.nodes[index], graph.prior[index]
    node.own_value, node.own_lead, node.first_edge = node.value, node.lead, NONE
    for action in range(len(prior)):
        prior[action] = abs(prior[action])
    node.next_action = store.likeliest_untried(prior)


@kernel
def _move_node(graph: Graph, index: int, to: int) -> None:
    graph.nodes[to] = graph.nodes[index]
    for action in range(graph.prior.shape[1]):
        graph.prior[to, action] = graph.prior[index, action]
    for point in range(graph.ownership.shape[1]):
        graph.ownership[to, point] = graph.ownership[index, point]
    store.enter(graph, to)


@kernel
def _compact(graph: Graph, min_visits: int) -> None:
    """Moves what is marked to the front. It keeps the order, so nothing is overwritten unread."""
    header = graph.header[0]
    root, nodes, edges = header.root, header.nodes, header.edges
    clear(graph)
    for index in range(edges):
        if graph.new_edges[index] != NONE:
            graph.new_edges[index] = header.edges
            graph.edges[header.edges] = graph.edges[index]
            header.edges += 1
    for index in range(nodes):
        node = graph.nodes[index]
        if graph.new_nodes[index] == NONE:
            continue
        if node.first_edge != NONE and node.visits < min_visits:
            _cut_children(graph, index)
        if node.first_edge != NONE:
            node.first_edge = graph.new_edges[node.first_edge]
        graph.new_nodes[index] = header.nodes
        _move_node(graph, index, header.nodes)
        header.nodes += 1
    for index in range(header.edges):
        edge = graph.edges[index]
        edge.child = graph.new_nodes[edge.child]
        if edge.next_edge != NONE:
            edge.next_edge = graph.new_edges[edge.next_edge]
    header.root = graph.new_nodes[root]


@kernel
def keep_below(graph: Graph, root: int, share: float, tuning: Tuning) -> None:
    """Makes a node the root. The least visited twigs go until the rest fills at most `share`.

    Utilities are then centred on the lead that the root expects.
    """
    header = graph.header[0]
    header.root, min_visits = root, signed(1)
    while True:
        nodes = store.list_reachable(graph, min_visits)
        edges = _mark_edges(graph, nodes, min_visits)
        if nodes <= share * len(graph.nodes) and edges <= share * len(graph.edges):
            break
        min_visits *= 2
    header.expected_lead = graph.nodes[root].side * graph.nodes[root].lead
    _compact(graph, min_visits)
    for place in range(store.list_reachable(graph, signed(1)) - 1, -1, -1):
        formulas.set_own_utility(graph, signed(graph.order[place]), tuning)
        formulas.recompute(graph, signed(graph.order[place]), tuning)
