import errno
import importlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from minigo import model_file
from minigo.architecture import NetworkConfig
from preprocessing import shards
from rl_loop.commands import COMMANDS
from tests.helpers import MINIGO, ROOT, replay_sgf, run_json, wait_until


def read_all(folder):
    return [shards.read(path) for path in folder.rglob("*.tfrecord.zz")]


def test_bootstrap_selfplay_train_and_validate_work_together(commands, tmp_path):
    first, second, work = (tmp_path / name for name in ("first", "second", "work"))
    tiny = ("--preset=tiny", "--seed=1")
    commands.json("bootstrap", *tiny, f"--export_path={first}", f"--work_dir={work}")
    folders = [f"--{name}_dir={tmp_path / name}" for name in ("selfplay", "holdout", "sgf")]
    played = commands.json(
        *("selfplay", f"--load_file={first}", *folders, "--num_games=101", "--workers=2"),
        *("--holdout_pct=0.2", "--seed=1"),
    )
    training, holdout = read_all(tmp_path / "selfplay"), read_all(tmp_path / "holdout")
    ids = [{game.game_id for shard in part for game in shard.games} for part in (training, holdout)]
    assert played["games"] == len(ids[0] | ids[1]) == len(ids[0]) + len(ids[1]) == 101
    assert len(ids[1]) in (20, 21)
    assert played["positions"] == sum(len(shard.examples.value) for shard in training + holdout)
    assert len([replay_sgf(path.read_bytes()) for path in tmp_path.rglob("*.sgf")]) == 101

    train = ("train", tmp_path / "selfplay", *tiny, f"--work_dir={work}")
    one_pass = commands.json(*train)
    assert one_pass["steps"] == sum(len(shard.examples.value) for shard in training) // 32
    more = commands.json(*train, "--steps_to_train=100", f"--export_path={second}")
    assert (more["steps"], more["examples"], more["device"]) == (100, 3200, "cpu")
    assert model_file.load(second).step == one_pass["steps"] + 100

    before, after = (
        commands.json("validate", tmp_path / "holdout", f"--load_file={path}")
        for path in (first, second)
    )
    assert after["examples"] == sum(len(shard.examples.value) for shard in holdout)
    assert after["policy_loss"] < before["policy_loss"]
    assert "not an untrained model" in commands.refusal("bootstrap", f"--export_path={second}")
    assert "--conv_width=8 cannot change" in commands.refusal(*train, "--conv_width=8")


