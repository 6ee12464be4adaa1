"""Elo ratings with 95% intervals for many players at once, from all their matches."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from minigo.match.score import ELO_PER_LOGIT, Z_95, Rating, Score

# What is believed about the gap between a player and the one before it, ahead of any game. It is
# wide, and matters only in keeping a clean sweep's rating finite.
_PRIOR_STDDEV = 600 / ELO_PER_LOGIT

Name = TypeVar("Name", bound=Hashable)


def rate_among(matches: Sequence[tuple[float, Score]]) -> Rating:
    """A player's rating from its scores against opponents of known ratings, the newest last."""
    newest = matches[-1][0]
    known = {index: elo - newest for index, (elo, _) in enumerate(matches)}
    last = len(matches) - 1
    lead = rate_last([last, -1], [(-1, at, score) for at, (_, score) in enumerate(matches)], known)
    return Rating(*(newest + elo for elo in lead))


def rate_last(
    players: Sequence[Name],
    matches: Sequence[tuple[Name, Name, Score]],
    known: Mapping[Name, float] | None = None,
) -> Rating:
    """The last player's lead over the first, by a Bradley-Terry fit of all matches at once.

    `players` go from oldest to newest. Other opponents must have a `known` lead over the first.
    The interval holds every rating that fits nearly as well as the best, with the other players
    refitted (profile likelihood). It is lopsided after clean sweeps, which bound a gap from below
    only.
    """
    fit = _Fit(players, matches, known or {})
    best = fit.maximise(np.zeros(len(players) - 1), free=slice(None))

    def bound(offset: float) -> float:
        logits = best.copy()
        for _ in range(30):
            logits[-1] = best[-1] + offset
            logits = fit.maximise(logits, free=slice(-1))
            deviations = math.sqrt(2 * (fit.log_posterior(best) - fit.log_posterior(logits)))
            if abs(deviations - Z_95) < 1e-3:
                break
            offset *= (Z_95 / deviations) ** 0.7  # Deviations grow about linearly with the offset.
        return logits[-1]

    return Rating(*(float(ELO_PER_LOGIT * x) for x in (best[-1], bound(-1.0), bound(1.0))))


class _Fit:
    """How well ratings explain the matches. Ratings are logits, without the first player's 0."""

    def __init__(
        self,
        players: Sequence[Name],
        matches: Sequence[tuple[Name, Name, Score]],
        known: Mapping[Name, float],
    ) -> None:
        unit = dict(zip(players, np.eye(len(players))[:, 1:], strict=True))
        # Each row of these picks one difference out of the ratings.
        self._pairings = np.array(
            [unit[first] - unit.get(second, 0) for first, second, _ in matches]
        )
        self._offsets = np.array(
            [0 if second in unit else known[second] / ELO_PER_LOGIT for _, second, _ in matches]
        )
        successions = np.diff([unit[player] for player in players], axis=0)
        self._prior = successions.T @ successions / _PRIOR_STDDEV**2
        self._games = np.array([score.games for *_, score in matches])
        self._points = np.array([score.points for *_, score in matches])

    def log_posterior(self, logits: np.ndarray) -> float:
        gaps = self._pairings @ logits - self._offsets
        likelihood = self._points @ gaps - self._games @ np.logaddexp(0, gaps)
        return likelihood - logits @ self._prior @ logits / 2

    def maximise(self, logits: np.ndarray, free: slice) -> np.ndarray:
        """Newton's method over the `free` ratings."""
        pairings, games = self._pairings, self._games
        for _ in range(200):
            expected = (1 + np.tanh((pairings @ logits - self._offsets) / 2)) / 2
            gradient = pairings.T @ (self._points - games * expected) - self._prior @ logits
            curvature = (pairings.T * (games * expected * (1 - expected))) @ pairings + self._prior
            step = np.zeros_like(logits)
            step[free] = np.linalg.solve(curvature[free, free], gradient[free])
            if np.abs(step).max() < 1e-6:
                break
            # Far from the fit a whole step can overshoot, so no pairing may move by more than 1.
            logits = logits + step / max(1.0, np.abs(pairings @ step).max())
        return logits
