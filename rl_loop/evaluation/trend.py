"""What a run has gained since half its age, and whether it is therefore still improving.

The gain comes from direct games alone, so it needs no scale and shares no doubt with the ratings.
"""

import bisect
from typing import Literal, NamedTuple

from minigo.match.score import Rating, Score, match_rating
from rl_loop.run.metrics import Metrics

Trend = Literal["improving", "levelled off", "cannot yet be told"]

# A healthy run gains over 100 Elo each time its age doubles. Two generations of a run that has
# stopped learning still differ a little, so a gain must be more than merely above 0.
IMPROVING_ELO = 20
LEVELLED_ELO = 60
_HALF = 0.55  # of an age, with slack for a generation that came just after the middle
_EARLIEST = 0.7  # A generation can stand in for the one at half the age from this share of it on.
# Generations in the last part of a run pool their games, since each of a long run plays few.
_POOLED_AGE, _POOLED_GAMES = 0.85, 1000
# Where that gives few games, the pool reaches further back.
_WIDER_AGE, _FEW_GAMES = 0.7, 64


class Gain(NamedTuple):
    """The newest generations' score against those of half their age."""

    score: Score

    @property
    def lead(self) -> Rating:
        return match_rating(self.score)

    @property
    def trend(self) -> Trend:
        if self.lead.elo_low > IMPROVING_ELO:
            return "improving"
        return "levelled off" if self.lead.elo_high < LEVELLED_ELO else "cannot yet be told"


def half_as_old(history: list[Metrics], line: Metrics) -> range:
    """The generations that count as half the age of a line's, the newest first."""
    place = bisect.bisect_right(history, _HALF * line["seconds"], key=lambda x: x["seconds"])
    by_age = min(history[place - 1]["generation"] if place else 0, line["generation"] - 1)
    newest = max(by_age, line["generation"] // 2)
    return range(newest, round(_EARLIEST * newest) - 1, -1)


def gain(history: list[Metrics], end: int | None = None) -> Gain | None:
    """As of the last rated line before `end`. None if it had no opponent of half its age."""
    total, newest = Score(0, 0, 0), None
    for place in reversed(range(len(history) if end is None else end)):
        line = history[place]
        earliest = _WIDER_AGE if total.games < _FEW_GAMES else _POOLED_AGE
        if newest and line["seconds"] < earliest * newest["seconds"]:
            break
        if newest and line["generation"] < _WIDER_AGE * newest["generation"]:
            break  # A slow start makes the first generations seem older than they are.
        if line["matches"]:
            newest = newest or line
            total = total.plus(_score_against_half(history, line))
        if total.games >= _POOLED_GAMES:
            break
    return Gain(total) if total.games else None


def _score_against_half(history: list[Metrics], line: Metrics) -> Score:
    """The last rated generation or the champion may be of that age too, but is played first."""
    older = half_as_old(history, line)
    found = [match for match in line["matches"] if match["opponent"] in older]
    return Score.of(found[-1]) if found else Score(0, 0, 0)
