"""Python 3.8 with TensorFlow 2.6.3, the base of Graphcore's SDK: stock, and with its stand-in."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import minigo
from minigo import model_file
from preprocessing import shards
from rl_loop.run.run_directory import RunDirectory
from tests.helpers import (
    CUSTOM,
    DOCTOR,
    assert_healthy,
    assert_keeps_to_the_reuse,
    assert_trained_on_5_and_7,
    play_games,
    run_json,
    run_process,
)

IPUS = ("--use_ipu", "--num_ipu_cores=2", "--iterations_per_loop=3")
PREDICT = """
import sys, pathlib, numpy, dual_net
from dual_net.config import EstimatorConfig
from minigo import model_file
folder = pathlib.Path(sys.argv[1])
config = EstimatorConfig(model_file.load(folder / "m").config, load_file=folder / "m")
outputs = dual_net.get_estimator(config).predict(*numpy.load(folder / "in.npz").values())
numpy.savez(folder / "out.npz", *outputs)
assert (sys.version_info[:2], sys.modules["tensorflow"].__version__) == ((3, 8), "2.6.3")
"""


@pytest.fixture
def old(old_python):
    return {"program": [old_python, "-m", "rl_loop"]}


@pytest.fixture
def ipu_events(monkeypatch, tmp_path):
    """Makes Graphcore's stand-in importable, and gives a function that reads its log."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "graphcore"))
    monkeypatch.setenv("STAND_IN_IPUS", "2")
    monkeypatch.setenv("STAND_IN_LOG", str(tmp_path / "events"))
    monkeypatch.delenv("TF_POPLAR_FLAGS", raising=False)

    def read(kind):
        events = map(json.loads, (tmp_path / "events").read_text().splitlines())
        return [event for event in events if event["event"] == kind]

    return read


def test_train_py_makes_our_update_and_a_model_that_gives_the_same_outputs_here(
    old_python, twins, examples, tmp_path
):
    # Short steps, so that rounding does not tip ReLUs and set the two runs apart.
    muon = ("--train_batch_size=16", "--warmup_steps=2", "--weight_decay=5", "--learning_rate=1e-3")
    _, *arguments = twins.train("there")
    extras = (f"--export_path={tmp_path / 'm'}", "--profile", f"--dump_graph={tmp_path}")
    theirs = run_json(
        *arguments, *muon, *extras, stderr=twins.WARNING, program=[old_python, "train.py"]
    )
    assert theirs["loss"] == pytest.approx(twins.assert_as_here("there", *muon)["loss"], rel=1e-4)
    assert any((tmp_path / "there").rglob("*.xplane.pb"))
    assert "convolution(" in (tmp_path / "train_step.hlo.txt").read_text()

    np.savez(tmp_path / "in.npz", examples.planes, examples.komi)
    done = run_process("-c", PREDICT, tmp_path, program=[old_python])
    assert done.returncode == 0, done.stderr
    here = minigo.load_model(tmp_path / "m").evaluate(examples.planes, examples.komi)
    for ours, there in zip(here, np.load(tmp_path / "out.npz").values(), strict=True):
        np.testing.assert_allclose(ours, there, atol=1e-4)


def test_emulated_ipus_work_there_too(old, twins):
    flags = (*IPUS, "--emulate_device", "--train_batch_size=8", "--reference_batch_size=16")
    theirs = run_json(*twins.train("there"), *flags, *twins.SGD, stderr=twins.WARNING, **old)
    assert theirs["device"] == "ipu (emulated)"
    twins.assert_as_here("there", *twins.SGD)


