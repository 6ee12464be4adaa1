"""The ratings that best explain a set of matches, and what one more match would add to them.

This is a Bradley-Terry model: a player who is d logits ahead scores 1 / (1 + exp(-d)). Callers give
and get Elo.
"""

import functools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from minigo.match.score import ELO_PER_LOGIT, Z_95, Rating, Score

Name = TypeVar("Name", bound=Hashable)

# What is believed about the gap between two linked players, ahead of any game. It is wide, and
# matters only in keeping a clean sweep's rating finite.
LINK_STDDEV = 600.0


class _Sums(NamedTuple):
    """S weighted sums of ratings, in logits: `rows @ logits + offsets` for P fitted players."""

    rows: np.ndarray  # [S, P]
    offsets: np.ndarray  # [S], the part that comes from known players

    def at(self, logits: np.ndarray) -> np.ndarray:
        return self.rows @ logits + self.offsets


class Fit(Generic[Name]):
    """The ratings of some `players`, from their matches with each other and with `known` players.

    The two players of each link are taken to be within about `link_stddev` of each other. Links
    must tie every player to a known one. Methods take a weighted sum of ratings: `{a: 1}` is a's
    rating, and `{a: 1, b: -1}` is its lead over b.
    """

    def __init__(
        self,
        players: Sequence[Name],
        matches: Sequence[tuple[Name, Name, Score]],
        *,
        known: Mapping[Name, float],
        links: Iterable[tuple[Name, Name]],
        link_stddev: float = LINK_STDDEV,
    ) -> None:
        self._places = {player: place for place, player in enumerate(players)}
        self._known = known
        self._gaps = self._leads((first, second) for first, second, _ in matches)
        self._games = np.array([score.games for *_, score in matches], float)
        self._points = np.array([score.points for *_, score in matches], float)
        self._links = self._leads(links)
        self._link_weight = (ELO_PER_LOGIT / link_stddev) ** 2
        self._best = self._maximise(np.zeros(len(players)), free=np.ones(len(players), bool))

    def elo(self, player: Name) -> float:
        if player in self._places:
            return ELO_PER_LOGIT * float(self._best[self._places[player]])
        return self._known[player]

    def estimate(self, weights: Mapping[Name, float]) -> Rating:
        """A sum of ratings, with the interval that the fit's curvature gives."""
        elo = ELO_PER_LOGIT * float(self._sums([weights]).at(self._best)[0])
        margin = float(self.margins([weights])[0])
        return Rating(elo, elo - margin, elo + margin)

    def margins(self, sums: Sequence[Mapping[Name, float]]) -> np.ndarray:
        """Half the width of each sum's 95% interval."""
        return Z_95 * ELO_PER_LOGIT * np.sqrt(self._variances(self._sums(sums).rows))

    def rating(self, player: Name) -> Rating:
        """A player's rating, with an interval that is right after clean sweeps too.

        It holds every rating that fits nearly as well as the best, with the other players refitted
        (profile likelihood). So it is lopsided where games bound a rating from one side only.
        """
        if player not in self._places:
            return self.estimate({player: 1})
        place, best = self._places[player], self._best
        others = np.arange(len(best)) != place

        def bound(offset: float) -> float:
            logits = best.copy()
            for _ in range(30):
                logits[place] = best[place] + offset
                logits = self._maximise(logits, free=others)
                loss = self._log_posterior(best) - self._log_posterior(logits)
                deviations = math.sqrt(2 * loss)
                if abs(deviations - Z_95) < 1e-3:
                    break
                offset *= (Z_95 / deviations) ** 0.7  # They grow about linearly with the offset.
            return logits[place]

        guess = float(self.margins([{player: 1}])[0]) / ELO_PER_LOGIT
        logits = (best[place], bound(-guess), bound(guess))
        return Rating(*(float(ELO_PER_LOGIT * logit) for logit in logits))

    def narrowing(
        self,
        pairs: Sequence[tuple[Name, Name]],
        games: Sequence[int],
        sums: Sequence[Mapping[Name, float]],
    ) -> np.ndarray:
        """[pairs, sums]: the share of each sum's variance that a pair's `games` should remove.

        Games add the information w = games p (1 - p) along their gap d. That takes
        w cov(s, d)^2 / (1 + w var(d)) off the variance of a sum s.
        """
        gaps, targets = self._leads(pairs), self._sums(sums).rows
        doubt = self._variances(gaps.rows)
        damping = 1 / np.sqrt(1 + math.pi * doubt / 8)  # A gap in doubt may not be what it seems.
        expected = _expected_score(damping * gaps.at(self._best))
        information = np.asarray(games) * damping * expected * (1 - expected)
        shared = gaps.rows @ (self._covariance @ targets.T)
        removed = shared**2 * (information / (1 + information * doubt))[:, None]
        return removed / self._variances(targets)

    def _leads(self, pairs: Iterable[tuple[Name, Name]]) -> _Sums:
        return self._sums([{first: 1, second: -1} for first, second in pairs])

    def _sums(self, sums: Sequence[Mapping[Name, float]]) -> _Sums:
        found = _Sums(np.zeros((len(sums), len(self._places))), np.zeros(len(sums)))
        for row, weights in enumerate(sums):
            for player, weight in weights.items():
                if player in self._places:
                    found.rows[row, self._places[player]] = weight
                else:
                    found.offsets[row] += weight * self._known[player] / ELO_PER_LOGIT
        return found

    @functools.cached_property
    def _covariance(self) -> np.ndarray:
        return np.linalg.inv(self._curvature(self._best))

    def _variances(self, rows: np.ndarray) -> np.ndarray:
        return ((rows @ self._covariance) * rows).sum(axis=1)

    def _log_posterior(self, logits: np.ndarray) -> float:
        gaps, links = self._gaps.at(logits), self._links.at(logits)
        likelihood = self._points @ gaps - self._games @ np.logaddexp(0, gaps)
        return likelihood - self._link_weight * (links @ links) / 2

    def _gradient(self, logits: np.ndarray) -> np.ndarray:
        surprise = self._points - self._games * _expected_score(self._gaps.at(logits))
        pull = self._link_weight * self._links.at(logits)
        return self._gaps.rows.T @ surprise - self._links.rows.T @ pull

    def _curvature(self, logits: np.ndarray) -> np.ndarray:
        gaps, links = self._gaps.rows, self._links.rows
        expected = _expected_score(self._gaps.at(logits))
        information = self._games * expected * (1 - expected)
        return (gaps.T * information) @ gaps + self._link_weight * (links.T @ links)

    def _maximise(self, logits: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Newton's method over the ratings where `free`, [P], is set."""
        for _ in range(200):
            curvature = self._curvature(logits)[np.ix_(free, free)]
            step = np.zeros_like(logits)
            step[free] = np.linalg.solve(curvature, self._gradient(logits)[free])
            if np.abs(step).max(initial=0) < 1e-6:
                break
            # Far from the fit a whole step can overshoot, so no gap may move by more than 1.
            logits = logits + step / np.abs(self._gaps.rows @ step).max(initial=1.0)
        return logits


def _expected_score(gaps: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(gaps / 2)) / 2
