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
    """The inputs of B positions."""

    planes: np.ndarray  # [B, N, N, P] uint8
    komi: np.ndarray  # [B] float32


def _one_game(size: int, input_features: str, rng: np.random.Generator) -> list[np.ndarray]:
    """The positions of a game in which each side plays at random, but mostly on its half.

    Halves give the walls and territories of real games, which plain random moves never build.
    """
    area = size * size
    rows, cols = np.indices((size, size)).reshape(2, area) - (size - 1) / 2
    angle, firmness = rng.uniform(0, 2 * np.pi), rng.uniform(0, 3)
    leaning = firmness * np.tanh(rows * np.sin(angle) + cols * np.cos(angle) + rng.normal())
    position, found = Position(size), []
    for number in range(area):
        found.append(position.planes(input_features))
        liking = np.append(position.to_play * leaning + rng.gumbel(size=area), -1e9)
        action = np.where(position.legal_moves(), liking, -np.inf).argmax()
        passes = number > area / 2 and rng.random() < _PASS_RATE
        position.play(area if passes else int(action))
    return found


@functools.cache
def on_board(size: int, input_features: str) -> Samples:
    """Positions in random order, and at the end those in which each plane is fullest.

    A large chain in atari is rare, but it drives some channels far beyond their usual range.
    """
    rng = np.random.default_rng(0)
    count = _POSITIONS_ON_9X9 * 81 // max(81, size * size)
    games = count // _POSITIONS_IN_A_GAME
    played = np.concatenate([_one_game(size, input_features, rng) for _ in range(games)])
    fullest = np.unique(played.sum(axis=(1, 2)).argmax(axis=0))
    others = rng.permutation(np.setdiff1d(np.arange(len(played)), fullest))
    chosen = np.concatenate([others, fullest])[-count:]
    komi = rng.normal(scale=KOMI_REACH / 3, size=count).clip(-KOMI_REACH, KOMI_REACH)
    return Samples(played[chosen], komi.astype(np.float32))