def test_summed_gradients_of_two_ipus_make_the_update_of_one_replica(
    old, twins, ipu_events, tmp_path
):
    cache = tmp_path / "a cache"
    flags = (*IPUS, "--train_batch_size=8", f"--executable_cache_path={cache}")
    # The boundary of 2 steps, written for half the batch.
    sgd = (*twins.SGD[::2], "--lr_boundaries=4", "--reference_batch_size=8")
    result = run_json(
        *twins.train("there"),
        *flags,
        *sgd,
        f"--export_path={tmp_path / 'm'}",
        stderr=twins.WARNING,
        **old,
    )
    assert (result["device"], result["steps"], result["effective_batch_size"]) == ("ipu", 5, 16)
    # The loss is that of one replica's half.
    assert result["loss"] == pytest.approx(twins.assert_as_here("there", *twins.SGD)["loss"], 0.25)
    assert [(fit["steps_per_call"], fit["calls"]) for fit in ipu_events("fit")] == [(2, 1), (3, 1)]
    assert ipu_events("configure")[0]["flags"] == f"--executable_cache_path='{cache}'"

    odd_batches = (*flags, "--train_batch_size=12", f"--load_file={tmp_path / 'm'}")
    validated = run_json("validate", twins.chunk, *odd_batches, **old)
    twins.assert_validates_as_here(validated, tmp_path / "m")


def test_the_benchmarks_use_graphcores_operations(old, shard, ipu_events, tmp_path):
    size = ("--benchmark_epochs=2", "--benchmark_elements=30")
    flags = (*IPUS, "--data_benchmark", "--infeed_benchmark", f"--executable_cache_path={tmp_path}")
    result = run_json("train", shard, *size, *flags, **old)
    for name in ("data_benchmark", "infeed_benchmark"):
        assert [epoch["elements_processed"] for epoch in result[name]["epochs"]] == [30, 30]
    # One epoch in each call, so that its row can be shown.
    assert [event["epochs"] for event in ipu_events("dataset_benchmark")] == [1, 1, 1, 1]
    assert len(ipu_events("infeed_benchmark")) == 2
    small = ("--preset=tiny", "--benchmark_seconds=0.01", f"--executable_cache_path={tmp_path}")
    timed = run_json("benchmark", "train", *IPUS, *small, **old)
    assert (timed["device"], [row["per_second"] > 0 for row in timed["rows"]]) == (
        "ipu",
        [True] * 2,
    )


@pytest.mark.parametrize("device", ["ipu", "ipu (emulated)"])
def test_the_doctor_passes_there(old, ipu_events, tmp_path, device):
    flags = ["--emulate_device"] if "emulated" in device else ["--precision=float32"]
    result = run_json(*DOCTOR, *IPUS, *flags, f"--executable_cache_path={tmp_path}", **old)
    checks = assert_healthy(result, device)
    assert checks["versions"]["figures"]["python"].startswith("3.8.")
    assert checks["selfplay"]["status"] == "skipped"


def test_the_doctor_finds_an_ipu_whose_gradients_get_lost(old, ipu_events, tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_DEAF_REPLICA", "1")
    flags = (*IPUS, "--precision=float32", f"--executable_cache_path={tmp_path}")
    done = run_process(*DOCTOR, *flags, "--json", **old)
    checks = json.loads(done.stdout.splitlines()[-1])["checks"]
    (failed,) = (check for check in checks if not check["ok"])
    assert (done.returncode, failed["name"]) == (1, "training")
    assert "2 IPUs DIFFER from the reference" in failed["detail"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--use_ipu", "--num_ipu_cores=4"], "4 IPUs. Sorry.; --emulate_device"),
        (["loop"], "needs Python 3.11"),
    ],
)
def test_what_is_missing_there_gets_one_line(old, shard, ipu_events, tmp_path, arguments, message):
    done = run_process(*arguments, shard, f"--executable_cache_path={tmp_path}", **old)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert message in line


