"""Gumbel search: which move to try next, which to play, and what to learn.

Danihelka et al., "Policy improvement by planning with Gumbel", ICLR 2022. With prior p, raw
utility v, visits N(a) that sum to N, and mean utilities q:

    v_mix    = (v + N * sum(p q) / sum(p)) / (1 + N), summing over visited moves
    Q(a)     = q(a) if a was visited, else v_mix
    sigma(a) = (50 + max N(b)) * q_scale * (Q(a) - max Q) / max(max Q - min Q, 0.25)
    pi       = softmax(log p + sigma)

The root halves a set of candidates by noise + log p + sigma. Other nodes take the move whose
share of the visits lags pi the most. pi at the root is the policy target.
"""

import math

import numpy as np

from minigo.jit import kernel
from minigo.search.tree import NO_NODE, ROOT, Tree, best_allowed, mean_utility

_C_VISIT = 50.0
# Without a floor on the spread of Q, rescaling would blow the noise of a level position up to a
# confident preference.
_MIN_SPREAD = 0.25


@kernel
def scheduled_visits(candidates: int, readouts: int, done: int) -> int:
    """Sequential halving: readout number `done` goes to a root move with this many visits."""
    if candidates == 1:
        return done
    phases = math.ceil(math.log2(candidates))
    survivors = candidates
    visits = 0
    while True:
        rounds = max(1, readouts // (phases * survivors))
        if done < rounds * survivors:
            return visits + done // survivors
        done -= rounds * survivors
        visits += rounds
        survivors = max(2, survivors // 2)


@kernel
def _sigma_terms(tree: Tree, parent: int, q_scale: float) -> tuple[float, float, float]:
    """Returns (v_mix, best, slope), where sigma(a) = slope * (Q(a) - best)."""
    node = tree.nodes[parent]
    low, best = math.inf, -math.inf
    visited_prior = weighted = 0.0
    most_visits = children = 0
    child = node.first_child
    while child != NO_NODE:
        q, prior = mean_utility(tree, child), tree.prior[parent, tree.nodes[child].action]
        low, best = min(low, q), max(best, q)
        visited_prior += prior
        weighted += prior * q
        most_visits = max(most_visits, tree.nodes[child].visits)
        children += 1
        child = tree.nodes[child].next_sibling
    v_mix = node.utility
    if children > 0:
        v_mix = (v_mix + (node.visits - 1) * weighted / visited_prior) / node.visits
    if children < node.num_actions:
        low, best = min(low, v_mix), max(best, v_mix)
    else:
        v_mix = low  # No move takes it, and this keeps its exponential finite.
    return v_mix, best, (_C_VISIT + most_visits) * q_scale / max(best - low, _MIN_SPREAD)


@kernel
def improved_policy(tree: Tree, parent: int, q_scale: float, policy: np.ndarray) -> None:
    """Fills `policy`, [A] float64, with pi."""
    v_mix, best, slope = _sigma_terms(tree, parent, q_scale)
    prior = tree.prior[parent]
    unvisited = math.exp(slope * (v_mix - best))
    for action in range(len(policy)):
        policy[action] = prior[action] * unvisited
    child = tree.nodes[parent].first_child
    while child != NO_NODE:
        action = tree.nodes[child].action
        policy[action] = prior[action] * math.exp(slope * (mean_utility(tree, child) - best))
        child = tree.nodes[child].next_sibling
    scale = 1 / policy.sum()
    for action in range(len(policy)):
        policy[action] *= scale


@kernel
def interior_action(tree: Tree, parent: int, q_scale: float, scores: np.ndarray) -> int:
    """argmax of pi(a) - N(a) / (1 + N). `scores`, [A] float64, is scratch."""
    child = tree.nodes[parent].first_child
    if child == NO_NODE:  # Then pi is the prior.
        return best_allowed(tree.prior[parent], tree.prior[parent])
    improved_policy(tree, parent, q_scale, scores)
    while child != NO_NODE:
        scores[tree.nodes[child].action] -= tree.nodes[child].visits / tree.nodes[parent].visits
        child = tree.nodes[child].next_sibling
    return best_allowed(scores, tree.prior[parent])


@kernel
def root_action(
    tree: Tree, visits: int, odds: np.ndarray, q_scale: float, scores: np.ndarray
) -> int:
    """The best root move among those with exactly `visits`.

    `odds`, [A], is exp(noise), which spares a logarithm for each move. `scores` is scratch.
    """
    prior, child = tree.prior[ROOT], tree.nodes[ROOT].first_child
    if visits == 0:  # Unvisited moves share one sigma, so it cannot change their order.
        for action in range(len(scores)):
            scores[action] = odds[action] * prior[action]
        while child != NO_NODE:
            scores[tree.nodes[child].action] = -math.inf
            child = tree.nodes[child].next_sibling
        return best_allowed(scores, prior)
    _, best, slope = _sigma_terms(tree, ROOT, q_scale)
    choice, top = -1, -math.inf
    while child != NO_NODE:
        action = tree.nodes[child].action
        if tree.nodes[child].visits == visits:
            sigma = slope * (mean_utility(tree, child) - best)
            score = math.log(odds[action] * prior[action]) + sigma
            if score > top or (score == top and action < choice):
                choice, top = action, score
        child = tree.nodes[child].next_sibling
    return choice


@kernel
def conclude(tree: Tree, odds: np.ndarray, q_scale: float, policy: np.ndarray) -> tuple[int, float]:
    """Fills `policy` with the root's pi, and returns the move to play and the mover's value.

    The value averages the visited moves by pi. The root's own mean would be too low, since
    halving visits bad candidates on purpose.
    """
    improved_policy(tree, ROOT, q_scale, policy)
    most_visits = 0
    weight = weighted = 0.0
    child = tree.nodes[ROOT].first_child
    while child != NO_NODE:
        node = tree.nodes[child]
        most_visits = max(most_visits, node.visits)
        weight += policy[node.action]
        weighted -= policy[node.action] * node.value_sum / node.visits
        child = node.next_sibling
    action = root_action(tree, most_visits, odds, q_scale, policy)
    improved_policy(tree, ROOT, q_scale, policy)
    return action, weighted / weight if weight > 0 else tree.nodes[ROOT].value
