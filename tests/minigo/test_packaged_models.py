"""The trained models that come with the package."""

import numpy as np
import pytest

import minigo
from minigo import model_file
from minigo.game import to_gtp
from minigo.go.position import Position
from rl_loop.benchmarks.predictions import komi_slope
from tests.helpers import require_gnugo


def test_bundled_is_small_and_says_what_made_it():
    assert model_file.BUNDLED_PATH.stat().st_size < 3e6
    model = model_file.load("bundled")
    assert model.config.board_size == 9
    assert model.extra_metadata["command"].startswith("minigo loop ")
    assert float(model.extra_metadata["seconds"]) >= 2 * 3600


def test_bundled_opens_in_the_middle_and_knows_the_worth_of_komi():
    evaluator = minigo.load_model("bundled")
    planes = np.stack([Position(9).planes(evaluator.input_features)] * 3)
    answer = evaluator.evaluate(planes, [-20, -7, 6])
    assert to_gtp(int(answer.policy[1].argmax()), 9) in {c + r for c in "DEF" for r in "456"}
    behind, level, ahead = answer.value
    assert behind < -1 / 3 < level < 1 / 3 < ahead


def test_allboards_is_small_and_says_what_made_it():
    assert model_file.PACKAGED["allboards"].stat().st_size < 5e6
    model = model_file.load("allboards")
    assert (model.config.board_size, model.board_sizes) == (9, (9, 13, 19))
    assert "--preset=all" in model.extra_metadata["command"]
    assert {"seconds", "games", "evaluations", "machine"} <= set(model.extra_metadata)


@pytest.mark.parametrize("size", [9, 13, 19])
def test_allboards_opens_off_the_edge_and_has_its_documented_komi_slope(size):
    evaluator = minigo.load_model("allboards")
    answer = evaluator.evaluate(Position(size).planes(evaluator.input_features)[None], [-7])
    assert all(2 <= line < size - 2 for line in divmod(int(answer.policy.argmax()), size))
    slope = {9: 0.84, 13: 0.85, 19: 0.67}[size]  # as in docs/strength.md
    assert komi_slope(evaluator, size) == pytest.approx(slope, abs=0.03)


@pytest.mark.parametrize("name", model_file.PACKAGED)
def test_each_beats_gnu_go(commands, name):
    """A change to the meaning of a plane would leave its weights behind."""
    require_gnugo()
    match = ("--num_evaluation_games=4", "--num_readouts=50", "--seed=1", "--workers=1")
    assert commands.json("evaluate", name, "gnugo:0", *match)["wins"] >= 3
    assert commands.out.startswith(f"{name} won")


def test_a_users_own_file_of_that_name_comes_first(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert model_file.load("bundled").config.board_size == 9
    model.rename("bundled")
    assert model_file.load("bundled").config.board_size == 5
