"""Elo ratings with 95% intervals, for one match and for a whole run.

A player rated d points above another is expected to score 1 / (1 + 10^(-d / 400)). A draw counts
as half a win.
"""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

Z_95 = 1.96
_ELO_PER_LOGIT = 400 / math.log(10)
# What is believed about the gap between a player and the one before it, ahead of any game. It is
# wide, and matters only in keeping a clean sweep's rating finite.
_PRIOR_STDDEV = 600 / _ELO_PER_LOGIT

Name = TypeVar("Name", bound=Hashable)


class Score(NamedTuple):
    wins: int
    losses: int
    draws: int

    @property
    def games(self) -> int:
        return self.wins + self.losses + self.draws

    @property
    def points(self) -> float:
        return self.wins + self.draws / 2


class Rating(NamedTuple):
    elo: float
    elo_low: float
    elo_high: float


def match_rating(score: Score) -> Rating:
    """One side's lead, with Wilson's interval. One added draw keeps a clean sweep finite."""
    games = score.games + 1
    share = (score.points + 0.5) / games
    centre = share + Z_95**2 / (2 * games)
    margin = Z_95 * math.sqrt(share * (1 - share) / games + (Z_95 / (2 * games)) ** 2)
    low, high = ((centre + sign * margin) / (1 + Z_95**2 / games) for sign in (-1, 1))
    return Rating(*(_ELO_PER_LOGIT * math.log(p / (1 - p)) for p in (share, low, high)))


def fit_ratings(
    players: Sequence[Name], matches: Sequence[tuple[Name, Name, Score]]
) -> dict[Name, Rating]:
    """Fits all matches at once (Bradley-Terry, by Newton's method), with `players[0]` at 0.

    `players` go from oldest to newest. Intervals come from the curvature at the best fit.
    """
    unit = dict(zip(players, np.eye(len(players))[:, 1:], strict=True))
    # Each row of these picks one difference out of the free ratings.
    pairings = np.array([unit[first] - unit[second] for first, second, _ in matches])
    successions = np.diff([unit[player] for player in players], axis=0)
    prior = successions.T @ successions / _PRIOR_STDDEV**2
    games = np.array([score.games for *_, score in matches])
    points = np.array([score.points for *_, score in matches])

    logits = np.zeros(len(players) - 1)
    for _ in range(200):
        expected = (1 + np.tanh(pairings @ logits / 2)) / 2
        gradient = pairings.T @ (points - games * expected) - prior @ logits
        curvature = (pairings.T * (games * expected * (1 - expected))) @ pairings + prior
        step = np.linalg.solve(curvature, gradient)
        # Far from the fit a whole step can overshoot, so no pairing may move by more than 1.
        logits += step / max(1.0, np.abs(pairings @ step).max())
        if np.abs(step).max() < 1e-6:
            break
    elos = [0.0, *(_ELO_PER_LOGIT * logits)]
    margins = [0.0, *(Z_95 * _ELO_PER_LOGIT * np.sqrt(np.diag(np.linalg.inv(curvature))))]
    return {
        player: Rating(float(elo), float(elo - margin), float(elo + margin))
        for player, elo, margin in zip(players, elos, margins, strict=True)
    }
