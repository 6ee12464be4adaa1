"""Positions on which to measure a network's activations. They are the same in every process."""

import functools
from typing import NamedTuple

import numpy as np

from minigo.go.position import Position

# Larger boards get fewer positions, with as many points in all.
_POSITIONS_ON_9X9 = 256
_POSITIONS_IN_A_GAME = 8
_PASS_RATE = 0.1  # in the second half of a game
# Beyond this many points of komi, activations could leave the range that the samples show.
KOMI_REACH = 30.0


class Samples(NamedTuple):
    """The inputs of B positions, in random order."""

    planes: np.ndarray  # [B, N, N, P] uint8
    komi: np.ndarray  # [B] float32


def _one_game(size: int, input_features: str, rng: np.random.Generator) -> list[np.ndarray]:
    """Positions from all through a game in which each side plays at random, but mostly on its half.

    Halves give the walls and territories of real games, which plain random moves never build.
    """
    area = size * size
    rows, cols = np.indices((size, size)).reshape(2, area) - (size - 1) / 2
    angle, firmness = rng.uniform(0, 2 * np.pi), rng.uniform(0, 3)
    leaning = firmness * np.tanh(rows * np.sin(angle) + cols * np.cos(angle) + rng.normal())
    position, found = Position(size), []
    wanted = set(rng.choice(area, _POSITIONS_IN_A_GAME, replace=False).tolist())
    for number in range(max(wanted) + 1):
        if number in wanted:
            found.append(position.planes(input_features))
        liking = np.append(position.to_play * leaning + rng.gumbel(size=area), -1e9)
        action = np.where(position.legal_moves(), liking, -np.inf).argmax()
        passes = number > area / 2 and rng.random() < _PASS_RATE
        position.play(area if passes else int(action))
    return found


@functools.cache
def on_board(size: int, input_features: str) -> Samples:
    rng = np.random.default_rng(0)
    games = _POSITIONS_ON_9X9 * 81 // max(81, size * size) // _POSITIONS_IN_A_GAME
    planes = np.concatenate([_one_game(size, input_features, rng) for _ in range(games)])
    komi = rng.normal(scale=KOMI_REACH / 3, size=len(planes)).clip(-KOMI_REACH, KOMI_REACH)
    return Samples(rng.permutation(planes), komi.astype(np.float32))
