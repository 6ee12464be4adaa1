import shlex
import sys
from pathlib import Path

import psutil
import pytest

from tests.helpers import replay_sgf, require_gnugo, wait_until

QUICK = ("--preset=tiny", "--num_evaluation_games=2", "--workers=1")


def engine(*arguments):
    script = Path(__file__).with_name("fake_engine.py")
    return "gtp:" + shlex.join(map(str, [sys.executable, script, *arguments]))


def test_pairs_share_an_opening_and_swap_colours(commands, model, tmp_path):
    result = commands.json(
        *("evaluate", model, "random", "--num_evaluation_games=21", "--num_readouts=8"),
        *("--workers=2", "--parallel_games=4", "--seed=1", f"--eval_sgf_dir={tmp_path / 'sgf'}"),
    )
    games = [replay_sgf(path.read_bytes()) for path in sorted((tmp_path / "sgf").iterdir())]
    assert [root.get("PB") for root, *_ in games] == [str(model), "random"] * 10 + [str(model)]
    openings = [tuple(actions[:2]) for *_, actions in games]
    assert openings[0:20:2] == openings[1:20:2]
    assert len(set(openings)) > 6
    winners = [root.get(f"P{root.get('RE')[0]}") for root, *_ in games]
    assert (result["wins"], result["losses"]) == (
        winners.count(str(model)),
        winners.count("random"),
    )
    assert result["elo_low"] < result["elo"] < result["elo_high"]


def test_a_model_is_level_with_itself_and_a_seed_repeats_a_match(commands, model):
    match = ("evaluate", model, model, "--preset=tiny", "--num_evaluation_games=200", "--seed=3")
    result = commands.json(*match, "--workers=2")
    assert result["elo_low"] < 0 < result["elo_high"]
    assert commands.json(*match, "--workers=2") == result


def test_a_whole_komi_can_draw(commands):
    passer = engine("pass")
    result = commands.json("evaluate", passer, passer, *QUICK, "--komi=0", "--opening_moves=0")
    assert (result["draws"], result["elo"]) == (2, 0)


def test_a_resignation_is_a_loss(commands):
    assert commands.json("evaluate", engine("resign"), "random", *QUICK)["losses"] == 2


def test_gnu_go_beats_random_play(commands):
    require_gnugo()
    result = commands.json("evaluate", "gnugo:1", "random", "--num_evaluation_games=4", "--seed=1")
    assert result["wins"] == 4


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ("die", "exited before it answered `genmove w`: 'out of memory'"),
        ("C3", "played the illegal move C3"),
        ("Z99", "'Z99' is not a point on a 5x5 board"),
        ("refuse", "refused `play b"),
        ("babble", "'Thinking hard', not GTP"),
        ("flood", "not GTP"),
    ],
)
def test_a_faulty_engine_is_an_error_and_never_a_win(commands, behaviour, message):
    line = commands.refusal("evaluate", "random", engine(behaviour), *QUICK, "--json", "--seed=1")
    assert message in line
    assert commands.out == ""


def test_a_hanging_engine_is_killed_with_its_children(commands, tmp_path):
    player = engine("hang", tmp_path / "pids")
    assert "in 3 s" in commands.refusal("evaluate", player, "random", *QUICK, "--gtp_timeout=3")
    pids = set(map(int, (tmp_path / "pids").read_text().split()))
    wait_until(
        lambda: all(
            process.info["status"] == psutil.STATUS_ZOMBIE
            for process in psutil.process_iter(["status"])
            if process.pid in pids
        )
    )


@pytest.mark.parametrize(
    ("player", "message"),
    [
        ("gtp:/no/such/engine", "cannot start"),
        ("gtp:", "needs a command"),
        ("gtp:engine 'unclosed", "No closing quotation"),
        ("gnugo:11", "0 to 10"),
        ("no/such/model", "does not exist"),
    ],
)
def test_a_wrong_player_is_named(commands, player, message):
    assert message in commands.refusal("evaluate", "random", player)


def test_an_engine_command_never_reaches_a_shell(commands, tmp_path):
    commands.json("evaluate", "random", f"{engine('resign')} ; touch {tmp_path / 'x'}", *QUICK)
    assert not (tmp_path / "x").exists()


def test_the_engines_search_plays_matches_but_no_self_play(commands, model, tmp_path):
    match = ("evaluate", model, "random", *QUICK, "--search=graph", "--num_readouts=8")
    assert commands.json(*match)["games"] == 2
    run = tmp_path / "run"
    refusal = commands.refusal("loop", f"--base_dir={run}", "--preset=tiny", "--search=graph")
    assert "self-play cannot use it" in refusal
    assert not (run / "flags.txt").exists()
