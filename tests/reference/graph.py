"""The graph search from its formulas: one readout at a time, with nodes in a dict."""

import math

import numpy as np

from tests.reference.gumbel import softmax


class Node:
    """Utilities are those of the player to move."""

    def __init__(self, game):
        self.game, self.prior = game, {}
        self.children, self.visits = {}, {}


class NaiveGraph:
    def __init__(self, game, evaluator, tuning):
        self.evaluator, self.tuning, self.nodes, self.expected = evaluator, tuning, {}, None
        self.root = self._node(game)
        self._evaluate(self.root)

    def read_out(self):
        path, game = [self.root], self.root.game
        while path[-1].prior:
            node = path[-1]
            action = self._next_action(node)
            game = game.play(action)
            if action not in node.children:
                node.children[action] = self._node(game)
            node.visits[action] = node.visits.get(action, 0) + 1
            path.append(node.children[action])
        leaf = path.pop()
        if not hasattr(leaf, "own"):
            self._evaluate(leaf)
        for node in reversed(path):
            self._recompute(node)

    def action(self):
        root, most = self.root, max(self.root.visits.values())

        def bound(action):
            error = self._deviation(root.children[action]) / math.sqrt(root.visits[action])
            return -root.children[action].utility - self.tuning.bound_deviations * error

        return max((action for action, n in root.visits.items() if n >= 0.15 * most), key=bound)

    def _node(self, game):
        is_pass = [move == game.size**2 for move in game.moves[-2:]]
        passes = is_pass[-1] * sum(is_pass) if is_pass else 0
        key = (game.history[-1], len(game.moves), passes, tuple(game.legal_moves()))
        if key not in self.nodes:
            self.nodes[key] = Node(game)
        return self.nodes[key]

    def _evaluate(self, node):
        game, tuning = node.game, self.tuning
        if game.has_ended():
            lead = game.to_play * game.score()
            value = np.sign(lead)
        else:
            answer = self.evaluator.evaluate(game.planes()[None], [-game.to_play * game.komi])
            value, lead = float(answer.value[0]), float(answer.score[0])
            legal = np.flatnonzero(game.legal_moves())
            prior = softmax(answer.policy_logits[0, legal].astype(float) / tuning.prior_temperature)
            node.prior = dict(zip(legal.tolist(), prior, strict=True))
        if self.expected is None:
            self.expected = game.to_play * lead
        steady = math.atan(lead / (2 * game.size))
        centred = math.atan((lead - game.to_play * self.expected) / (0.75 * game.size))
        score = tuning.steady_score * steady + tuning.centred_score * centred
        node.own = value + 2 / math.pi * score
        self._recompute(node)

    def _recompute(self, node):
        node.n, node.utility, node.square = 1, node.own, node.own**2
        if not node.visits:
            return
        n = np.array(list(node.visits.values()))
        q = np.array([-node.children[action].utility for action in node.visits])
        squares = np.array([node.children[action].square for action in node.visits])
        z = (q - np.average(q, weights=n)) * 1.5**0.5 * n**0.25
        shares = n * (0.5 + z / (2 * np.sqrt(2 + z**2))) ** self.tuning.bad_move_discount
        weights = [1, *(shares / shares.sum() * n.sum())]
        node.n = 1 + n.sum()
        node.utility = np.average([node.own, *q], weights=weights)
        node.square = np.average([node.own**2, *squares], weights=weights)

    def _deviation(self, node):
        return math.sqrt((node.n * (node.square - node.utility**2) + 2 * 0.4**2) / (node.n + 1))

    def _next_action(self, node):
        tuning, passing, visits = self.tuning, node.game.size**2, sum(node.visits.values())
        if not visits:
            is_answer = node.game.moves[-1:] == (passing,)
            return passing if is_answer else max(node.prior, key=node.prior.get)
        tried = sum(node.prior[action] for action in node.visits)
        untried = node.utility - tuning.untried_penalty * math.sqrt(tried)
        c = tuning.exploration + 0.45 * math.log(1 + visits / 500)

        def score(action):
            q = -node.children[action].utility if action in node.children else untried
            return q + c * node.prior[action] * math.sqrt(visits) / (1 + node.visits.get(action, 0))

        return max(node.prior, key=score)
