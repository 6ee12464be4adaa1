"""The loop's ratings and verdicts, where the truth is known."""

import numpy as np
import pytest

from minigo.match.score import Score
from rl_loop.evaluation import standings, trend
from rl_loop.report import alarms, monitor, strength
from tests.strength.simulation import KNOWN, SCALE, SimulatedRun, learning


def holds(line, truth):
    return line["rating_low"] < truth < line["rating_high"]


@pytest.fixture(scope="module")
def ten_minute_runs():
    rng = np.random.default_rng(0)
    tops = rng.uniform(1400, 2200, 30)
    return [
        (top, SimulatedRun(lambda n, top=top: learning(n, top), rng).grow_to(14)) for top in tops
    ]


def test_intervals_hold_the_truth(ten_minute_runs):
    held = [
        holds(line, learning(line["generation"], top))
        for top, history in ten_minute_runs
        for line in standings.rated(history)
    ]
    assert len(held) > 380
    assert 0.92 <= np.mean(held) <= 0.98


def test_a_run_ends_with_a_narrow_interval_within_its_budget(ten_minute_runs):
    for _, history in ten_minute_runs:
        last = history[-1]
        assert last["rating_high"] - last["rating_low"] <= 2 * 60
        assert last["evaluation_seconds"] <= 0.05 * 2 * last["seconds"]
        assert last["elo"] == pytest.approx(last["rating"] - KNOWN["random"], abs=0.11)
        assert last["elo_high"] - last["elo_low"] > last["rating_high"] - last["rating_low"]
    trends = [trend.gain(history).trend for _, history in ten_minute_runs]
    assert trends.count("improving") >= 28
    assert "levelled off" not in trends


def test_most_games_are_against_players_of_about_its_strength(ten_minute_runs):
    gaps = [
        (abs(KNOWN[match["opponent"]] - top), Score.of(match).games)
        for top, history in ten_minute_runs
        for match in history[-1]["reference_matches"]
    ]
    assert np.average([gap for gap, _ in gaps], weights=[games for _, games in gaps]) < 220


@pytest.mark.parametrize("truth", [-2800, 2000])
def test_a_few_costly_games_find_a_level_anywhere_on_the_long_scale_of_19x19(truth):
    rng, ratings = np.random.default_rng(0), []
    for _ in range(10):
        run = SimulatedRun(lambda n: truth if n else -3000, rng, board_size=19, seconds_a_game=9)
        (line,) = run.grow_to(1)
        assert standings.games_for_rating(line) <= 36
        ratings.append(line["rating"])
    assert np.median(np.abs(np.array(ratings) - truth)) < 200


@pytest.mark.parametrize("board_size", [9, 11, 19])
def test_a_run_that_has_stopped_learning_is_not_called_improving(board_size):
    rng, trends = np.random.default_rng(1), []
    for _ in range(12):
        run = SimulatedRun(lambda n: learning(min(n, 5)), rng, board_size=board_size)
        trends.append(trend.gain(run.grow_to(14)).trend)
    assert "improving" not in trends
    assert trends.count("levelled off") >= 7


def test_a_long_run_pools_its_short_matches_for_a_verdict():
    rng = np.random.default_rng(2)
    for strength_of, is_improving in ((learning, True), (lambda n: 1900, False)):
        history = SimulatedRun(strength_of, rng).grow_to(150, ends=False)
        gain = trend.gain(history)
        assert (gain.trend == "improving") == is_improving
        assert gain.lead.elo_high - gain.lead.elo < 55
        assert max(map(standings.games_for_rating, history)) < 100


def test_a_run_goes_on_from_its_own_generations_past_the_strongest_reference_player():
    top = SCALE.references[-1].rating

    def soaring(generation):
        return top + 250 * np.log2(max(generation, 0.5) / 3)

    history = SimulatedRun(soaring, np.random.default_rng(3)).grow_to(60)
    assert soaring(60) > top + 1000
    assert holds(history[-1], soaring(60))
    _, low, high = trend.gain(history).lead
    assert low < 250 < high
    assert high - low < (history[-1]["rating_high"] - history[-1]["rating_low"]) / 2


def test_a_collapse_raises_the_alarm_though_it_still_beats_half_its_age():
    def collapsing(generation):
        return {1: 300, 2: 500, 3: 700, 4: 1800, 5: 1900, 6: 1000}.get(generation, 0)

    history = SimulatedRun(collapsing, np.random.default_rng(0), eval_share=0.2).grow_to(6)
    for line in history:
        line["games"] = 0
    assert [alarm.name for alarm in alarms.raised(history)] == ["rating fell"]
    assert not alarms.raised(history[:-1])


def test_ratings_at_other_readouts_do_not_count():
    run = SimulatedRun(learning, np.random.default_rng(0))
    for line in run.grow_to(8, ends=False):
        line["rated_readouts"] = 200
        line["reference_matches"] = [{**x, "wins": 999} for x in line.get("reference_matches", [])]
    assert holds(run.grow_to(9)[-1], learning(9))


def test_the_words_and_the_log_line():
    line = {
        "generation": 8,
        "seconds": 400,
        "games": 4800,
        "promoted": True,
        "matches": [
            {"opponent": 7, "wins": 3, "losses": 5, "draws": 0},
            {"opponent": 4, "wins": 140, "losses": 60, "draws": 0},
        ],
        **{"scale": "9x9", "rated_readouts": 16, "elo": 0, "elo_low": 0, "elo_high": 0},
        **{"rating": 1991, "rating_low": 1941, "rating_high": 2041},
    }
    rating, expected, gain = strength.sentences([line])
    assert rating == (
        "Generation 8 is rated 1991 (95%: 1941 to 2041) at 16 readouts, where GNU Go has 1800."
    )
    assert expected.startswith("It should score 75% against GNU Go (")
    assert gain.endswith("+146 Elo (95%: +94 to +199). It is still improving.")
    assert monitor.describe_generation(line).endswith(
        "rating 1991 ±50 (expects 75% against GNU Go)  gain +146 (+94 to +199): improving"
    )
    facts = strength.facts([line])
    assert facts["gnugo_score_low"] < 0.693 < facts["gnugo_score"] < 0.8 < facts["gnugo_score_high"]


def test_a_slow_start_does_not_lend_the_first_gain_to_the_second_generation():
    def line(generation, seconds, wins):
        match = {"opponent": generation - 1, "wins": wins, "losses": 20 - wins, "draws": 0}
        return {"generation": generation, "seconds": seconds, "matches": [match]}

    assert trend.gain([line(1, 92, wins=20), line(2, 99, wins=9)]).score == Score(9, 11, 0)


def test_a_far_older_opponent_does_not_pass_for_half_the_age():
    match = {"opponent": 0, "wins": 99, "losses": 0, "draws": 0}
    history = [{"generation": n, "seconds": n, "matches": [match]} for n in range(1, 9)]
    assert trend.gain(history) is None
    assert trend.gain(history, end=1).trend == "improving"
