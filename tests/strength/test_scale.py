"""The scales that come with minigo. `tests/stored/scale_*.json` hold them in their places."""

import dataclasses
import itertools
import json

import numpy as np
import pytest

from minigo import model_file
from minigo.config import MatchConfig
from minigo.game import to_gtp
from minigo.go import board as go
from minigo.match.score import Score
from rl_loop.evaluation import players, scale
from rl_loop.tournament import calibration
from rl_loop.tournament.bouts import Bout, Outcome
from rl_loop.tournament.contestants import Contestant
from rl_loop.tournament.ledger import Ledger
from tests.helpers import ROOT, random_game
from tests.strength.simulation import SCALE, drawn_score

every_scale = pytest.mark.parametrize("each", scale.packaged().values(), ids=scale.packaged())


def description(reference, size):
    """Its rating, its weights and search as a key, and its moves all through two random games."""
    moves = []
    for seed, length in itertools.product((1, 2), (2, 10, 25, 45, 70)):
        *_, (position, _) = random_game(size, seed, length, fill_eyes=False)
        boards = go.new_boards(1, size, 7.5)
        go.copy_board(position.board, boards[0])
        mover = players.reference_entrant(reference).start(size, 1, np.random.default_rng(seed))
        moves.append(to_gtp(int(mover.choose(boards, np.ones(1, bool))[0]), size))
    key = Contestant.of_reference(reference).key
    return {"rating": reference.rating, "key": key, "moves": " ".join(moves)}


@every_scale
def test_no_reference_player_has_changed(each):
    frozen = json.loads((ROOT / "tests" / "stored" / f"scale_{each.name}.json").read_text())
    assert {x.name: description(x, each.board_size) for x in each.references} == frozen
    assert list(frozen) == list(each.ratings)


@every_scale
def test_a_name_means_the_same_player_on_every_board(each):
    for reference in each.references:
        found = scale.find_reference(reference.name)
        assert (found.model, found.search) == (reference.model, reference.search)


@every_scale
def test_the_players_are_small_and_close_enough_and_leave_no_setting_to_a_formula(each):
    files = {x.model for x in each.references[1:]} - model_file.PACKAGED.keys()
    assert sum((scale.FOLDER / name).stat().st_size for name in files) < 2_000_000
    widest = 320 if each is SCALE else 500  # A longer game is less often won by luck.
    assert all(0 < gap < widest for gap in np.diff(list(each.ratings.values())))
    for reference in each.references[1:]:
        assert reference.search.q_scale
        assert reference.search.num_candidates
    assert each.landmark("gnugo:10").rating == 1800


def test_every_packaged_reference_model_is_on_a_scale():
    used = {x.model for each in scale.packaged().values() for x in each.references}
    assert {path.name for path in scale.FOLDER.glob("*.safetensors")} <= used


@every_scale
def test_the_ratings_follow_from_the_matches_beside_them(each, monkeypatch):
    monkeypatch.setattr(Contestant, "parse", lambda name, search: Contestant(name, name))
    games = 480 if each is SCALE else 240
    planned, ledger = calibration.meetings(each, scale.FOLDER, games), Ledger(MatchConfig())
    for meeting, match in zip(planned, each.matches, strict=True):
        score = Score(match.wins, match.losses, match.draws)
        assert score.games == meeting.games
        ledger.record(Bout(meeting.first, meeting.second, None, None), Outcome(score, []))
    assert calibration.fitted(each, planned, ledger) == each


def test_newcomers_are_placed_on_a_scale_without_moving_it(monkeypatch):
    monkeypatch.setattr(Contestant, "parse", lambda name, search: Contestant(name, name))
    top = SCALE.references[-1]
    deeper = dataclasses.replace(top.search, num_readouts=4 * top.search.num_readouts)
    draft = dataclasses.replace(
        SCALE,
        references=(*SCALE.references, scale.Reference("reference:new", top.model, deeper)),
        landmarks=(*SCALE.landmarks, scale.Landmark("other", "Another program", (top.name,))),
    )
    truth = SCALE.ratings | {"reference:new": top.rating + 200, "other": top.rating - 100}
    planned, ledger = calibration.meetings(draft, scale.FOLDER, 4000), Ledger(MatchConfig())
    assert [each.first.name for each in planned] == ["reference:new", "reference:new", "other"]
    rng = np.random.default_rng(0)
    for first, second, games in planned:
        score = drawn_score(rng, truth[first.name] - truth[second.name], games)
        ledger.record(Bout(first, second, None, None), Outcome(score, []))

    found = calibration.fitted(draft, planned, ledger)
    assert (found.references[:-1], found.landmarks[:-1]) == (SCALE.references, SCALE.landmarks)
    assert found.matches[:-3] == SCALE.matches
    new, other = found.references[-1], found.landmarks[-1]
    assert new.rating == pytest.approx(top.rating + 200, abs=20)
    assert top.margin_above_random <= new.margin_above_random < top.margin_above_random + 5
    assert other.rating == pytest.approx(top.rating - 100, abs=2 * other.margin)
    assert other.margin == pytest.approx(22, abs=2)


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({}, "9x9"),
        ({"komi": 7}, "9x9"),
        ({"max_game_length": 300}, "9x9"),
        ({"board_size": 13}, "13x13"),
        ({"board_size": 19, "komi": 6.5}, "19x19"),
        ({"komi": 0.5}, None),
        ({"board_size": 11}, None),
        ({"opening_moves": 8}, None),
        ({"max_game_length": 40}, None),
        ({"board_size": 19, "max_game_length": 300}, None),
    ],
)
def test_a_scale_holds_only_for_games_like_its_calibrations(changes, name):
    found = scale.for_match(MatchConfig(**changes))
    assert (found and found.name) == name
