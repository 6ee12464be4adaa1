"""What the loop does when it is left to run."""

import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dual_net import checkpoint
from flags.settings import Settings
from minigo import model_file
from preprocessing import quick_pack, shards
from preprocessing.file_queue import QueueWriter
from rl_loop.commands import loop
from rl_loop.report import verdict
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from tests.helpers import assert_keeps_to_the_reuse, replay_sgf, run_json


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run = RunDirectory(tmp_path_factory.mktemp("loop") / "a run")
    flags = ("--preset=tiny", "--iterations=6", "--games_per_generation=200", "--seed=1")
    return run, run_json("loop", f"--base_dir={run.root}", *flags)


@pytest.fixture
def copy(finished, tmp_path):
    return RunDirectory(shutil.copytree(finished[0].root, tmp_path / "run"))


def extend(commands, run, *flags):
    return commands.json("loop", f"--base_dir={run.root}", "--games_per_generation=24", *flags)


def test_a_tiny_run_really_learns(commands, finished):
    run, _ = finished
    # At komi 7.5 Black wins 5x5 with good play, so only a far better player wins as White too.
    match = ("--num_evaluation_games=200", "--num_readouts=8", "--seed=1")
    assert commands.json("evaluate", run.root, run.model(0), *match)["wins"] >= 170
    assert commands.json("evaluate", run.root, "random", *match)["wins"] >= 180
    first, *_, last = run.read_metrics()
    assert last["holdout_policy_loss"] < first["holdout_policy_loss"]
    assert last["elo_low"] > 0


def test_the_totals_match_the_files(finished):
    run, result = finished
    history = run.read_metrics()
    assert [line["generation"] for line in history] == [1, 2, 3, 4, 5, 6]
    assert list(model_file.numbered_models(run.models)) == [0, 1, 2, 3, 4, 5, 6]
    training, holdout = (
        [shards.read(path) for path in folder.rglob("*.zz")]
        for folder in (run.selfplay, run.holdout)
    )
    games = [game for shard in training + holdout for game in shard.games]
    counted = {
        "games": len({game.game_id for game in games}),
        "positions": sum(len(shard.examples.value) for shard in training + holdout),
        "evaluations": sum(game.evaluations for game in games),
    }
    assert counted.items() <= result.items()
    assert counted.items() <= history[-1].items()
    assert sum(len(shard.games) for shard in holdout) == pytest.approx(0.1 * len(games), abs=3)
    assert [replay_sgf(path.read_bytes()) for path in run.sgf.rglob("*.sgf")]


def test_training_keeps_to_the_sample_reuse_and_anneals(finished):
    history = finished[0].read_metrics()
    for line in history[:-1]:
        assert line["examples"] == line["step"] * 32
    assert_keeps_to_the_reuse(finished[0], most_unspent=32)
    assert history[2]["learning_rate"] == pytest.approx(0.01)
    assert history[-1]["learning_rate"] < 0.002


def test_tensorboard_has_the_metrics(finished):
    run, _ = finished
    events = EventAccumulator(str(run.work_dir / "tensorboard"), {"tensors": 0}).Reload()
    points = [(e.step, e.tensor_proto.float_val[0]) for e in events.Tensors("policy_loss")]
    np.testing.assert_allclose(points, [(m["step"], m["policy_loss"]) for m in run.read_metrics()])


def test_a_finished_run_is_left_alone_and_says_how_to_go_on(commands, finished, copy):
    assert commands.json("loop", f"--base_dir={copy.root}")["games"] == finished[1]["games"]
    assert "Finished at generation 6" in commands.out
    assert "Elo above random play" in commands.out
    assert "--minutes=" in commands.out


def test_a_run_that_ends_without_a_game_says_why(capsys, tmp_path):
    config = loop.build_config(Settings("loop", loop.FLAGS, ["--minutes=1", "--workers=2"]))
    verdict.tell(RunDirectory(tmp_path), config, LoopState(seconds=60), [])
    assert "free some cores" in capsys.readouterr().out


def test_an_extended_run_keeps_its_flags_and_warms_up_again(commands, copy):
    before = copy.read_metrics()
    assert extend(commands, copy, "--iterations=12", "--warmup_steps=2000")["generation"] == 12
    history = copy.read_metrics()
    assert history[:6] == before
    assert before[-1]["learning_rate"] < history[6]["learning_rate"] < 0.005
    assert {"--num_readouts=8", "--games_per_generation=24"} <= set(copy.flags.read_text().split())


def test_minutes_are_a_total_for_the_run(commands, finished, copy):
    total = finished[1]["seconds"] + 15
    result = extend(commands, copy, f"--minutes={total / 60}")
    assert result["seconds"] >= total - 0.01
    assert extend(commands, copy) == result


@pytest.mark.parametrize("flag", ["--conv_width=32", "--board_size=7", "--trunk_layers=2"])
def test_a_change_of_architecture_is_refused_by_name(commands, copy, flag):
    stored = copy.flags.read_text()
    assert flag in commands.refusal("loop", f"--base_dir={copy.root}", flag)
    assert copy.flags.read_text() == stored


