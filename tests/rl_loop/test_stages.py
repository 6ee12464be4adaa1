"""Runs that grow, and runs that start from a model."""

import numpy as np
import pytest

from flags import definitions
from flags.settings import Settings
from minigo import model_file
from minigo.architecture import NetworkConfig
from rl_loop.commands import loop as loop_command
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.status import Status
from tests.helpers import assert_tied, lively_model

TINY = ("--preset=tiny", "--eval_share=0", "--workers=1", "--seed=1")


def sizes(line):
    return line["trunk_layers"], line["conv_width"], line["num_readouts"]


@pytest.mark.integration
def test_a_run_grows_keeps_its_window_and_goes_on_as_the_larger_network(
    commands, tmp_path, monkeypatch
):
    run, running, save = RunDirectory(tmp_path), [], Status.save
    monkeypatch.setattr(Status, "save", lambda s, run: running.append(s.is_running) or save(s, run))
    loop = ("loop", f"--base_dir={tmp_path}")
    commands.json(*loop, *TINY, "--architecture=symmetric", "--grow=90:2x24:16", "--iterations=3")
    assert running[0] > running[-1]
    assert running == sorted(running, reverse=True)  # Between the stages it has not stopped.
    history = run.read_metrics()
    assert list(map(sizes, history)) == [(1, 16, 8), (1, 16, 8), (2, 24, 16)]
    assert history[2]["window"] > history[1]["window"]
    assert history[2]["step"] > history[1]["step"]
    model = model_file.load(run.model(3))
    weights = model.weights
    assert_tied(model.config, weights)
    assert np.abs(weights["block1_b_bn/gamma"]).min() > 0  # The new block has come into use,
    assert np.abs(weights["move_head/kernel"][..., 16:, :]).min() > 0  # and the new channels.

    commands.json(*loop, "--iterations=4", "--num_readouts=4")
    assert sizes(run.read_metrics()[-1]) == (2, 24, 4)
    assert "--grow=90:2x24:16" in run.flags.read_text()
    assert "all of them search 4 readouts" in commands.out


@pytest.mark.parametrize("preset", sorted(definitions.PRESETS.keys() - {"gpu"}))
def test_a_preset_that_grows_has_a_stage_from_the_first_game(preset):
    settings = Settings("loop", loop_command.FLAGS, [f"--preset={preset}"])
    starts = [stage.games for stage in loop_command.build_config(settings).stages]
    assert starts[:1] == ([0] if preset in ("9x9", "13x13", "19x19", "all") else [])


@pytest.mark.parametrize("again", [[], ["--preset=19x19"]])
def test_a_run_that_stored_no_stages_gets_none_from_a_preset(tmp_path, again):
    (tmp_path / "flags.txt").write_text("--preset=19x19\n--board_size=19\n--num_readouts=64\n")
    settings = Settings("loop", loop_command.FLAGS, again)
    settings.continue_from(tmp_path / "flags.txt")
    config = loop_command.build_config(settings)
    assert (config.stages, config.search.num_readouts, config.network.board_size) == ((), 64, 19)


@pytest.mark.parametrize(
    ("preset", "is_refused"), [("9x9", False), ("gpu", False), ("minigo-9", True)]
)
def test_another_preset_does_not_ask_a_pooled_run_to_be_symmetric(tmp_path, preset, is_refused):
    (tmp_path / "flags.txt").write_text("--preset=tiny\n--architecture=pooled\n")
    settings = Settings("loop", loop_command.FLAGS, [f"--preset={preset}"])
    differences = settings.continuing(tmp_path / "flags.txt").differences(NetworkConfig())
    assert ("architecture" in differences) == is_refused


def test_a_run_starts_from_a_model_on_any_board_and_only_once(commands, tmp_path):
    run, source, model = RunDirectory(tmp_path / "run"), tmp_path / "m", lively_model()
    model_file.save(model, source)
    loop = ("loop", f"--base_dir={run.root}", f"--init_from={source}", *TINY, "--board_size=6")
    assert "--conv_width=8 cannot change the model" in commands.refusal(*loop, "--conv_width=8")
    commands.json(*loop, "--iterations=1", "--learning_rate=1e-6", "--games_per_generation=8")
    assert f"Starting from {source}" in commands.out
    assert "Continuing" not in commands.out
    first, second = (model_file.load(run.model(number)) for number in (0, 1))
    assert (first.config.board_size, second.step > 0) == (6, True)
    np.testing.assert_array_equal(first.weights["stem/kernel"], model.weights["stem/kernel"])
    np.testing.assert_allclose(
        second.weights["stem/kernel"], first.weights["stem/kernel"], atol=1e-3
    )
    source.unlink()
    assert commands.json("loop", f"--base_dir={run.root}")["generation"] == 1
    assert commands.json(*loop)["generation"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--grow=big", "write GAMES:BLOCKSxCHANNELS:READOUTS"),
        ("--grow=5:99x32:8", "99 blocks"),
        ("--grow=5:4x32:8,9:4x16:8", "after a later or larger stage"),
        ("--grow=5:4x32:8 --use_SE", "cannot grow"),
        ("--init_from=absent", "does not exist"),
    ],
)
def test_wrong_stages_are_refused_before_the_run_starts(commands, tmp_path, flags, message):
    assert message in commands.refusal("loop", f"--base_dir={tmp_path}", *flags.split())
    assert not RunDirectory(tmp_path).flags.exists()
