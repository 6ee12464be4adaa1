"""A run on the fixed scale, a tournament and an experiment, at version 1. They never change."""

import shutil
from pathlib import Path

import pytest

from minigo.match.score import Score
from rl_loop.run.run_directory import RunDirectory
from tests.helpers import STORED_RUN

FOLDER = Path(__file__).with_name("ratings")


def copied(name, tmp_path):
    return shutil.copytree(FOLDER / name, tmp_path / name)


def test_the_runs_rating_and_gain_are_read(commands):
    last = RunDirectory(FOLDER / "run").read_metrics(pytest.fail)[-1]
    facts = commands.json("status", FOLDER / "run")
    assert (facts["rating"], facts["elo"], facts["scale"]) == (last["rating"], last["elo"], "9x9")
    assert facts["gain_low"] < facts["gain"] < facts["gain_high"]


def test_a_9x9_run_that_rated_itself_goes_on_on_the_scale(commands, tmp_path):
    run = RunDirectory(copied("run", tmp_path))
    later_keys = ("scale", "rat", "reference")
    earlier = [{k: x[k] for k in x if not k.startswith(later_keys)} for x in run.read_metrics()]
    run.write_metrics(earlier)
    result = commands.json("loop", f"--base_dir={run.root}", "--iterations=3", "--workers=1")
    *before, last = run.read_metrics(pytest.fail)
    assert before == earlier
    assert result["rating_low"] < result["rating"] == last["rating"] < result["rating_high"] < 1500
    assert sum(Score.of(match).games for match in last["reference_matches"]) >= 2
    assert "against GNU Go" in commands.out


def test_the_tournaments_games_still_count(commands, tmp_path):
    folder = copied("tournament", tmp_path)
    flags = (f"--eval_sgf_dir={folder}", "--num_readouts=4", "--max_games=8", "--workers=1")
    assert commands.json("rate", STORED_RUN / "models", *flags)["games"] == 8
    assert (commands.err, list(folder.glob("*.sgf"))) == ("", [])


def test_the_experiment_reports_without_another_trial_or_game(commands, tmp_path):
    folder = copied("experiment", tmp_path)
    rows = commands.json("compare", f"--base_dir={folder}", "--max_games=8")["rows"]
    assert [row["name"] for row in rows] == ["defaults", "--sample_reuse=1"]
    assert "Trial" not in commands.out
    assert len(list(folder.glob("matches/results/*"))) == 1
