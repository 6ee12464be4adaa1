"""`rate` and `compare`, where the truth is known."""

import numpy as np
import pytest

from minigo.config import MatchConfig
from rl_loop.evaluation import scale
from rl_loop.experiment import differences, results
from rl_loop.experiment.trials import Record
from rl_loop.tournament import calibration, tables
from rl_loop.tournament.contestants import Contestant
from rl_loop.tournament.ledger import Ledger
from tests.strength.simulation import KNOWN, SCALE, drawing_venue, tournament_of


def held(strengths, rng, *, margin=60, max_games=4000, workers=2, **options):
    tournament, players = tournament_of(strengths, **options)
    venue = drawing_venue(strengths, rng, workers)
    tournament.play(tournament.ratings_within(margin), venue, rng, max_games=max_games)
    return tournament, players


@pytest.mark.parametrize("on_scale", [True, False])
def test_intervals_are_as_narrow_as_asked_and_hold_the_truth(on_scale):
    rng, holds, games = np.random.default_rng(0), [], []
    for _ in range(50):
        truth = rng.uniform(0, 2200, 6) if on_scale else rng.uniform(0, 600, 6)
        tournament, players = held(dict(zip("abcdef", truth, strict=True)), rng, on_scale=on_scale)
        truth -= 0 if on_scale else truth.mean()
        for true, rating in zip(truth, tournament.ratings(players), strict=True):
            assert rating.elo_high - rating.elo_low <= 2 * 60
            holds.append(rating.elo_low < true < rating.elo_high)
        games += map(tournament.games_of, players)
    assert 0.92 <= np.mean(holds) <= 0.98
    assert np.mean(games) < 300  # Against its known equal, a player would need 129.


@pytest.mark.parametrize("on_scale", [True, False])
def test_a_player_whom_nobody_can_beat_does_not_play_for_ever(on_scale):
    strengths = {"a": 1500, "b": 1550, "far above": 9000}
    tournament, players = held(strengths, np.random.default_rng(0), on_scale=on_scale)
    assert max(map(tournament.games_of, players)) < 1200
    assert tournament.ratings(players)[2].elo > tournament.ratings(players)[1].elo + 600


def test_no_player_exceeds_its_games_however_many_workers_there_are():
    rng = np.random.default_rng(0)
    tournament, players = held({"a": 900, "b": 950}, rng, margin=5, max_games=100, workers=64)
    assert list(map(tournament.games_of, players)) == [100, 100]


def test_a_folder_lets_a_tournament_go_on_and_take_in_new_players(tmp_path):
    rng, strengths = np.random.default_rng(0), {"a": 900, "b": 1500}
    first, players = held(strengths, rng, folder=tmp_path)
    again, _ = held(strengths, rng, folder=tmp_path)
    assert again.ledger.bouts == first.ledger.bouts
    assert np.allclose(again.ratings(players), first.ratings(players))
    larger, players = held({**strengths, "c": 100}, rng, folder=tmp_path)
    assert larger.games_of(players[1]) == first.games_of(players[1])
    assert larger.games_of(players[2]) > 100
    assert Ledger(MatchConfig(komi=6.5), tmp_path).bouts == 0


def test_a_named_program_keeps_its_rating_and_meets_its_neighbour():
    rng = np.random.default_rng(0)
    tournament, (ours,) = tournament_of(["a"])
    players = [ours, Contestant("gnugo:10", "gnugo:10")]
    tournament = type(tournament)(players, MatchConfig(), SCALE, tournament.ledger)
    tournament.play(
        tournament.ratings_within(60), drawing_venue({"a": 1800}, rng), rng, max_games=999
    )
    assert tournament.ratings(players)[1].elo == 1800
    assert tournament.games_of(players[1]) == 4


@pytest.mark.parametrize("count", [2, 20])
def test_the_tables_show_every_score_from_both_sides(count):
    strengths = {f"player{number}": 1000 + 30 * number for number in range(count)}
    tournament, players = held(strengths, np.random.default_rng(0), margin=120)
    text = tables.standings(tournament, players)
    for *_, score in tournament.ledger.matches_among(set(strengths)):
        assert f" {score}" in text
        assert f" {score.flipped}" in text


def test_a_calibration_finds_the_strengths_that_it_is_given(monkeypatch):
    monkeypatch.setattr(Contestant, "parse", lambda name, search: Contestant(name, name))
    rng, ledger = np.random.default_rng(0), Ledger(MatchConfig())
    planned = calibration.meetings(SCALE, scale.FOLDER, games=2000)
    owed = calibration.bouts_owed(planned, ledger, MatchConfig(), rng)
    for bout, outcome in drawing_venue({}, rng).play(owed):
        ledger.record(bout, outcome)
    found = calibration.fitted(SCALE, planned, ledger)
    assert found.landmark("gnugo:10").rating == 1800
    assert found.ratings == pytest.approx({name: KNOWN[name] for name in found.ratings}, abs=60)
    assert not list(calibration.bouts_owed(planned, ledger, MatchConfig(), rng))


def compared(rng, lead, spread):
    """The row of a variant that is truly `lead` ahead, from three seeds of each."""
    strengths = {
        f"{arm}{seed}": 1900 + mean + rng.normal(0, spread)
        for arm, mean in (("a", 0), ("b", lead))
        for seed in range(3)
    }
    tournament, players = tournament_of(strengths)
    records = [Record(True, 60, {"games": 1})] * 3
    arms = [results.Arm("a", {}, players[:3], records), results.Arm("b", {}, players[3:], records)]
    questions = results.questions(arms, tournament, margin=60)
    tournament.play(questions, drawing_venue(strengths, rng), rng, max_games=4000)
    return results.rows(arms, tournament, is_frozen=False)[1]


def test_equal_variants_are_level_and_a_real_gain_shows():
    rng = np.random.default_rng(0)
    assert [compared(rng, 0, spread=60)["verdict"] for _ in range(20)].count("level") >= 18
    assert [compared(rng, 250, spread=30)["verdict"] for _ in range(5)] == ["better"] * 5


@pytest.mark.parametrize(("seeds", "spread"), [(2, 50), (3, 30), (3, 100), (8, 50)])
def test_a_differences_interval_includes_the_spread_between_seeds(seeds, spread):
    rng, noise, holds = np.random.default_rng(0), 15, []
    match_margin = 1.96 * noise * np.sqrt(2 / seeds)
    for variant, baseline in rng.normal(0, np.hypot(spread, noise), (1000, 2, seeds)).tolist():
        holds.append(differences.in_elo(variant, baseline, match_margin).verdict == "level")
    assert 0.92 <= np.mean(holds) <= 0.98
