import numpy as np
import pytest

from minigo.match.score import Score, match_rating
from rl_loop.evaluation import standings
from rl_loop.evaluation.ratings import rate_last


def simulate(rng, lead, games):
    wins = int(rng.binomial(games, 1 / (1 + 10 ** (-lead / 400))))
    return Score(wins, games - wins, 0)


def test_a_match_rating():
    assert match_rating(Score(7500, 2500, 0)) == pytest.approx((190.8, 183.0, 198.7), abs=0.1)
    assert match_rating(Score(3, 3, 10)).elo == 0


def test_a_clean_sweep_is_finite_and_symmetric():
    won, lost = match_rating(Score(20, 0, 0)), match_rating(Score(0, 20, 0))
    assert 0 < won.elo_low < won.elo < won.elo_high < 2000
    assert lost == pytest.approx((-won.elo, -won.elo_high, -won.elo_low))


def test_intervals_cover_the_truth_about_95_times_in_100():
    rng, truth = np.random.default_rng(0), [0, 150, 330, 400, 420, 500]
    single = fitted = 0
    for _ in range(400):
        rating = match_rating(simulate(rng, 150, 60))
        single += rating.elo_low < 150 < rating.elo_high
        pairs = [(new, old) for new in range(6) for old in (new - 1, new - 3) if old >= 0]
        matches = [(a, b, simulate(rng, truth[a] - truth[b], 32)) for a, b in pairs]
        rating = rate_last(range(6), matches)
        fitted += rating.elo_low < 500 < rating.elo_high
    assert 365 <= single <= 395
    assert 365 <= fitted <= 395


def test_a_chain_of_sweeps_rises_and_level_players_stay_level():
    rating = rate_last(range(30), [(n + 1, n, Score(100, 0, 0)) for n in range(29)])
    assert 29 * 400 < rating.elo_low < rating.elo < rating.elo_high < 29 * 2000
    assert rate_last("ab", [("b", "a", Score(9, 9, 2))]).elo == pytest.approx(0)


def test_a_clean_sweep_bounds_a_fitted_rating_from_below():
    rating = rate_last("ab", [("b", "a", Score(16, 0, 0))])
    assert 200 < rating.elo_low < 400
    assert rating.elo_high - rating.elo > 1.5 * (rating.elo - rating.elo_low)


def test_the_bounded_fit_of_a_long_run_agrees_with_the_whole_one(monkeypatch):
    def newest(horizon):
        monkeypatch.setattr(standings, "_FIT_HORIZON", horizon)
        rng, history = np.random.default_rng(0), []
        for generation in range(1, 40):
            scores = {generation - 1: simulate(rng, 30, 200)}
            scores |= {"random": simulate(rng, 30 * generation, 200)} if generation < 5 else {}
            matches = [{"opponent": name, **score._asdict()} for name, score in scores.items()]
            history.append({"generation": generation, "matches": matches})
            history[-1].update(standings.rating_of_newest(history)._asdict())
        return standings.rating_of_newest(history)

    assert newest(10) == pytest.approx(newest(1000), abs=3)


def test_opponents_beyond_the_fit_count_at_the_ratings_that_they_had():
    rating = rate_last("ab", [("b", "old", Score(7500, 2500, 0))], known={"old": -100})
    assert rating.elo == pytest.approx(90.8, abs=0.1)