def test_a_gate_keeps_self_play_on_the_champion(commands, copy):
    flags = ("--iterations=8", "--gating_win_rate=1", "--num_evaluation_games=60")
    extend(commands, copy, *flags)
    for line in copy.read_metrics()[6:]:
        assert (line["promoted"], line["matches"][0]["opponent"]) == (False, 6)
    assert model_file.load(copy.selfplay_weights).step == model_file.load(copy.model(6)).step

    extend(commands, copy, "--iterations=9", "--gating_win_rate=0.01")
    assert copy.read_metrics()[-1]["promoted"]
    assert model_file.load(copy.selfplay_weights).step == model_file.load(copy.model(9)).step


def test_a_small_budget_rates_only_the_last_generation(commands, copy):
    extend(commands, copy, "--iterations=9", "--eval_share=1e-9")
    assert [bool(line["matches"]) for line in copy.read_metrics()[6:]] == [False, False, True]


def test_a_run_goes_on_without_its_checkpoint_or_with_damaged_data(commands, finished, copy):
    shutil.rmtree(copy.work_dir)
    damaged = max(copy.selfplay.rglob("*.zz"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    result = extend(commands, copy, "--iterations=7")
    assert damaged.name in commands.err
    assert finished[1]["games"] < result["games"] < 1.5 * finished[1]["games"]
    assert checkpoint.load(copy.work_dir).model.step > model_file.load(copy.model(6)).step


def test_somebody_elses_flags_file_is_not_replaced(commands, tmp_path):
    (tmp_path / "flags.txt").write_text("--mine")
    assert "not written by" in commands.refusal("loop", f"--base_dir={tmp_path}")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["--mine"]


def test_old_files_are_pruned_and_a_resume_reads_only_the_window(commands, copy, monkeypatch):
    before, read, opened = set(copy.selfplay.rglob("*.zz")), shards.read, []
    pack = quick_pack.read
    monkeypatch.setattr(quick_pack, "read", lambda *a: opened.append(a[0]) or pack(*a))
    mine = next(copy.sgf.iterdir()) / "my game.sgf"
    mine.write_text("(;)")
    extend(commands, copy, "--iterations=7", "--keep_data_mb=0.001", "--keep_sgf_files=5")
    window = copy.read_metrics()[-1]["window"]
    kept = [len(read(path).examples.value) for path in copy.selfplay.rglob("*.zz")]
    assert window <= sum(kept) < window + max(kept)
    assert 0 < len(before & set(opened)) < 0.6 * len(before)
    assert len(list(copy.sgf.rglob("*.sgf"))) == 6
    assert mine.exists()
    assert len(model_file.numbered_models(copy.models)) == 8
    assert len(list((copy.work_dir / "checkpoints").iterdir())) == 2


def test_a_full_disk_stops_the_run_and_a_damaged_checkpoint_falls_back(commands, finished, copy):
    loop = ("loop", f"--base_dir={copy.root}", "--iterations=7", "--games_per_generation=24")
    assert commands.run(*loop, f"--min_free_mb={2**40}") == 1
    (line,) = commands.err.splitlines()
    assert "is full" in line

    *_, older, newest = model_file.numbered_models(copy.work_dir / "checkpoints").values()
    for path in (checkpoint.path_in(copy.work_dir), newest):
        path.write_bytes(path.read_bytes()[:-100])
    result = commands.json(*loop, "--min_free_mb=1")
    assert f"going on from {older}" in commands.err
    games = [shards.read(path).games for path in copy.root.rglob("*.zz")]
    assert (result["generation"], result["games"]) == (7, sum(map(len, games)))


def test_a_long_queue_is_trained_through_in_order_and_not_read_at_the_end(commands, copy, games):
    writer = QueueWriter(copy.selfplay, "abc")
    for _ in range(400):
        writer.put(games[:1])
    before = copy.read_metrics()[-1]
    extend(commands, copy, "--iterations=8", "--workers=0", "--eval_share=0")
    after = copy.read_metrics()[-1]
    assert after["games"] - before["games"] == 2 * 24
    assert after["examples"] - before["examples"] > after["positions"] - before["positions"]


MINIGO = (
    *("--preset=minigo-9", "--board_size=5", "--trunk_layers=1", "--conv_width=16", "--use_SE"),
    *("--num_readouts=16", "--parallel_readouts=4", "--train_batch_size=32", "--iterations=3"),
    *("--num_eval_readouts=8", "--num_evaluation_games=4", "--resign_disable_pct=0.5"),
)


def test_a_tiny_loop_runs_by_minigos_method_and_moves_its_threshold(commands, tmp_path):
    run = RunDirectory(tmp_path)
    commands.json("loop", f"--base_dir={run.root}", *MINIGO, "--resign_threshold=-0.05")
    first, *_, last = run.read_metrics()
    assert str(model_file.load(run.root).config).startswith("minigo + SE, 1 blocks")
    assert last["policy_loss"] < first["policy_loss"]
    assert first["resigned_share"] > 0.2
    assert last["resign_threshold"] <= -0.5
    assert last["false_resign_share"] <= 0.06
    handed_out = model_file.load(run.selfplay_weights).extra_metadata
    assert float(handed_out["resign_threshold"]) <= -0.5