def test_train_py_runs_quietly_without_numba_and_takes_the_board_from_the_records(shard, tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    result = run_json(
        *(shard, "--trunk_layers=1", "--steps_to_train=3", f"--export_path={tmp_path / 'm'}"),
        program=[sys.executable, "train.py"],
        env=environment | {"PYTHONPATH": str(tmp_path)},
    )
    assert (result["steps"], result["effective_batch_size"]) == (3, 128)
    assert model_file.load(tmp_path / "m").config == NetworkConfig(
        "symmetric", board_size=5, trunk_layers=1
    )


def test_selfplay_repeats_with_its_seed(commands, model, tmp_path):
    def games(name, seed):
        folder = tmp_path / name
        commands.json(
            "selfplay", f"--load_file={model}", f"--sgf_dir={folder}", "--num_games=4", seed
        )
        return {path.read_bytes() for path in folder.rglob("*.sgf")}

    assert games("a", "--seed=1") == games("b", "--seed=1") != games("c", "--seed=2")


def test_interrupted_selfplay_keeps_its_finished_games(model, tmp_path):
    flags = [f"--load_file={model}", f"--selfplay_dir={tmp_path}", "--num_games=1000000"]
    with subprocess.Popen(
        [*MINIGO, "selfplay", *flags], stdout=subprocess.PIPE, cwd=ROOT
    ) as process:
        wait_until(lambda: any(tmp_path.rglob("*.tfrecord.zz")))
        process.send_signal(signal.SIGINT)
        output = process.stdout.read().decode()
    assert process.returncode == 130
    games = sum(len(shard.games) for shard in read_all(tmp_path))
    assert ("Played 1 game and" if games == 1 else f"Played {games:,} games and") in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lop", "did you mean loop"),
        ("loop", "--base_dir is required"),
        ("loop somewhere", "takes only flags"),
        ("loop --base_dir={model}", "a file is in the way"),
        ("loop --base_dir=gs://bucket/run", "local or mounted path"),
        ("bootstrap --export_path={empty}", "is a folder"),
        ("selfplay --load_file={empty}/m", "does not exist"),
        ("selfplay --load_file={empty}", "holds no models"),
        ("selfplay --load_file={shard}", "damaged or not a safetensors file"),
        ("selfplay --load_file={model} --selfplay_dir={model}/x", "a file is in the way"),
        ("selfplay --load_file={model} --selfplay_dir={empty} --holdout_dir={empty}", "held out"),
        ("train", "at least one file"),
        ("train {empty}", "holds no *.tfrecord.zz files"),
        ("train {empty}/*.zz", "does not exist"),
        ("train {model}", "not a TFRecord file"),
        ("train {shard} --board_size=9", "records are 5x5"),
        ("validate {empty} --load_file={model}", "holds no *.tfrecord.zz files"),
        ("selfplay --load_file={model} --run_forever --num_games=3", "exclude each other"),
        ("selfplay --load_file={model} --use_bt --cbt_table=t", "--cbt_project and --cbt_instance"),
        ("selfplay --load_file={model} --ray_gpus_per_worker=1", "needs a --ray_address"),
        ("bigtable status --cbt_table=a/b", "--cbt_table=a/b: must be"),
        ("bigtable empty", "say what to do"),
        ("evaluate random", "two players"),
        ("benchmark everything", "benchmark inference"),
    ],
)
def test_wrong_input_gets_one_line(commands, tmp_path, model, shard, arguments, message):
    (tmp_path / "empty").mkdir()
    words = [
        w.format(model=model, shard=shard, empty=tmp_path / "empty") for w in arguments.split()
    ]
    assert message in commands.refusal(*words)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_only_the_commands_own_flags(commands, command):
    assert commands.run(command, "--help") == 0
    assert "--preset=9x9" in commands.out
    on_runs = ("loop", "status", "report", "rollback", "benchmark", "compare")
    assert ("--base_dir" in commands.out) == (command in on_runs)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_about_a_dozen_flags_and_helpfull_has_them_all_by_topic(commands, command):
    def shown(word):
        assert commands.run(command, word) == 0
        return re.findall(r"^  --(?:no)?(\w+)", commands.out, re.MULTILINE)

    own = importlib.import_module(f"rl_loop.commands.{command}").FLAGS
    main, every = shown("--help"), shown("--helpfull")
    assert 0 < len(main) <= 14
    assert set(main) <= set(every)
    assert sorted(every) == sorted({*own, "preset", "seed", "json", "flagfile"})
    assert "\nGeneral:\n  --preset=9x9" in commands.out


def test_help_is_quiet_when_its_reader_has_left():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        command = [sys.executable, "-m", "rl_loop", "--help"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_full_disk_is_called_that(commands, tmp_path, monkeypatch):
    def no_room(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", no_room)
    assert commands.run("bootstrap", f"--export_path={tmp_path / 'm'}") == 1
    assert f"the disk is full at {tmp_path / 'm'}; make room" in commands.err
    assert not any(tmp_path.iterdir())


def test_minigos_way_of_exporting_and_validating_a_work_dir(commands, tmp_path, shard):
    work = ("--preset=tiny", f"--work_dir={tmp_path / 'work'}")
    assert "no checkpoint" in commands.refusal("validate", shard, *work)
    first = commands.json("bootstrap", *work, f"--export_path={tmp_path / 'a'}")["model"]
    commands.json("bootstrap", *work, f"--export_path={tmp_path / 'b'}", "--nocreate_bootstrap")
    assert (
        model_file.dumps(model_file.load(tmp_path / "b"))[-999:] == Path(first).read_bytes()[-999:]
    )
    flags = ("--examples_to_validate=50", "--validate_name=pro", "--conv_width=64")
    assert commands.json("validate", shard, *work, *flags)["examples"] == 50
    assert "--conv_width" in commands.err
    assert list((tmp_path / "work" / "tensorboard" / "pro").iterdir())
