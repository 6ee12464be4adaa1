"""`train` and `validate`: step counts, Minigo's flags, hooks, benchmarks and refusals."""

import collections
import uuid

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorflow.tsl.profiler.protobuf import xplane_pb2

from dual_net import checkpoint, summaries
from minigo import model_file
from preprocessing import shards
from tests.helpers import play_games

TINY = ("--trunk_layers=1", "--conv_width=8", "--fc_width=8")
IPUS = ("--use_ipu", "--emulate_device", "--num_ipu_cores=2")
TPUS = ("--use_tpu", "--emulate_device", "--num_tpu_cores=2")
MINIGO_FLAGS = """
    --bool_features=1 --input_features=mlperf07 --input_layout=nchw --value_cost_weight=0.25
    --summary_steps=64 --shuffle_buffer_size=0 --shuffle_examples=false --filter_amount=0.5
    --train_batch_size=16 --lr_rates=0.016 --lr_rates=0.16 --lr_boundaries=128
    --l2_strength=0.0001 --sgd_momentum=0.9 --use_tpu=false --tpu_name= --gpu_device_list=
    --nouse_trt --noquantize --policy_conv_width=2 --keep_checkpoint_max=5 --training_seed=3
"""


def test_ipu_step_counts_and_boundaries_are_written_for_a_batch_of_4096(commands, shard, tmp_path):
    rates = ("--lr_rates=0.01", "--lr_rates=0.002", "--lr_rates=0", "--lr_boundaries=2,3")
    result = commands.json(
        *("train", shard, *TINY, *IPUS, *rates, "--train_batch_size=32", "--steps_to_train=3"),
        f"--export_path={tmp_path / 'm'}",
    )
    assert (result["steps"], result["effective_batch_size"], result["examples"]) == (192, 64, 12288)
    assert model_file.load(tmp_path / "m").step == 192
    assert (result["device"], result["learning_rate"]) == ("ipu (emulated)", 0.002)
    assert "3 steps at a batch of 4096 become 192 steps" in commands.out
    assert "12,288 examples" in commands.out
    assert "on 2 emulated IPUs" in commands.out


def test_a_flag_file_of_minigos_trains_a_model_that_plays(commands, tmp_path, monkeypatch):
    (tmp_path / "a.zz").write_bytes(shards.dumps(play_games(3, input_features="mlperf07")))
    (tmp_path / "train.flags").write_text("\n".join([*TINY, *MINIGO_FLAGS.split()]))
    monkeypatch.setenv("BOARD_SIZE", "5")
    url = f"ram://{uuid.uuid4().hex}/models/000001"
    train = ("train", tmp_path / "a.zz", f"--flagfile={tmp_path / 'train.flags'}")
    result = commands.json(*train, "--num_examples=100", f"--export_path={url}")
    assert (result["steps"], result["learning_rate"], result["model"]) == (6, 0.016, url)
    tf.io.gfile.copy(url, str(tmp_path / "m"))
    match = ("--num_evaluation_games=2", "--num_readouts=2")
    assert commands.json("evaluate", tmp_path / "m", "random", *match)["games"] == 2

    monkeypatch.setenv("BOARD_SIZE", "19")
    assert "BOARD_SIZE=19 is 19x19" in commands.refusal(*train)


def profiled_operations(folder):
    """How often each operation ran, by its name without scopes.

    A trace also describes every XLA program that the process has, whether it ran or not.
    """
    (path,) = folder.rglob("*.xplane.pb")
    trace = xplane_pb2.XSpace.FromString(path.read_bytes())
    return collections.Counter(
        plane.event_metadata[event.metadata_id].name.rpartition("/")[2]
        for plane in trace.planes
        for line in plane.lines
        for event in line.events
    )


@pytest.mark.integration
def test_hooks_report_profile_and_dump_together(commands, shard, tmp_path):
    commands.json(
        *("train", shard, *TINY, f"--work_dir={tmp_path}", "--steps_to_train=9", "--profile"),
        *("--summary_steps=4", f"--dump_graph={tmp_path / 'graph'}", "--train_batch_size=8"),
    )
    assert "step 8: " in commands.out
    assert "steps a second" in commands.out
    events = EventAccumulator(str(tmp_path / "tensorboard" / "train"), {"tensors": 0}).Reload()
    ratios = {e.step: e.tensor_proto.float_val[0] for e in events.Tensors("update_ratio/stem")}
    assert list(ratios) == [1, 4, 8]
    assert 0 < ratios[1] < ratios[8] < 0.01  # The rate is warming up.
    assert [event.step for event in events.Tensors("steps_per_second")] == [4, 8]
    operations = profiled_operations(tmp_path)
    assert (operations["trunk_forward:PyFunc"], operations["trunk_backward:PyFunc"]) == (5, 5)
    texts = {path.name: path.read_text() for path in (tmp_path / "graph").iterdir()}
    assert "def tf__train_step" in texts["train_step.autograph.py"]
    assert "(8, 5, 5, 21)" in texts["train_step.signature.txt"]
    assert "convolution(" in texts["train_step.hlo.txt"]


def test_the_update_ratio_is_per_step():
    before = {"a/kernel": np.array([3.0, 4.0]), "a/bias": np.ones(1)}
    after = {"a/kernel": np.array([3.0, 5.0]), "a/bias": np.zeros(1)}
    assert summaries.update_ratios(before, after, steps=2) == {"a": 0.1}


