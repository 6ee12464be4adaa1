"""A node's utility, the move that a readout tries, and the move that is played.

The methods and their first constants are KataGo's (docs/KataGoMethods.md and docs/GraphSearch.md in
its repository). For a position with value v and lead x, on a board of width w:

    own utility = v + steady_score * s(x / 2w) + centred_score * s((x - expected lead) / 0.75w)
    s(y)        = 2 / pi * atan(y)

A node's utility U is the mean of its own and its children's, which count by their edges' visits. It
is computed afresh at each visit: running sums would miss what a child learns through other parents.
Its own utility is first corrected by part of the mean error of all nodes with its local shape.

With N visits in all, a readout takes the move with prior P and n visits that has the most

    Q + c * P * sqrt(N) / (1 + n)
    Q = the child's utility, or for an untried move U - untried_penalty * sqrt(the tried moves' P)
    c = (exploration + 0.45 ln(1 + N / 500)) * (1 + variance_weight * (deviation of U / 0.4 - 1))

Among the well-visited moves, that with the highest lower bound on its utility is played.
"""

import math
from typing import NamedTuple

from minigo.jit import inline_kernel, kernel, signed
from minigo.search.graph.store import NONE, Graph

_USUAL_DEVIATION = 0.4  # of a node's utilities
_USUAL_DEVIATION_VISITS = 2.0  # The weight of that guess, beside those that were seen.
_ERROR_EXPONENT = 0.85  # A node's error weighs its visits to this power.
_WELL_VISITED = 0.15  # of the visits of the most visited move
_WORST_UTILITY = -1.4


class Tuning(NamedTuple):
    """The constants of the formulas. docs/engine.md has what each method is worth."""

    exploration: float = 1.0
    untried_penalty: float = 0.2
    variance_weight: float = 0.85
    shape_bias: float = 0.45  # the share of a shape's mean error that is corrected
    steady_score: float = 0.1
    centred_score: float = 0.3
    bound_deviations: float = 5.0  # standard errors below the mean; 0 plays the most visited move
    virtual_loss: float = 1.0  # the losses that a waiting readout counts as
    transpositions: bool = True


@inline_kernel
def set_own_utility(graph: Graph, index: int, tuning: Tuning) -> None:
    node, header = graph.nodes[index], graph.header[0]
    surprise = node.own_lead - node.side * header.expected_lead
    steady = tuning.steady_score * math.atan(node.own_lead / (2 * header.width))
    centred = tuning.centred_score * math.atan(surprise / (0.75 * header.width))
    node.own_utility = node.own_value + 2 / math.pi * (steady + centred)


@kernel
def recompute(graph: Graph, index: int, tuning: Tuning) -> None:
    """Sets a node's visits and means from its children's, and its part in its shape's error."""
    node = graph.nodes[index]
    visits, value, lead, utility = 0, 0.0, 0.0, 0.0
    value_square = lead_square = utility_square = 0.0
    at = node.first_edge
    while at != NONE:
        edge = graph.edges[at]
        if edge.visits:
            child = graph.nodes[edge.child]
            visits += edge.visits
            value -= edge.visits * child.value
            lead -= edge.visits * child.lead
            utility -= edge.visits * child.utility
            value_square += edge.visits * child.value_square
            lead_square += edge.visits * child.lead_square
            utility_square += edge.visits * child.utility_square
        at = edge.next_edge

    shape, own_utility = graph.nodes[node.shape_node], node.own_utility
    if visits:
        weight = visits**_ERROR_EXPONENT
        error = weight * (utility / visits - own_utility)
        shape.shape_error += error - node.error
        shape.shape_weight += weight - node.error_weight
        node.error, node.error_weight = error, weight
    if shape.shape_weight > 0:
        own_utility += tuning.shape_bias * shape.shape_error / shape.shape_weight

    node.visits = visits + 1
    node.value = (value + node.own_value) / node.visits
    node.lead = (lead + node.own_lead) / node.visits
    node.utility = (utility + own_utility) / node.visits
    node.value_square = (value_square + node.own_value**2) / node.visits
    node.lead_square = (lead_square + node.own_lead**2) / node.visits
    node.utility_square = (utility_square + own_utility**2) / node.visits


@inline_kernel
def _deviation(graph: Graph, index: int) -> float:
    """Of the utilities below a node, drawn towards the usual one while they are few."""
    node = graph.nodes[index]
    seen = node.visits * max(0.0, node.utility_square - node.utility**2)
    usual = _USUAL_DEVIATION_VISITS * _USUAL_DEVIATION**2
    return math.sqrt((seen + usual) / (node.visits - 1 + _USUAL_DEVIATION_VISITS))


@kernel
def next_edge(graph: Graph, index: int, tuning: Tuning) -> int:
    """The edge that a readout takes from a node, or NONE if it tries the node's `next_action`."""
    node = graph.nodes[index]
    visits, tried, at = 0, 0.0, node.first_edge
    while at != NONE:
        visits += graph.edges[at].visits + graph.edges[at].waiting
        tried += graph.edges[at].prior
        at = graph.edges[at].next_edge
    untried = node.utility - tuning.untried_penalty * math.sqrt(tried)
    scale = (tuning.exploration + 0.45 * math.log1p(visits / 500)) * math.sqrt(visits)
    scale *= 1 + tuning.variance_weight * (_deviation(graph, index) / _USUAL_DEVIATION - 1)

    best, highest, at = NONE, -math.inf, node.first_edge
    if node.next_action != NONE:
        highest = untried + scale * graph.prior[index, node.next_action]
    while at != NONE:
        edge = graph.edges[at]
        child = graph.nodes[edge.child]
        utility = -child.utility if child.visits else untried
        if edge.waiting:
            losses = tuning.virtual_loss * edge.waiting
            utility += (_WORST_UTILITY - utility) * losses / (losses + max(1, edge.visits))
        score = utility + scale * edge.prior / (1 + edge.visits + edge.waiting)
        if score > highest:
            best, highest = at, score
        at = edge.next_edge
    return signed(best)


@kernel
def edge_to_play(graph: Graph, index: int, tuning: Tuning) -> int:
    """NONE if no move from the node has been visited."""
    most, at = 0, graph.nodes[index].first_edge
    while at != NONE:
        most, at = max(most, graph.edges[at].visits), graph.edges[at].next_edge
    least = max(1.0, most * (_WELL_VISITED if tuning.bound_deviations else 1.0))
    best, highest, at = NONE, -math.inf, graph.nodes[index].first_edge
    while at != NONE:
        edge = graph.edges[at]
        if edge.visits >= least:
            error = _deviation(graph, signed(edge.child)) / math.sqrt(edge.visits)
            bound = -graph.nodes[edge.child].utility - tuning.bound_deviations * error
            if bound > highest:
                best, highest = at, bound
        at = edge.next_edge
    return signed(best)
