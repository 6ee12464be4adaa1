"""Reads what a graph has found: its moves with their lines, and the ownership."""

import math

import numpy as np

from minigo.jit import kernel, signed
from minigo.search.analysis import LONGEST_LINE, Candidate, lowest_likely_value
from minigo.search.graph import formulas, store
from minigo.search.graph.formulas import Tuning
from minigo.search.graph.store import NONE, OWNED, Graph

_LEAST_SHARE = 1e-4  # of the root's visits, below which a node's children are not looked at


@kernel
def _main_line(graph: Graph, edge: int, tuning: Tuning, line: np.ndarray) -> int:
    length = 0
    while edge != NONE and length < len(line):
        line[length] = graph.edges[edge].action
        length += 1
        edge = formulas.edge_to_play(graph, signed(graph.edges[edge].child), tuning)
    return length


@kernel
def _add_ownership(graph: Graph, total: np.ndarray) -> None:
    """Each node passes its share on to itself and its children, as its visits are divided."""
    root = graph.nodes[graph.header[0].root]
    listed = store.list_reachable(graph, signed(_LEAST_SHARE * root.visits))
    for place in range(listed):
        graph.shares[graph.order[place]] = place == 0
    for place in range(listed):
        index = graph.order[place]
        node, kept = graph.nodes[index], graph.shares[index]
        at = node.first_edge if node.visits >= signed(_LEAST_SHARE * root.visits) else NONE
        while at != NONE:
            edge = graph.edges[at]
            passed = graph.shares[index] * edge.visits / max(1, node.visits)
            graph.shares[edge.child] += passed
            kept, at = kept - passed, edge.next_edge
        for point in range(len(total)):
            total[point] += kept * node.side * root.side * graph.ownership[index, point] / OWNED


def ownership(graph: Graph) -> np.ndarray:
    """[N*N], the mover's: the mean over the positions below the root, by their visits."""
    total = np.zeros(graph.ownership.shape[1])
    _add_ownership(graph, total)
    return total


def root_edges(graph: Graph) -> list[int]:
    """Those with a visit."""
    edges, following = [int(graph.nodes[graph.header[0].root].first_edge)], graph.edges["next_edge"]
    while edges[-1] != NONE:
        edges.append(int(following[edges[-1]]))
    visits = graph.edges["visits"]
    return [edge for edge in edges[:-1] if visits[edge]]


def root(graph: Graph) -> Candidate:
    return _of_node(graph, graph.header[0].root, side=1)


def tried_moves(graph: Graph, tuning: Tuning) -> list[Candidate]:
    """First the move to play, and then the others by their visits."""
    best = formulas.edge_to_play(graph, graph.header[0].root, tuning)
    prior = _network_prior(graph, tuning)
    moves = {edge: _of_edge(graph, edge, prior, tuning) for edge in root_edges(graph)}
    ranks = {edge: (edge == best, move.visits, move.utility) for edge, move in moves.items()}
    return [moves[edge] for edge in sorted(moves, key=ranks.__getitem__, reverse=True)]


def _network_prior(graph: Graph, tuning: Tuning) -> np.ndarray:
    """[A]: the root's, without the search's temperature."""
    prior = np.abs(graph.prior[graph.header[0].root], dtype=float) ** tuning.prior_temperature
    return prior / prior.sum()


def _of_edge(graph: Graph, index: int, prior: np.ndarray, tuning: Tuning) -> Candidate:
    edge, line = graph.edges[index], np.empty(LONGEST_LINE, np.int64)
    return _of_node(graph, edge["child"], side=-1)._replace(
        action=int(edge["action"]),
        visits=int(edge["visits"]),
        prior=float(prior[edge["action"]]),
        line=tuple(line[: _main_line(graph, index, tuning, line)].tolist()),
    )


def _of_node(graph: Graph, index: int, side: int) -> Candidate:
    node = dict(zip(graph.nodes.dtype.names or (), graph.nodes[index].item(), strict=True))
    value = side * node["value"]
    return Candidate(
        action=NONE,
        visits=node["visits"],
        prior=0.0,
        value=value,
        value_low=lowest_likely_value(value, node["value_square"], node["visits"]),
        utility=side * node["utility"],
        lead=side * node["lead"],
        lead_deviation=math.sqrt(max(0.0, node["lead_square"] - node["lead"] ** 2)),
        line=(),
    )


def untried_prior(graph: Graph, tuning: Tuning) -> np.ndarray:
    """[A]: that of the root's allowed moves without a visit, and 0 for the rest."""
    prior = _network_prior(graph, tuning)
    prior[graph.edges["action"][root_edges(graph)]] = 0
    return prior