@pytest.mark.parametrize("on_ipus", [False, True], ids=["stock", "graphcore"])
def test_a_loop_trains_there(commands, old_python, ipu_events, assert_learnt, tmp_path, on_ipus):
    run = RunDirectory(tmp_path / "a run")
    device = (*IPUS, f"--executable_cache_path={tmp_path}") if on_ipus else ()
    loop = ("loop", f"--base_dir={run.root}", "--preset=tiny", "--workers=1")
    commands.json(*loop, "--iterations=2", f"--trainer_python={old_python}", *device)
    first, second = history = run.read_metrics()
    assert 0 < first["step"] < second["step"] == model_file.load(run.root).step
    assert second["examples"] == second["step"] * (64 if on_ipus else 32)
    assert_keeps_to_the_reuse(run, most_unspent=3 * 64 if on_ipus else 32)  # one call
    assert_learnt(run)
    assert second["learning_rate"] < first["learning_rate"] == 0.01
    assert all(line["holdout_loss"] > 0 for line in history)
    assert any((run.work_dir / "tensorboard" / "train").iterdir())
    if on_ipus:  # One program, which the cache would keep.
        assert [fit["steps_per_call"] for fit in ipu_events("fit")] == [3, 3]
    else:  # The run goes on in this environment, with that optimiser's state.
        commands.json(*loop, "--iterations=3", "--trainer_python=")
        assert model_file.load(run.root).step > second["step"]


def test_a_loop_trains_two_boards_on_two_ipus_there(commands, old_python, ipu_events, tmp_path):
    flags = ("--preset=tiny", "--board_sizes=5,7", "--workers=1", "--eval_share=0", *IPUS)
    flags += ("--sample_reuse=4", f"--executable_cache_path={tmp_path}")
    run = RunDirectory(tmp_path / "run")
    # The first generation's batches may all be drawn before a game on 7x7 has ended.
    commands.json(
        "loop", f"--base_dir={run.root}", "--iterations=3", f"--trainer_python={old_python}", *flags
    )
    model = model_file.load(run.root)
    assert model.step * 64 == run.read_metrics()[-1]["examples"]
    assert_trained_on_5_and_7(model.weights)
    assert {fit["steps_per_call"] for fit in ipu_events("fit")} == {3}


def test_minigos_architecture_trains_and_freezes_there(old, tmp_path):
    games = tmp_path / "games.tfrecord.zz"
    games.write_bytes(shards.dumps(play_games(4, input_features="agz")))
    flags = ("--preset=tiny", "--use_SE_bias", "--use_swish", "--steps_to_train=3", "--freeze")
    result = run_json("train", games, *flags, f"--export_path={tmp_path / 'm'}", **old)
    examples, loaded = shards.read(games).examples, tf.saved_model.load(result["saved_model"])
    there = loaded.serve(examples.planes, examples.komi)
    here = minigo.load_model(result["model"]).evaluate(examples.planes)
    np.testing.assert_allclose(here.policy, there["policy"], atol=1e-5)
    np.testing.assert_allclose(here.value, there["value"], atol=1e-5)


def test_a_custom_trunk_and_loss_make_our_update_on_two_ipus(old, twins, ipu_events, tmp_path):
    twins.use_custom_trunk()
    flags = (*IPUS, "--train_batch_size=8", f"--executable_cache_path={tmp_path}", CUSTOM)
    theirs = run_json(
        *twins.train("there"),
        *flags,
        *twins.SGD,
        "--reference_batch_size=16",
        stderr=twins.WARNING,
        **old,
    )
    ours = twins.assert_as_here("there", *twins.SGD, CUSTOM)
    assert theirs["extra_loss"] == pytest.approx(ours["extra_loss"], rel=0.01)


def test_a_loop_trains_a_custom_trunk_there(commands, old_python, assert_learnt, tmp_path):
    run = RunDirectory(tmp_path / "run")
    loop = ("loop", f"--base_dir={run.root}", "--preset=tiny", "--workers=1", "--eval_share=0")
    commands.json(*loop, "--iterations=1", f"--trainer_python={old_python}", CUSTOM)
    assert run.read_metrics()[-1]["extra_loss"] > 0
    assert_learnt(run, CUSTOM)
