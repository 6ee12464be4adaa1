"""A run on 5x5 and 7x7, and what the code that wrote it made of its model. Neither changes."""

import json
import shutil
from pathlib import Path

import pytest

import minigo
from dual_net import checkpoint
from flags.settings import Settings
from rl_loop.commands import loop
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from tests.stored.answers import assert_same_answer

FOLDER = Path(__file__).with_name("several_boards")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("size", [5, 6, 7])
def test_its_model_gives_the_same_answers_on_its_boards_and_between_them(size):
    evaluator = minigo.load_model(FOLDER / "run")
    assert_same_answer(evaluator, EXPECTED["moves"], EXPECTED["answers"][str(size)], size)


def test_its_recipe_state_and_ratings_are_read(commands, tmp_path):
    run = RunDirectory(shutil.copytree(FOLDER / "run", tmp_path / "run"))
    config = loop.build_config(Settings("loop", loop.FLAGS).continuing(run.flags))
    assert [mix.sizes for mix in config.board_mixes] == [(5, 7)]
    assert (config.selfplay.fair_komi, config.window.shifted_komi_pct) == (True, 0.2)
    assert "velocity/summary/bias@7" in checkpoint.load(run.work_dir, pytest.fail).tensors
    history = run.read_metrics(pytest.fail)
    tallies = LoopState.load(run, history).tallies()
    assert tallies["games@5"] + tallies["games@7"] == history[-1]["games"] == 42
    assert commands.json("status", run.root)["boards"]["7"]["elo"] == pytest.approx(123, abs=1)
