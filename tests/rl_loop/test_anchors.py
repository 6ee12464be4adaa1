"""Outside opponents, in the loop and in the benchmark of strength."""

import shlex
import sys

import numpy as np
import pytest

from minigo.config import MatchConfig, SearchConfig
from minigo.match.score import Score
from rl_loop.config import RatingConfig
from rl_loop.evaluation import anchors, engines
from rl_loop.run.run_directory import RunDirectory
from tests.helpers import STORED_RUN, require_gnugo


@pytest.mark.integration
def test_a_run_plays_its_anchors_keeps_them_and_outlives_a_broken_one(commands, stored_run):
    require_gnugo()
    broken = f"gtp:{shlex.join([sys.executable, '-c', 'print(1, 2)'])}"
    loop = ("loop", f"--base_dir={stored_run.root}", "--games_per_generation=16")
    given = [f"--anchor={name}" for name in ("gnugo", STORED_RUN, broken, "gnugo:10")]
    commands.json(*loop, "--iterations=7", *given)
    assert "no score against an anchor" in commands.err
    commands.json(*loop, "--iterations=8")
    names = ["gnugo:10", str(RunDirectory(STORED_RUN).model(6))]
    for line in stored_run.read_metrics()[-2:]:
        assert [match["opponent"] for match in line["anchor_matches"]] == names
        assert 0 < line["anchor_seconds"] < line["evaluation_seconds"]
    assert "against gnugo:10." in commands.out
    assert "<span>gnugo:10</span>" in stored_run.report.read_text()


def test_the_bundled_model_is_an_anchor_by_name_so_that_a_run_can_move():
    config = RatingConfig(MatchConfig(9, 7.5, 2, 2, 2), SearchConfig(), 0.1, 0)
    assert anchors.settled(["bundled"], config) == ("bundled",)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--anchor=gtp:/no/such/engine", "cannot start"),
        ("--anchor=gungo", "does not exist"),
        ("--anchor=katago:0", "from 1 to"),
        ("--anchor=random --eval_share=0", "--eval_share"),
    ],
)
def test_a_wrong_anchor_is_refused_at_the_start(commands, tmp_path, flags, message):
    assert message in commands.refusal("loop", f"--base_dir={tmp_path}", *flags.split())


def test_anchors_keep_to_their_budget():
    config = RatingConfig(MatchConfig(9, 7.5, 32, 2, 32), None, 0.1, 0, anchors=("a", "b"))
    history, spent = [], 0
    for generation in range(1, 60):  # A game costs 10 s, and each generation brings 15 s.
        pairs = anchors.pairs_affordable(history, 15 * generation - spent, config)
        spent += 40 * pairs
        matches = [{"opponent": n, **Score(pairs, pairs, 0)._asdict()} for n in "ab" if pairs]
        history.append({"anchor_matches": matches, "anchor_seconds": spent})
        assert generation < 3 or 0 <= 15 * generation - spent < 40
    assert anchors.pairs_affordable(history, 1e9, config) == 16


def test_an_anchors_level_is_found_from_games_at_many_ratings():
    rng, history = np.random.default_rng(0), []
    for elo in range(0, 3000, 100):
        wins = int(rng.binomial(40, 1 / (1 + 10 ** ((1700 - elo) / 400))))
        match = {"opponent": "a", **Score(wins, 40 - wins, 0)._asdict()}
        history.append({"elo": elo, "anchor_matches": [match]})
    level = anchors.levels(history)["a"]
    assert 1600 < level.elo_low < 1700 < level.elo_high < 1800


def test_katago_is_found_with_its_packages_network_or_the_users(tmp_path, monkeypatch):
    program = tmp_path / "bin" / "katago"
    program.parent.mkdir()
    program.touch(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.delenv("KATAGO_MODEL", raising=False)
    with pytest.raises(ValueError, match="KATAGO_MODEL"):
        engines.katago("16")
    monkeypatch.setenv("KATAGO_MODEL", __file__)
    command = engines.katago("16")
    assert command[:4] == [str(program), "gtp", "-model", __file__]
    assert command[-1].startswith("maxVisits=16,")


def test_the_strength_benchmark_learns_from_zero_and_then_plays(commands, tmp_path):
    benchmark = ("benchmark", "strength", f"--base_dir={tmp_path}", "--preset=tiny", "--json")
    flags = ("--anchor=random", "--num_evaluation_games=6", "--", "--iterations=1", "--komi=3")
    assert commands.run(*benchmark, *flags) == 0
    assert "against random: " in commands.out
    assert '"rows": [{"name": "random"' in commands.out
    stored = RunDirectory(tmp_path).flags.read_text().split()
    assert {"--komi=3.0", "--num_evaluation_games=8"} <= set(stored)
    assert "starts from zero" in commands.refusal(*benchmark, *flags)
