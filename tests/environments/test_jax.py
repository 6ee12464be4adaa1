"""Keras on JAX, in an environment that has no TensorFlow."""

import pytest

from minigo import model_file
from preprocessing import shards
from rl_loop.run.run_directory import RunDirectory
from tests.helpers import (
    CUSTOM,
    DOCTOR,
    ROOT,
    assert_healthy,
    assert_trained_on_5_and_7,
    play_games,
    require,
    run_json,
    run_process,
)

JAX = "--keras_backend=jax"
GPU = ("--use_gpu", "--emulate_device", "--precision=float32", "--iterations_per_loop=3")


@pytest.fixture
def jax():
    path = ROOT / ".venvs" / "jax" / "bin" / "python"
    require(path.exists(), "JAX (see `make test-integration`)")
    return {"program": [str(path), "-m", "rl_loop"]}


@pytest.fixture
def _quick_jax(monkeypatch):
    """XLA leaves its machine code unpolished, which halves the time of a test that mostly compiles.

    The tests that compare numbers with TensorFlow's use the code that users get.
    """
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")


def test_tensorflow_is_absent_and_its_absence_gets_one_line(jax, shard):
    done = run_process("train", shard, **jax)
    assert done.returncode == 2
    assert done.stderr == f"minigo: TensorFlow is not installed; install it, or give {JAX}\n"


@pytest.mark.usefixtures("_quick_jax")
def test_a_tiny_loop_runs_on_an_emulated_gpu(jax, assert_learnt, tmp_path):
    """The loop with a custom trunk, below, runs on JAX's CPU."""
    run = RunDirectory(tmp_path / "run")
    flags = ("--preset=tiny", "--iterations=3", "--workers=1", "--parallel_games=8", *GPU)
    result = run_json("loop", JAX, f"--base_dir={run.root}", *flags, **jax)
    last = run.read_metrics()[-1]
    assert result["generation"] == 3
    assert_learnt(run)
    assert last["matches"]
    assert model_file.load(run.root).step == last["step"] == last["examples"] // 32


@pytest.mark.usefixtures("_quick_jax")
def test_two_replicas_train_on_two_boards(jax, shard, tmp_path):
    shards.write_games(play_games(6, size=7), shard.with_name("large.tfrecord.zz"))
    flags = ("--preset=tiny", "--board_sizes=5,7", "--steps_to_train=36", "--train_batch_size=4")
    two = (JAX, *GPU, "--gpu_device_list=0,1")
    run_json("train", shard.parent, *flags, *two, f"--export_path={tmp_path / 'm'}", **jax)
    model = model_file.load(tmp_path / "m")
    assert model.step == 36
    assert_trained_on_5_and_7(model.weights)


def test_two_replicas_make_the_update_that_tensorflow_makes(jax, twins, tmp_path):
    two = (JAX, *GPU, "--gpu_device_list=0,1")
    extras = (f"--export_path={tmp_path / 'm'}", "--profile", f"--dump_graph={tmp_path}")
    train = (*twins.train("there"), "--train_batch_size=8", *twins.SGD)
    theirs = run_json(*train, *two, *extras, stderr=twins.WARNING, **jax)
    ours = twins.assert_as_here("there", *twins.SGD)
    assert theirs["loss"] == pytest.approx(ours["loss"], rel=1e-4)
    assert any((tmp_path / "there").rglob("*.xplane.pb"))
    assert "convolution(" in (tmp_path / "train_step.hlo.txt").read_text()

    flags = ("--train_batch_size=12", f"--load_file={tmp_path / 'm'}")
    validated = run_json("validate", twins.chunk, *two, *flags, **jax)
    twins.assert_validates_as_here(validated, tmp_path / "m")


def test_muon_warms_up_as_on_tensorflow(jax, twins):
    muon = ("--train_batch_size=16", "--warmup_steps=8")
    theirs = run_json(*twins.train("there"), JAX, *muon, stderr=twins.WARNING, **jax)
    assert theirs["learning_rate"] == 0.008 * 5 / 8
    twins.assert_as_here("there", *muon)


@pytest.mark.usefixtures("_quick_jax")
def test_the_benchmarks_run(jax, shard):
    size = ("--benchmark_epochs=1", "--benchmark_elements=9")
    result = run_json("train", JAX, shard, "--data_benchmark", "--infeed_benchmark", *size, **jax)
    for name in ("data_benchmark", "infeed_benchmark"):
        assert result[name]["epochs"][0]["total_bytes_processed"] == 9 * 128 * 861
    rows = run_json("benchmark", "graph", JAX, "--preset=tiny", "--benchmark_seconds=0.01", **jax)
    eager, *others = rows["rows"]
    assert [row["loss"] for row in others] == pytest.approx([eager["loss"]] * 2, rel=0.01)


@pytest.mark.usefixtures("_quick_jax")
def test_minigos_method_runs_on_an_emulated_gpu(jax, tmp_path):
    flags = ("--preset=tiny", "--iterations=1", "--workers=1", "--use_SE_bias", "--search=puct")
    run_json("loop", JAX, f"--base_dir={tmp_path}", *flags, *GPU, **jax)
    assert model_file.load(tmp_path).step > 0


@pytest.mark.usefixtures("_quick_jax")
def test_a_loop_with_a_custom_trunk_runs_and_its_model_is_ours_too(jax, assert_learnt, tmp_path):
    flags = ("--preset=tiny", "--iterations=2", "--workers=1", "--parallel_games=8", CUSTOM)
    run_json("loop", JAX, f"--base_dir={tmp_path}", *flags, **jax)
    assert RunDirectory(tmp_path).read_metrics()[-1]["extra_loss"] > 0
    assert_learnt(RunDirectory(tmp_path), CUSTOM)


OUT_OF_MEMORY = """
import sys, jax
from dual_net import runtime
runtime.start(backend="jax")
import keras
from rl_loop import cli
keras.Model.fit = lambda *_, **__: jax.numpy.ones(2**46).block_until_ready()
sys.exit(cli.main(sys.argv[1:]))
"""


@pytest.mark.usefixtures("_quick_jax")
def test_its_own_error_for_a_lack_of_memory_gets_the_hint(jax):
    program = [jax["program"][0], "-c", OUT_OF_MEMORY]
    done = run_process("train", JAX, "--preset=tiny", "--use_synthetic_data", program=program)
    assert done.returncode == 2
    assert done.stderr.endswith("minigo: the device is out of memory; lower --train_batch_size\n")


@pytest.mark.usefixtures("_quick_jax")
def test_the_doctor_passes_on_an_emulated_gpu(jax):
    assert_healthy(run_json(*DOCTOR, JAX, *GPU, **jax), "gpu (emulated)")
