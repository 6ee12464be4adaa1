"""PUCT as Minigo has it: which move to try next, which to play, and what to learn.

For a node with n visits, its own included, and utility v, and a move with prior P whose N visits
sum to W for the mover:

    first = clamp(v - value_init_penalty, -1, 1)
    Q     = (first + W - virtual losses) / (1 + N)
    c     = 2 * (ln((1 + n + c_puct_base) / c_puct_base) + c_puct_init)
    U     = c * P * sqrt(max(1, n - 1)) / (1 + N)

A readout takes the move with the most Q + U. The root's most visited move is played, and the shares
of the visits are the policy target.
"""

import math
from typing import NamedTuple

import numpy as np

from minigo.jit import inline_kernel, kernel
from minigo.search.tree import NO_NODE, ROOT, Tree, best_allowed


class Settings(NamedTuple):
    """The part of `SearchConfig` that the formulas read."""

    c_puct_base: float
    c_puct_init: float
    value_init_penalty: float
    target_pruning: bool


@inline_kernel
def _first_utility(tree: Tree, parent: int, settings: Settings) -> float:
    # The clamp is as wide as the parent's utility, which the score may take past 1.
    utility = tree.nodes[parent].utility
    return max(utility - settings.value_init_penalty, min(utility, -1.0))


@inline_kernel
def _exploration(visits: int, settings: Settings) -> float:
    base = settings.c_puct_base
    return 2 * (math.log((1 + visits + base) / base) + settings.c_puct_init)


@inline_kernel
def _q(tree: Tree, child: int, first: float) -> float:
    node = tree.nodes[child]
    return (first - node.utility_sum - node.virtual_losses) / (1 + node.visits)


@kernel
def next_action(tree: Tree, parent: int, settings: Settings, scores: np.ndarray) -> int:
    """Fills `scores`, [A] float64, with Q + U, and returns the best allowed move."""
    prior, visits = tree.prior[parent], tree.nodes[parent].visits
    first = _first_utility(tree, parent, settings)
    scale = _exploration(visits, settings) * math.sqrt(max(1, visits - 1))
    for action in range(len(scores)):
        scores[action] = first + scale * prior[action]
    child = tree.nodes[parent].first_child
    while child != NO_NODE:
        node = tree.nodes[child]
        bonus = scale * prior[node.action] / (1 + node.visits)
        scores[node.action] = _q(tree, child, first) + bonus
        child = node.next_sibling
    return best_allowed(scores, prior)


@kernel
def conclude(tree: Tree, settings: Settings, scores: np.ndarray, policy: np.ndarray) -> int:
    """Fills `policy`, which is all 0, with the target, and returns the move to play.

    Q + U decides between equally visited moves. Target pruning takes from each other move the
    visits that it would not have had without noise, given the Q that it has now:

        N = min(N, floor(c * P * sqrt(n) / (the best move's Q + U - Q)))
    """
    best, most = next_action(tree, ROOT, settings, scores), 0
    child = tree.nodes[ROOT].first_child
    while child != NO_NODE:
        node = tree.nodes[child]
        policy[node.action] = node.visits
        rank = node.visits, scores[node.action], -node.action
        if rank > (most, scores[best], -best) and tree.prior[ROOT, node.action] > 0:
            best, most = node.action, node.visits
        child = node.next_sibling
    visits, first = tree.nodes[ROOT].visits, _first_utility(tree, ROOT, settings)
    scale = _exploration(visits, settings) * math.sqrt(visits)
    child = tree.nodes[ROOT].first_child
    while child != NO_NODE and settings.target_pruning:
        action = tree.nodes[child].action
        gap = scores[best] - _q(tree, child, first)
        if action != best and gap > 0:
            policy[action] = min(policy[action], np.floor(scale * tree.prior[ROOT, action] / gap))
        child = tree.nodes[child].next_sibling
    policy[best] = max(1.0, policy[best])
    total = policy.sum()
    for action in range(len(policy)):
        policy[action] /= total
    return best
