"""`--custom` in each command."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

import dual_net
import rl_loop
from dual_net import custom_trunk
from minigo import model_file
from minigo.compiled_library import CompiledLibrary
from rl_loop.run.run_directory import RunDirectory
from tests import custom_network
from tests.helpers import CUSTOM, TINY, require, run_process

SLOWER = "several times slower"


@pytest.fixture(scope="module")
def custom_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("custom") / "custom.safetensors"
    model_file.save(custom_trunk.untrained(TINY, custom_network.trunk, seed=1), path)
    return path


@pytest.mark.integration
def test_a_tiny_loop_with_a_custom_trunk_and_an_extra_loss_learns(commands, tmp_path, monkeypatch):
    run = RunDirectory(tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    shutil.copy(custom_network.__file__, "mine.py")
    flags = ("--preset=tiny", "--iterations=5", "--games_per_generation=160", "--seed=1")
    commands.json("loop", "--base_dir=run", "--custom=mine.py", "--workers=1", *flags)
    assert SLOWER in commands.out
    for command in ("gtp", "play"):
        assert f"{command} --load_file=run --custom={tmp_path / 'mine.py'}" in commands.out
    assert f"--custom={tmp_path / 'mine.py'}" in run.flags.read_text().splitlines()
    assert 'id="board"' in run.report.read_text()

    first, *_, last = rl_loop.read_metrics("run")
    assert last["holdout_policy_loss"] < first["holdout_policy_loss"]
    assert last["holdout_extra_loss"] < first["extra_loss"] / 3
    match = ("--num_evaluation_games=100", "--num_readouts=8", "--seed=1", "--custom=mine.py")
    assert commands.json("evaluate", "run", run.model(0), *match)["wins"] >= 75

    stored = run.flags.read_text()
    assert "needs --custom" in commands.refusal("loop", "--base_dir=run", "--custom=")
    assert "cannot grow" in commands.refusal("loop", "--base_dir=run", "--grow=9:2x16:8")
    assert run.flags.read_text() == stored


@pytest.mark.integration
def test_one_generation_by_hand(commands, tmp_path, model):
    first, second, games = tmp_path / "0", tmp_path / "1", tmp_path / "games"
    commands.json("bootstrap", f"--export_path={first}", "--preset=tiny", CUSTOM)
    selfplay = (f"--load_file={first}", f"--selfplay_dir={games}", "--num_games=4", "--workers=1")
    assert commands.json("selfplay", *selfplay, CUSTOM)["games"] == 4
    assert SLOWER in commands.out
    train = (games, f"--load_file={first}", f"--export_path={second}", "--steps_to_train=20")
    assert commands.json("train", *train, "--warmup_steps=1", "--freeze", CUSTOM)["extra_loss"] > 0
    before, after = (
        commands.json("validate", games, f"--load_file={path}", CUSTOM) for path in (first, second)
    )
    assert after["extra_loss"] < before["extra_loss"]
    match = ("--num_evaluation_games=2", "--num_readouts=2", CUSTOM)
    assert commands.json("evaluate", second, model, *match)["games"] == 2
    assert commands.out.count(SLOWER) == 1


@pytest.mark.integration
def test_the_engine_plays_it_and_keeps_its_prints_out_of_the_replies(custom_model, tmp_path):
    (tmp_path / "beside.py").write_text("from tests.custom_network import trunk")
    (tmp_path / "chatty.py").write_text("from beside import trunk\nprint('hello')")
    flags = (
        f"--load_file={custom_model}",
        f"--custom={tmp_path / 'chatty.py'}",
        "--num_readouts=9",
    )
    done = run_process("gtp", *flags, input="genmove b\nquit\n")
    assert (done.returncode, done.stdout[:2], done.stdout[4:]) == (0, "= ", "\n\n= \n\n")
    assert "hello" in done.stderr
    assert SLOWER in done.stderr


@pytest.mark.parametrize("kind", ["savedmodel", pytest.param("aot", marks=pytest.mark.integration)])
def test_an_export_holds_the_trunk(commands, custom_model, examples, tmp_path, kind):
    require(kind != "aot" or shutil.which("g++"), "A C++ compiler")
    flags = (f"--load_file={custom_model}", f"--export_path={tmp_path / 'out'}", CUSTOM)
    path = commands.json("export", *flags, f"--format={kind}")["path"]
    inputs = examples.planes, examples.komi
    if kind == "aot":
        found = CompiledLibrary(path).evaluate(*inputs).policy
    else:
        loaded = tf.saved_model.load(path)
        found = loaded.serve(*inputs)["policy"]
    wanted = dual_net.load_evaluator(custom_model, custom_network.trunk).evaluate(*inputs)
    np.testing.assert_allclose(found, wanted.policy, atol=1e-5)


@pytest.mark.parametrize(
    "line",
    [
        "selfplay --load_file={model}",
        "gtp --load_file={model}",
        "play --load_file={model}",
        "review game.sgf --load_file={model}",
        "export --load_file={model} --export_path={out}",
        "evaluate random {model}",
        "validate {shard} --load_file={model}",
        "train {shard} --load_file={model} --export_path={out}",
        "loop --base_dir={out} --init_from={model}",
        "loop --base_dir={out} --preset=tiny --anchor={model}",
    ],
)
def test_without_its_file_a_custom_model_is_refused_by_name(
    commands, custom_model, shard, tmp_path, line
):
    out = tmp_path / "out"
    refusal = commands.refusal(*line.format(model=custom_model, shard=shard, out=out).split())
    assert str(custom_model) in refusal
    assert "needs --custom=FILE.py" in refusal
    assert not out.is_file()
    assert not (out / "flags.txt").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot read --custom"),
        (b"def trunk(x, config)\n", r"not valid Python: expected ':' (mine.py, line 1)"),
        (b"\xff\xfe#\x00", "not valid Python"),
        (b"#" * (2 << 20), "larger than 1 MiB"),
        (b"\nimport no_such_module", "at line 2 of mine.py: ModuleNotFoundError"),
        (b"def trunc(x, config): return x", "defines neither"),
        (b"trunk = 3", "is not a function"),
        (b"def trunk(x, config):\n    return x / y", "at line 2 of mine.py: NameError"),
        (b"def extra_loss(outputs, examples):\n    return outputs[0]", "line 2 of mine.py: KeyE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_gets_one_line_and_starts_no_run(commands, tmp_path, text, message):
    if text is not None:
        (tmp_path / "mine.py").write_bytes(text)
    run = RunDirectory(tmp_path / "run")
    flags = (f"--base_dir={run.root}", f"--custom={tmp_path / 'mine.py'}", "--preset=tiny")
    assert message in commands.refusal("loop", *flags)
    assert not run.flags.exists()
    assert not run.models.exists()


def test_a_trunk_for_one_board_starts_no_run_on_two(commands, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from keras import layers\n"
        "def trunk(x, config): return layers.LayerNormalization(axis=(1, 2))(x)"
    )
    run = RunDirectory(tmp_path / "run")
    flags = (f"--base_dir={run.root}", f"--custom={tmp_path / 'mine.py'}", "--preset=tiny")
    assert "can learn only one board" in commands.refusal("loop", *flags, "--board_sizes=5/5,7@99")
    assert not run.flags.exists()


def test_a_file_loads_as_editors_save_it(commands, tmp_path):
    text = "# Stämme\r\ndef trunk(x, config):\r\n\treturn x\r\n"
    for encoding, head in (("utf-8-sig", ""), ("cp1252", "# coding: cp1252\r\n")):
        path, model = tmp_path / f"my {encoding}.py", tmp_path / encoding
        path.write_bytes((head + text).encode(encoding))
        commands.json("bootstrap", f"--export_path={model}", f"--custom={path}", "--preset=tiny")
        assert model_file.load(model).config.custom_trunk


def test_a_trunk_cannot_take_over_a_run_but_an_extra_loss_can_join_it(commands, stored_run):
    loop = ("loop", f"--base_dir={stored_run.root}", "--games_per_generation=16", "--workers=1")
    stored = stored_run.flags.read_text()
    assert "has the built-in trunk" in commands.refusal(*loop, CUSTOM)
    assert stored_run.flags.read_text() == stored

    only_loss = stored_run.root / "loss.py"
    only_loss.write_text("def extra_loss(outputs, examples):\n    return 0.25")
    commands.json(*loop, f"--custom={only_loss}", "--iterations=7", "--eval_share=0")
    assert SLOWER not in commands.out
    assert stored_run.read_metrics()[-1]["extra_loss"] == pytest.approx(0.25)
    assert not model_file.load(stored_run.root).config.custom_trunk
