"""The difference between two variants, with an interval that includes the spread between seeds."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal, NamedTuple

from minigo.match.score import Z_95

# The 97.5% points of Student's t, from one degree of freedom on.
_T_POINTS = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)
# Of the ratings of short runs that differ only in their seeds. It stands in when there is one seed.
ASSUMED_ELO_STDDEV = 50.0


class Difference(NamedTuple):
    """A variant's mean less the baseline's, with its 95% interval."""

    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> Literal["better", "worse", "level"]:
        """For a figure of which more is better. Level means that no difference shows."""
        return "better" if self.low > 0 else "worse" if self.high < 0 else "level"


def between(
    variant: Sequence[float], baseline: Sequence[float], least_margin: float = 0.0
) -> Difference:
    """Student's interval for one figure from each of two or more seeds.

    The spread of measured figures includes the error of measuring them. But a few can agree by
    chance, so a caller who knows that error can give it as the `least_margin`.
    """
    degrees = len(variant) + len(baseline) - 2
    squares = sum(len(each) * statistics.pvariance(each) for each in (variant, baseline))
    error = math.sqrt(squares / degrees * (1 / len(variant) + 1 / len(baseline)))
    mean = statistics.fmean(variant) - statistics.fmean(baseline)
    margin = max(t_point(degrees) * error, least_margin)
    return Difference(mean, mean - margin, mean + margin)


def in_elo(variant: Sequence[float], baseline: Sequence[float], match_margin: float) -> Difference:
    """Of ratings. `match_margin` is half the interval that the chance in the games alone gives."""
    if len(variant) > 1:
        return between(variant, baseline, match_margin)
    mean = variant[0] - baseline[0]
    margin = math.hypot(match_margin, Z_95 * math.sqrt(2) * ASSUMED_ELO_STDDEV)
    return Difference(mean, mean - margin, mean + margin)


def t_point(degrees: int) -> float:
    """Beyond the table, the start of Fisher's series is within 0.001."""
    if degrees <= len(_T_POINTS):
        return _T_POINTS[degrees - 1]
    return Z_95 + 2.372 / degrees + 2.823 / degrees**2 + 2.556 / degrees**3
