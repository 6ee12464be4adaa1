"""Gumbel search as the paper states it: recursive, with dense arrays and explicit halving."""

import math

import numpy as np


def softmax(logits):
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


class Node:
    def __init__(self, game, evaluator, config):
        self.game, self.evaluator, self.config = game, evaluator, config
        self.children = {}
        self.visits = np.zeros(game.size**2 + 1)
        self.sums = np.zeros((game.size**2 + 1, 2))  # value and utility, for this node's mover
        if game.has_ended():
            lead = game.to_play * game.score()
            value = np.sign(lead)
        else:
            answer = evaluator.evaluate(game.planes()[None], [-game.to_play * game.komi])
            value, lead = float(answer.value[0]), float(answer.score[0])
            self.allowed = self._allowed()
            self.logits = np.where(self.allowed, answer.policy_logits[0].astype(float), -np.inf)
        bonus = config.score_utility * 2 / math.pi * math.atan(lead / (4 / 3 * game.size))
        self.own = np.array([value, value + bonus])

    def _allowed(self):
        game, area = self.game, self.game.size**2
        moves = [game.objection(p) is None and not game.is_true_eye(p) for p in game.points]
        may_pass = not any(moves) or game.moves[-1:] == (area,) or len(game.moves) >= area // 2
        return np.array([*moves, may_pass])

    def sigma(self):
        seen, prior = self.visits > 0, softmax(self.logits)
        q = self.sums[:, 1] / np.maximum(self.visits, 1)
        mean = np.average(q[seen], weights=prior[seen]) if seen.any() else 0
        q[~seen] = (self.own[1] + self.visits.sum() * mean) / (1 + self.visits.sum())
        spread = max(np.ptp(q[self.allowed]), 0.25)
        return (50 + self.visits.max()) * self.config.q_weight * q / spread

    def policy(self):
        return softmax(self.logits + self.sigma())

    def visit(self, action):
        """One readout through `action`. Returns its value and utility for this node's mover."""
        child = self.children.get(action)
        if child is None:
            child = self.children[action] = Node(
                self.game.play(action), self.evaluator, self.config
            )
            result = -child.own
        elif child.game.has_ended():
            result = -child.own
        else:
            lag = child.policy() - child.visits / (1 + child.visits.sum())
            result = -child.visit(int(np.where(child.allowed, lag, -np.inf).argmax()))
        self.visits[action] += 1
        self.sums[action] += result
        return result


def search(game, evaluator, config, noise):
    """Returns the move, the improved policy and the value."""
    root = Node(game, evaluator, config)

    def best(actions):
        scores = noise + root.logits + root.sigma()
        return max(actions, key=lambda action: scores[action])

    pool = np.flatnonzero(root.allowed).tolist()
    survivors = min(config.candidates, len(pool))
    phases = max(1, math.ceil(math.log2(survivors)))
    while root.visits.sum() < config.num_readouts:
        for _ in range(max(1, config.num_readouts // (phases * survivors))):
            # A round gives one visit each to the best of those that the last round visited.
            waiting, pool = pool, []
            while len(pool) < survivors and root.visits.sum() < config.num_readouts:
                pool.append(best(set(waiting) - set(pool)))
                root.visit(pool[-1])
        survivors = max(min(2, survivors), survivors // 2)

    seen, policy = root.visits > 0, root.policy()
    value = np.average(root.sums[seen, 0] / root.visits[seen], weights=policy[seen])
    return best(np.flatnonzero(root.visits == root.visits.max())), policy, value
