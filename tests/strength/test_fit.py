import itertools
import math

import numpy as np
import pytest

from minigo.match.score import Score
from rl_loop.evaluation.fit import Fit
from rl_loop.evaluation.sequential import SequentialTest
from rl_loop.experiment import differences
from tests.strength.simulation import drawn_score


def zermelo(names, matches):
    """The classic fixed-point iteration, with the first player at 0."""
    power = dict.fromkeys(names, 1.0)
    both_ways = [*matches, *((b, a, score.flipped) for a, b, score in matches)]
    for _ in range(500):
        for name in names:
            own = [(other, score) for one, other, score in both_ways if one == name]
            games = sum(score.games / (power[name] + power[other]) for other, score in own)
            power[name] = sum(score.points for _, score in own) / games
    return {name: 400 * math.log10(power[name] / power[names[0]]) for name in names}


def test_the_fit_agrees_with_zermelos_iteration():
    rng, truth = np.random.default_rng(0), {"a": 0, "b": 120, "c": -80, "d": 300}
    pairs = itertools.combinations(truth, 2)
    matches = [(a, b, drawn_score(rng, truth[a] - truth[b], 50).plus((0, 0, 3))) for a, b in pairs]
    fit = Fit("bcd", matches, known={"a": 0}, links=itertools.pairwise("abcd"), link_stddev=1e7)
    assert {name: fit.elo(name) for name in truth} == pytest.approx(zermelo("abcd", matches))


def test_the_narrowing_that_is_foreseen_is_the_one_that_comes():
    def fit(*more):
        matches = [("b", "a", Score(60, 40, 0)), ("c", "b", Score(100, 100, 0)), *more]
        return Fit("bc", matches, known={"a": 1000}, links=["ab", "bc"])

    (before,), (after,) = (
        x.margins([{"c": 1}]) for x in (fit(), fit(("c", "a", Score(30, 20, 0))))
    )
    foreseen = fit().narrowing([("c", "a")], [50], [{"c": 1}])
    assert foreseen[0, 0] == pytest.approx(1 - (after / before) ** 2, abs=0.01)


@pytest.mark.parametrize(("lead", "wrong"), [(0, "passed"), (40, "failed")])
def test_the_sequential_test_errs_at_most_once_in_twenty_and_stops_early(lead, wrong):
    rng, test, decisions, games = np.random.default_rng(0), SequentialTest(0, 40), [], 0
    for _ in range(1000):
        score = Score(0, 0, 0)
        while test.decision(score) == "undecided":
            score = score.plus(drawn_score(rng, lead, 32))
        decisions.append(test.decision(score))
        games += score.games
    assert 15 <= decisions.count(wrong) <= 55
    assert games / 1000 < 600  # A match of fixed length needs 816 for the same errors.


@pytest.mark.parametrize(("degrees", "point"), [(1, 12.706), (11, 2.201), (20, 2.086), (60, 2.0)])
def test_students_t(degrees, point):
    assert differences.t_point(degrees) == pytest.approx(point, abs=0.002)


def test_a_difference_worked_by_hand():
    # Both have a variance of 100, so the error is sqrt(200 / 3), at four degrees of freedom.
    assert differences.between([40, 50, 60], [-10, 0, 10]) == pytest.approx(
        (50, 27.33, 72.67), 1e-3
    )
    assert differences.in_elo([5, 5], [0, 0], match_margin=30) == (5, -25, 35)
    assert differences.in_elo([100], [0], match_margin=30).verdict == "level"
