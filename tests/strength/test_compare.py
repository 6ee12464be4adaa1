"""`minigo compare`. Most tests stand in for the trials' processes, and the slow ones run them."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from minigo import model_file
from rl_loop.experiment import trials
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from tests.helpers import CUSTOM, MINIGO, ROOT, STORED_RUN, TINY, wait_until

QUICK = ("--preset=tiny", "--workers=1", "--max_games=16", "--num_eval_readouts=2", "--seed=1")


@pytest.fixture
def calls(monkeypatch):
    """The commands of trials, each as its flags. They write an untrained model, and are over."""
    found = []

    def call(command, cores, should_stop):
        flags = dict(word[2:].split("=", 1) for word in command if word.startswith("--"))
        found.append({"command": command, **flags})
        if flags.get("learning_rate") == "9":
            return trials._Ending(1, 1.0, "", "minigo: training has diverged")
        untrained = model_file.untrained(TINY, int(flags.get("seed", 0)))
        if "base_dir" in flags:
            model_file.save(untrained, RunDirectory(Path(flags["base_dir"])).model(99))
        elif "export_path" in flags:
            model_file.save(untrained, flags["export_path"])
        losses = dict.fromkeys(("policy_loss", "value_loss", "ownership_loss"), len(found))
        result = {"seconds": 60 * float(flags.get("minutes", 0)), "games": 7, **losses}
        return trials._Ending(0, 5.0, json.dumps(result), "")

    monkeypatch.setattr(trials, "_call", call)
    return found


def test_seeds_take_turns_and_the_report_names_what_differs(commands, calls, tmp_path):
    variants = ("--variant=", "--variant=--sample_reuse=6 --komi 6.5")
    arguments = ("compare", f"--base_dir={tmp_path}", *variants, "--seeds=2", "--minutes=3")
    rows = commands.json(*arguments, *QUICK, "--komi=0.5")["rows"]
    assert [row["name"] for row in rows] == ["defaults", "--sample_reuse=6 --komi 6.5"]
    assert rows[1]["elo_low"] < rows[1]["elo"] < rows[1]["elo_high"]
    assert [call["komi"] for call in calls] == ["0.5", "6.5", "0.5", "6.5"]
    assert {(call["minutes"], call["preset"]) for call in calls} == {("3.0", "tiny")}
    assert len({call["seed"] for call in calls}) == 4
    report = (tmp_path / "report.txt").read_text()
    assert "--sample_reuse=6.0 instead of 1.5, --komi=6.5 instead of 0.5" in report
    assert report in commands.out


def test_it_goes_on_after_a_failure_and_takes_more_seeds_and_variants(commands, calls, tmp_path):
    compare = ("compare", f"--base_dir={tmp_path}", "--max_games=16")
    assert commands.run(*compare, *QUICK, "--variant=--learning_rate=9", "--seeds=1") == 1
    assert "variant 2 (--learning_rate=9), seed 1: training has diverged" in commands.err
    commands.json(*compare, "--variant=", "--variant=")
    assert "assume a deviation" in commands.out
    assert "No flag differs" in commands.out
    rows = commands.json(*compare, "--seeds=2")["rows"]
    assert [len(row["ratings"]) for row in rows] == [2, 2]
    assert commands.json(*compare)["rows"] == rows
    folders = [Path(call["base_dir"]).parent.relative_to(tmp_path).as_posix() for call in calls]
    assert folders == [f"variant-{v}/seed-{s}" for v, s in ((1, 1), (2, 1), (3, 1), (1, 2), (3, 2))]
    assert "another --minutes" in commands.refusal(*compare, "--minutes=1")
    assert "began without --komi=3" in commands.refusal(*compare, "--komi=3")


def test_branches_get_copies_and_equal_time_beyond_the_runs_age(commands, calls, stored_run):
    root, before = stored_run.root.with_name("experiment"), stored_run.metrics.read_bytes()
    compare = ("compare", f"--base_dir={root}", f"--branch_from={stored_run.root}", *QUICK[1:])
    assert "cannot change" in commands.refusal(*compare, "--variant=--conv_width=64")
    commands.json(*compare, "--variant=--sample_reuse=2", "--seeds=1", "--minutes=2")
    age = LoopState.load(stored_run, []).seconds / 60
    assert [float(call["minutes"]) for call in calls] == pytest.approx([2 + age] * 2)
    for copy in (RunDirectory(Path(call["base_dir"])) for call in calls):
        assert copy.metrics.read_bytes() == before
        assert not copy.metrics.samefile(stored_run.metrics)
    assert stored_run.newest_generation() == 6


def test_frozen_games_are_split_once_for_all_trials(commands, calls, tmp_path):
    compare = ("compare", f"--base_dir={tmp_path}", f"--frozen={STORED_RUN}", "--seeds=2", *QUICK)
    baseline, longer = commands.json(*compare, "--variant=--steps_to_train=9")["rows"]
    assert [call["command"][0] for call in calls] == ["train", "validate"] * 4
    assert ("num_examples" in calls[0], "num_examples" in calls[2]) == (True, False)
    training, holdout = (
        {x.read_bytes() for x in Path(y["command"][1]).iterdir()} for y in calls[:2]
    )
    assert (len(training), len(holdout), training & holdout) == (3, 1, set())
    assert (baseline["value_loss"], longer["value_loss"], longer["value_loss_change"]) == (4, 6, 2)
    assert longer["evaluations_per_second"] > 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "name what to try"),
        (["--variant=--sample_reus=2"], "--variant=--sample_reus=2: unknown flag"),
        (["--variant=--sample_reuse=-1"], "wrong flag --sample_reuse"),
        (["--variant=sample_reuse=2"], "is not a flag"),
        (["--variant=--komi='3"], "No closing quotation"),
        (["--variant=--minutes=99"], "--minutes of their own"),
        (["--variant=--init_from=absent"], "does not exist"),
        (["--variant=", "--minutes=0"], "need an end"),
        (["--variant=", "--cores_per_trial=4096"], "cannot set aside"),
        (["--variant=", "--branch_from=absent"], "holds no run"),
        (["--variant=", "--frozen=absent"], "absent"),
        (["--variant=", f"--frozen={STORED_RUN / 'data' / 'holdout'}"], "two or more files"),
        (["--variant=--komi=3", f"--frozen={STORED_RUN}"], "not a flag of `train`"),
    ],
)
def test_wrong_input_starts_nothing_and_leaves_the_folder_free(
    commands, calls, tmp_path, flags, message
):
    assert message in commands.refusal("compare", f"--base_dir={tmp_path}", *flags)
    assert (calls, [x.name for x in tmp_path.iterdir() if x.name != "lock"]) == ([], [])


def test_a_run_is_not_taken_for_an_experiment(commands, stored_run):
    assert "is in use" in commands.refusal("compare", f"--base_dir={stored_run.root}", "--variant=")


@pytest.mark.integration
def test_real_branches_are_stopped_and_go_on(commands, tmp_path):
    flags = (f"--branch_from={STORED_RUN}", "--minutes=0.2", "--seeds=1", "--cores_per_trial=1")
    arguments = ("compare", f"--base_dir={tmp_path}", "--variant=--komi=3", *flags, *QUICK[2:])
    with subprocess.Popen([*MINIGO, *arguments], cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: list(tmp_path.glob("variant-1/seed-1/run/work_dir/selfplay.*")))
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 130
    rows = commands.json(*arguments)["rows"]
    assert all(row["cpu_seconds"] > 1 for row in rows)
    age = LoopState.load(RunDirectory(STORED_RUN), []).seconds
    for variant, komi in ((1, "20.5"), (2, "3.0")):
        run = RunDirectory(tmp_path / f"variant-{variant}" / "seed-1" / "run")
        assert LoopState.load(run, []).seconds >= age + 12
        assert f"--komi={komi}" in run.flags.read_text().split()


@pytest.mark.integration
def test_a_custom_trunk_is_compared_with_the_usual_one_on_frozen_games(commands, tmp_path):
    flags = (f"--frozen={STORED_RUN}", "--steps_to_train=20", "--seeds=1", "--cores_per_trial=1")
    result = commands.json(
        "compare", f"--base_dir={tmp_path}", f"--variant={CUSTOM}", *flags, *QUICK
    )
    for row in result["rows"]:
        assert 0 < row["policy_loss"] < 4
        assert row["examples_per_second"] > 0 < row["evaluations_per_second"]
    assert list(result["rows"][1]["flags"]) == ["custom"]
