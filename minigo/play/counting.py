"""Counts a game as people do: dead stones come off the board without being captured."""

from typing import NamedTuple

import numpy as np

from minigo import symmetries
from minigo.evaluator import Evaluator
from minigo.go import playouts
from minigo.go.position import Position

_PLAYOUTS = 100
_DEAD_BELOW = -0.1  # The mean ownership of a chain's points, for its own colour.


class Count(NamedTuple):
    """The status of each chain, and the score that follows from it."""

    alive: list[list[int]]  # chains, those in seki included
    dead: list[list[int]]
    score: float  # Black's lead by area, after komi


def network_ownership(position: Position, evaluator: Evaluator) -> np.ndarray:
    """[N*N] for Black, averaged over the symmetries."""
    size, planes = position.board_size, position.planes(evaluator.input_features)
    turns = symmetries.permutations(size)[:, :-1]
    turned = planes.reshape(size * size, -1)[turns].reshape(len(turns), *planes.shape)
    komi = np.full(len(turns), -position.to_play * position.board.komi)
    answers = evaluator.evaluate(turned, komi).ownership
    return position.to_play * np.take_along_axis(answers, turns.argsort(), 1).mean(0)


def count(position: Position, evaluator: Evaluator) -> Count:
    """Pass-alive areas are certain. Elsewhere the network and random playouts have equal say.

    Playouts keep the count sound on a board that the network was not trained for, and for Minigo's
    architecture, which has no ownership.
    """
    stones, settled = position.stones.ravel(), position.pass_alive().ravel()
    played_out = playouts.mean_ownership(position.board, _PLAYOUTS, np.random.default_rng(0))
    owner = np.where(settled, settled, (played_out + network_ownership(position, evaluator)) / 2)
    alive: list[list[int]] = []
    dead: list[list[int]] = []
    for chain in position.chains():
        (dead if (owner[chain] * stones[chain]).mean() < _DEAD_BELOW else alive).append(chain)
    cleared = position.copy()
    cleared.set_up({point: 0 for chain in dead for point in chain}, position.to_play)
    return Count(alive, dead, cleared.score())
