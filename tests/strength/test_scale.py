"""The scale that comes with minigo. `tests/stored/scale_9x9.json` holds it in its place."""

import dataclasses
import itertools
import json

import numpy as np
import pytest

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

FROZEN = ROOT / "tests" / "stored" / "scale_9x9.json"


def description(reference):
    """Its rating, its weights and search as a key, and its moves all through two random games."""
    moves = []
    for seed, length in itertools.product((1, 2), (2, 10, 25, 45, 70)):
        *_, (position, _) = random_game(9, seed, length, fill_eyes=False)
        boards = go.new_boards(1, 9, 7.5)
        go.copy_board(position.board, boards[0])
        mover = players.reference_entrant(reference).start(9, 1, np.random.default_rng(seed))
        moves.append(to_gtp(int(mover.choose(boards, np.ones(1, bool))[0]), 9))
    key = Contestant.of_reference(reference).key
    return {"rating": reference.rating, "key": key, "moves": " ".join(moves)}


def test_no_reference_player_has_changed():
    frozen = json.loads(FROZEN.read_text())
    assert {name: description(scale.find_reference(name)) for name in frozen} == frozen
    assert list(frozen) == list(SCALE.ratings)


def test_the_players_are_small_and_close_enough_and_leave_no_setting_to_a_formula():
    assert sum(path.stat().st_size for path in scale.FOLDER.iterdir()) < 2_000_000
    assert all(0 < gap < 320 for gap in np.diff(list(SCALE.ratings.values())))
    for reference in SCALE.references[1:]:
        assert reference.search.q_scale
        assert reference.search.num_candidates
    assert SCALE.landmark("gnugo:10").rating == 1800


def test_the_ratings_follow_from_the_matches_beside_them(monkeypatch):
    monkeypatch.setattr(Contestant, "parse", lambda name, search: Contestant(name, name))
    planned, ledger = calibration.meetings(SCALE, scale.FOLDER, 480), Ledger(MatchConfig())
    for meeting, match in zip(planned, SCALE.matches, strict=True):
        score = Score(match.wins, match.losses, match.draws)
        assert score.games == meeting.games
        ledger.record(Bout(meeting.first, meeting.second, None, None), Outcome(score, []))
    assert calibration.fitted(SCALE, planned, ledger) == SCALE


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
    ("changes", "holds"),
    [
        ({}, True),
        ({"komi": 7}, True),
        ({"max_game_length": 300}, True),
        ({"komi": 0.5}, False),
        ({"board_size": 13}, False),
        ({"opening_moves": 8}, False),
        ({"max_game_length": 40}, False),
    ],
)
def test_it_holds_only_for_games_like_the_calibrations(changes, holds):
    assert (scale.for_match(MatchConfig(**changes)) is SCALE) == holds
