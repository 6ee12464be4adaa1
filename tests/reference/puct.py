"""PUCT from the formulas: node objects, dense arrays, and every value from Black's side."""

import math

import numpy as np

from tests.reference.gumbel import softmax


class Node:
    def __init__(self, game):
        self.game, self.children, self.prior, self.n = game, {}, None, 0
        self.total = 0.0  # of the values backed up through here
        self.visits, self.sums = np.zeros((2, game.size**2 + 1))

    def expand(self, evaluator, config):
        game = self.game
        answer = evaluator.evaluate(game.planes()[None], [-game.to_play * game.komi])
        self.legal = np.array(game.legal_moves())
        self.prior = softmax(np.where(self.legal, answer.policy_logits[0].astype(float), -np.inf))
        value = game.to_play * float(answer.value[0])
        self.sums[:] = np.clip(value - game.to_play * config.value_init_penalty, -1, 1)
        return value

    def c(self, config):
        return 2 * (
            math.log((1 + self.n + config.c_puct_base) / config.c_puct_base) + config.c_puct_init
        )

    def q(self):
        return self.game.to_play * self.sums / (1 + self.visits)

    def scores(self, config):
        u = self.c(config) * self.prior * math.sqrt(max(1, self.n - 1)) / (1 + self.visits)
        return np.where(self.legal, self.q() + u, -np.inf)


def _descend(root, config):
    """The path as (node, action) pairs, and its leaf."""
    node, path, passing = root, [], root.game.size**2
    while node.prior is not None:
        try_pass = node.game.moves[-1:] == (passing,) and passing not in node.children
        action = passing if try_pass else int(node.scores(config).argmax())
        if action not in node.children:
            node.children[action] = Node(node.game.play(action))
        path.append((node, action))
        node = node.children[action]
    return path, node


def _back_up(path, leaf, value):
    for node, action in path:
        node.visits[action] += 1
        node.sums[action] += value
    for node in [leaf, *(node for node, _ in path)]:
        node.n += 1
        node.total += value


def _virtual_loss(path, amount):
    for node, action in path:
        node.sums[action] -= amount * node.game.to_play


def search(root, evaluator, config, rng=None):
    """Adds `num_readouts` visits, with noise if there is an `rng`. Returns the move and target."""
    if root.prior is None:
        _back_up([], root, root.expand(evaluator, config))
    clean, goal = root.prior.copy(), root.n + config.num_readouts
    if rng:
        noise = rng.dirichlet([0.03 * 361 / root.game.size**2] * root.legal.sum())
        root.prior[root.legal] += config.dirichlet_noise_weight * (noise - clean[root.legal])
    while root.n < goal:
        waiting, paths = {}, []
        for _ in range(2 * config.parallel_readouts):
            if len(waiting) == config.parallel_readouts or root.n + len(waiting) == goal:
                break
            path, leaf = _descend(root, config)
            if leaf.game.has_ended():
                _back_up(path, leaf, np.sign(leaf.game.score()))
            else:
                _virtual_loss(path, 1)
                paths.append(path)
                waiting[leaf] = path
        for path in paths:
            _virtual_loss(path, -1)
        for leaf, path in waiting.items():
            _back_up(path, leaf, leaf.expand(evaluator, config))

    scores, visits = root.scores(config), root.visits.copy()
    best = max(range(len(visits)), key=lambda action: (visits[action], scores[action]))
    if config.target_pruning:
        for action in set(np.flatnonzero(visits)) - {best}:
            if (gap := scores[best] - root.q()[action]) > 0:
                earned = root.c(config) * root.prior[action] * math.sqrt(root.n) / gap
                visits[action] = min(visits[action], math.floor(earned))
    root.prior = clean
    return best, visits
