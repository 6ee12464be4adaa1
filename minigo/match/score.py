"""The score of a match, and the Elo difference that it shows.

A player rated d points above another is expected to score 1 / (1 + 10^(-d / 400)). A draw counts
as half a win.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Z_95 = 1.96
ELO_PER_LOGIT = 400 / math.log(10)


class Score(NamedTuple):
    """One side's results in a match."""

    wins: int
    losses: int
    draws: int

    @classmethod
    def of(cls, match: Mapping[str, Any]) -> "Score":
        return cls(match["wins"], match["losses"], match["draws"])

    @classmethod
    def counted(cls, results: Sequence[int]) -> "Score":
        """From each game's result: 1 for a win, -1 for a loss and 0 for a draw."""
        return cls(wins=results.count(1), losses=results.count(-1), draws=results.count(0))

    def __str__(self) -> str:
        return f"{self.wins}-{self.losses}" + (f"-{self.draws}" if self.draws else "")

    def plus(self, other: "Score") -> "Score":
        return Score(*map(sum, zip(self, other, strict=True)))

    @property
    def flipped(self) -> "Score":
        """The other side's."""
        return Score(self.losses, self.wins, self.draws)

    @property
    def games(self) -> int:
        return self.wins + self.losses + self.draws

    @property
    def points(self) -> float:
        return self.wins + self.draws / 2


class Rating(NamedTuple):
    """An Elo rating, or a difference between two, with its 95% interval."""

    elo: float
    elo_low: float
    elo_high: float

    def __str__(self) -> str:
        return f"{self.elo:+.0f} Elo (95%: {self.elo_low:+.0f} to {self.elo_high:+.0f})"


def expected_share(lead: float) -> float:
    """The share of the points that goes to a player rated `lead` Elo above its opponent."""
    return (1 + math.tanh(lead / ELO_PER_LOGIT / 2)) / 2  # Unlike a power, it cannot overflow.


def match_rating(score: Score) -> Rating:
    """One side's lead, with Wilson's interval. One added draw keeps a clean sweep finite."""
    games = score.games + 1
    share = (score.points + 0.5) / games
    centre = share + Z_95**2 / (2 * games)
    margin = Z_95 * math.sqrt(share * (1 - share) / games + (Z_95 / (2 * games)) ** 2)
    low, high = ((centre + sign * margin) / (1 + Z_95**2 / games) for sign in (-1, 1))
    return Rating(*(ELO_PER_LOGIT * math.log(p / (1 - p)) for p in (share, low, high)))
