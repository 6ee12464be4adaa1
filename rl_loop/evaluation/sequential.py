"""Wald's sequential test of a match: is the lead `high` Elo, or only `low`?

After each batch of games it weighs the log-likelihood ratio of the two. A draw counts as half a win
and half a loss, which only makes it more careful.
"""

import math
from typing import Literal, NamedTuple, Self

from minigo.errors import InputError
from minigo.match.score import ELO_PER_LOGIT, Score

_ERROR_RATE = 0.05  # of either wrong answer
_BOUND = math.log((1 - _ERROR_RATE) / _ERROR_RATE)
_MAX_ELO = 1000

Decision = Literal["passed", "failed", "undecided"]


class SequentialTest(NamedTuple):
    """A player passes if its lead is `high` or more, and fails if it is `low` or less."""

    low: float
    high: float

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            low, high = map(float, text.split(","))
        except ValueError:
            low = high = math.nan
        if not -_MAX_ELO <= low < high <= _MAX_ELO:
            raise InputError(
                f"--sprt={text[:40]} must be two rising leads within ±{_MAX_ELO} Elo, such as 0,30"
            )
        return cls(low, high)

    def decision(self, score: Score) -> Decision:
        ratio = _log_likelihood(score, self.high) - _log_likelihood(score, self.low)
        if abs(ratio) < _BOUND:
            return "undecided"
        return "passed" if ratio > 0 else "failed"

    def describe(self, score: Score) -> str:
        low, high = f"{self.low:+g}", f"{self.high:+g}"
        return {
            "passed": f"The test is passed: the lead is nearer to {high} Elo than to {low}.",
            "failed": f"The test is failed: the lead is nearer to {low} Elo than to {high}.",
            "undecided": f"The test could not tell {low} Elo from {high} in these games.",
        }[self.decision(score)]


def _log_likelihood(score: Score, lead: float) -> float:
    logit = lead / ELO_PER_LOGIT
    return score.points * logit - score.games * math.log1p(math.exp(logit))