def test_a_loss_that_is_not_finite_stops_at_once_and_keeps_the_checkpoint(
    commands, shard, examples, tmp_path
):
    train = ("train", shard, *TINY, f"--work_dir={tmp_path}", "--run_eagerly")
    steps = commands.json(*train)["steps"]
    assert steps == len(examples.value) // 128
    good = checkpoint.path_in(tmp_path).read_bytes()
    assert commands.run(*train, "--value_cost_weight=1e39", f"--export_path={tmp_path / 'm'}") == 1
    assert f"diverged by step {steps + 1}" in commands.err
    assert checkpoint.path_in(tmp_path).read_bytes() == good
    assert not (tmp_path / "m").exists()


def test_synthetic_data_needs_no_files_and_spoils_no_checkpoint(commands, tmp_path):
    flags = ("--use_synthetic_data", "--run_eagerly", "--steps_to_train=2", "--preset=tiny")
    assert commands.json("train", *flags, f"--work_dir={tmp_path}")["examples"] == 64
    assert checkpoint.load(tmp_path) is None


@pytest.mark.parametrize("device", [(), IPUS, TPUS, ("--use_gpu", "--emulate_device")], ids=str)
def test_the_pipeline_benchmarks_repeat_short_data_and_do_not_train(
    commands, shard, tmp_path, device
):
    flags = ("--benchmark_epochs=3", "--benchmark_elements=40", f"--export_path={tmp_path / 'm'}")
    result = commands.json(
        "train", shard, *device, *flags, "--data_benchmark", "--infeed_benchmark"
    )
    batch_bytes = 128 * (25 * 21 + 4 * (2 * 26 + 25 + 7))
    for name in ("data_benchmark", "infeed_benchmark"):
        assert len(result[name]["epochs"]) == 3
        for epoch in result[name]["epochs"]:
            assert epoch == {
                "elements_processed": 40,
                "total_bytes_processed": 40 * batch_bytes,
                "time_elapsed": epoch["time_elapsed"],
                "elements_per_second": pytest.approx(40 / epoch["time_elapsed"]),
                "bandwidth": pytest.approx(40 * batch_bytes / epoch["time_elapsed"] / 1e9),
            }
    assert commands.out.count("examples/s") == 2
    assert ("emulated" in commands.out.splitlines()[0]) == bool(device)
    assert not (tmp_path / "m").exists()


@pytest.mark.integration
def test_the_ways_of_the_graph_benchmark_agree_on_the_loss(commands):
    flags = ("--preset=tiny", *TINY, "--train_batch_size=4", "--benchmark_seconds=0.01")
    rows = {row["name"]: row for row in commands.json("benchmark", "graph", *flags)["rows"]}
    assert list(rows) == [
        "kernels",
        "eager",
        "tf.function",
        "in_graph_loop",
        "autocluster",
        "jit_compile",
    ]
    for row in rows.values():
        assert row["per_second"] > 0 <= row["compile_seconds"]
        assert row["loss"] == pytest.approx(rows["eager"]["loss"], rel=0.01)
    assert not tf.config.optimizer.get_jit()


@pytest.mark.parametrize("command", ["train", "validate", "loop"])
@pytest.mark.parametrize(
    ("flag", "missing"),
    [("--use_ipu", "Poplar SDK"), ("--use_tpu", "libtpu"), ("--use_gpu", "GPU")],
)
def test_a_missing_device_is_never_replaced_silently(
    commands, shard, model, tmp_path, command, flag, missing
):
    arguments = [f"--base_dir={tmp_path}"] if command == "loop" else [shard, f"--load_file={model}"]
    line = commands.refusal(command, *arguments, flag)
    assert missing in line
    assert "--emulate_device" in line
    assert not (tmp_path / "flags.txt").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--use_trt", "--use_trt=True: TensorRT"),
        ("--trt_precision=fp16", "TensorRT"),
        ("--quantize", "--quantize=True: quantisation"),
        ("--bucket_name=mine", "mounted path"),
        ("--use_ipu --use_tpu", "exclude each other"),
        ("--emulate_device", "needs --use_gpu, --use_tpu or --use_ipu"),
        ("--use_ipu --num_ipu_cores=3", "power of two"),
        ("--use_ipu --precision=bfloat16", "no bfloat16"),
        ("--use_ipu --run_eagerly", "drop --run_eagerly"),
        ("--use_tpu --keras_backend=jax", "drop --keras_backend=jax"),
        ("--use_ipu --emulate_device --train_batch_size=8192 --steps_to_train=1", "is 0 steps"),
        ("--use_gpu --emulate_device --gpu_device_list=0,1 --xla=jit", "takes one GPU"),
        ("--num_examples=5", "is 0 steps"),
        ("--num_examples=500 --steps_to_train=1", "give one"),
        ("--lr_rates=1,2,3 --lr_boundaries=5", "3 --lr_rates for 1"),
        ("--lr_rates=1,2,3 --lr_boundaries=5,4", "rising order"),
        ("--lr_rates=nan", "finite"),
        ("--sgd_momentum=0.5 --learning_rate=1", "--learning_rate is Muon's"),
        ("--filter_amount=0", "keeps none"),
        ("--profile", "needs a --work_dir"),
        ("--input_features=agz", "with tactical planes, but the network is 5x5 with agz"),
        ("--export_path=nope://bucket/m", "cannot write nope://bucket/m"),
        ("--use_synthetic_data --export_path={shard}", "trained on noise"),
    ],
)
def test_wrong_flags_get_one_line(commands, shard, tmp_path, flags, message):
    words = flags.format(shard=shard).split()
    saved = [] if "export_path" in flags else [f"--export_path={tmp_path / 'm'}"]
    assert message in commands.refusal("train", shard, *words, *saved)
