"""A node's utility, the move that a readout tries, and the move that is played.

The methods are KataGo's (docs/KataGoMethods.md and docs/GraphSearch.md in its repository). For a
position with value v and lead x, on a board of width w:

    own utility = v + steady_score * s(x / 2w) + centred_score * s((x - expected lead) / 0.75w)
    s(y)        = 2 / pi * atan(y)

A node's utility U is the mean of its own, which counts as one visit, and its children's, which
share the other visits. It is computed afresh at each visit: running sums would miss what a child
learns through other parents. A move with n visits, whose utility Q lies d above the mean Q of all
visits, has a share in proportion to

    n * (1/2 + z / (2 sqrt(2 + z^2))) ^ bad_move_discount,  where z = d * sqrt(1.5 sqrt(n))

The bracket is roughly the chance that it is truly above the mean. So exploring bad moves does less
to drag U down.

The prior P is the network's, softened by a temperature. With N visits in all, a readout takes the
move that has the most

    Q + (exploration + 0.45 ln(1 + N / 500)) * P * sqrt(N) / (1 + n)
    Q = the child's utility, or for an untried move U - untried_penalty * sqrt(the tried moves' P)

Among the well-visited moves, that with the highest lower bound on its utility is played.
"""

import math
from typing import NamedTuple

from minigo.jit import inline_kernel, kernel, signed
from minigo.search.graph.store import NONE, Graph

_USUAL_DEVIATION = 0.4  # of a node's utilities
_USUAL_DEVIATION_VISITS = 2.0  # The weight of that guess, beside those that were seen.
_WELL_VISITED = 0.15  # of the visits of the most visited move
_WORST_UTILITY = -1.4


class Tuning(NamedTuple):
    """The constants of the formulas. docs/engine.md has what each method is worth."""

    exploration: float = 0.7
    untried_penalty: float = 0.05
    prior_temperature: float = 1.3
    bad_move_discount: float = 0.5  # 0 weighs moves by their visits alone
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


@inline_kernel
def _visits_and_mean_utility(graph: Graph, index: int) -> tuple[int, float]:
    """Of a node's moves."""
    visits, total, at = 0, 0.0, graph.nodes[index].first_edge
    while at != NONE:
        edge = graph.edges[at]
        if edge.visits:
            visits += edge.visits
            total -= edge.visits * graph.nodes[edge.child].utility
        at = edge.next_edge
    return visits, total / max(1, visits)


@inline_kernel
def _weight(visits: int, above_mean: float, tuning: Tuning) -> float:
    z = above_mean * math.sqrt(1.5 * math.sqrt(visits))
    chance = 0.5 + 0.5 * z / math.sqrt(2 + z * z)
    return visits * math.pow(chance, tuning.bad_move_discount)


@kernel
def recompute(graph: Graph, index: int, tuning: Tuning) -> None:
    """Sets a node's visits and means from its own view and its children's."""
    node = graph.nodes[index]
    visits, mean = _visits_and_mean_utility(graph, index)
    weights = value = lead = utility = value_square = lead_square = utility_square = 0.0
    at = node.first_edge
    while at != NONE:
        edge = graph.edges[at]
        if edge.visits:
            child = graph.nodes[edge.child]
            weight = _weight(edge.visits, -child.utility - mean, tuning)
            weights += weight
            value -= weight * child.value
            lead -= weight * child.lead
            utility -= weight * child.utility
            value_square += weight * child.value_square
            lead_square += weight * child.lead_square
            utility_square += weight * child.utility_square
        at = edge.next_edge

    scale = visits / weights if visits else 0.0  # from weights back to visits
    node.visits = visits + 1
    node.value = (scale * value + node.own_value) / node.visits
    node.lead = (scale * lead + node.own_lead) / node.visits
    node.utility = (scale * utility + node.own_utility) / node.visits
    node.value_square = (scale * value_square + node.own_value**2) / node.visits
    node.lead_square = (scale * lead_square + node.own_lead**2) / node.visits
    node.utility_square = (scale * utility_square + node.own_utility**2) / node.visits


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


@inline_kernel
def _deviation(graph: Graph, index: int) -> float:
    """Of the utilities below a node, drawn towards the usual one while they are few."""
    node = graph.nodes[index]
    seen = node.visits * max(0.0, node.utility_square - node.utility**2)
    usual = _USUAL_DEVIATION_VISITS * _USUAL_DEVIATION**2
    return math.sqrt((seen + usual) / (node.visits - 1 + _USUAL_DEVIATION_VISITS))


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
