"""The calls that training scripts for Minigo make."""

import gc
import sys

import pytest

import dual_net
import preprocessing
from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from preprocessing.config import InputConfig
from tests.helpers import TINY, run_process

FORMS = ["get_input_tensors", "get_tpu_input_tensors", "get_ipu_input_tensors"]


def first(dataset):
    batch = next(dataset.as_numpy_iterator())
    assert isinstance(batch, preprocessing.Examples)
    return batch


@pytest.mark.parametrize("name", FORMS)
def test_minigos_order_and_keywords_give_the_batches_of_ours(name, shard, examples):
    function = getattr(preprocessing, name)
    fields = {"filter_amount": 0.5, "shuffle_buffer_size": 50}
    fields |= {"shuffle_examples": True, "random_rotation": True}
    ours = first(function(shard, 16, InputConfig(**fields), seed=1))
    theirs = first(function(16, (str(shard),), **fields, seed=1))
    assert all((a == b).all() for a, b in zip(ours, theirs, strict=True))
    plain = first(function(16, [shard], shuffle_examples=False, random_rotation=False))
    assert (plain.planes == examples.planes[:16]).all()
    assert (plain.planes != ours.planes).any()


@pytest.mark.parametrize("arguments", [(16, 16), ("a", "b"), (0, "a")])
def test_a_call_without_a_batch_size_or_without_records_is_named(arguments):
    with pytest.raises(InputError, match="a batch size above 0"):
        preprocessing.get_input_tensors(*arguments)


def test_an_input_function_gets_the_batch_size_of_one_replica(shard):
    device = dual_net.DeviceConfig(use_ipu=True, num_ipu_cores=2, emulate_device=True)
    config = dual_net.EstimatorConfig(TINY, dual_net.TrainingConfig(8), device=device)
    estimator, seen = dual_net.get_estimator(config), []

    def input_fn(params):
        seen.append(params["batch_size"])
        return preprocessing.get_ipu_input_tensors(params["batch_size"], [shard])

    estimator.train(input_fn, steps=2, hooks=None)
    assert estimator.evaluate(lambda p: input_fn(p), steps=1)["loss"] > 0
    assert (estimator.step, set(seen)) == (2, {8})


def test_the_estimator_takes_the_default_config_and_names_records_that_do_not_fit(shard):
    estimator = dual_net.get_estimator()
    assert estimator.config.network == NetworkConfig()
    for steps in (None, 1):
        with pytest.raises(InputError, match=r"\(5, 5, 21\), but the network is 9x9"):
            estimator.train(lambda: preprocessing.get_input_tensors(8, shard), steps)


def test_a_sample_from_bigtable_outlives_the_queues_of_its_input_function(table, games, examples):
    from preprocessing import bigtable_input

    table.open().put(games)

    def input_fn(params):
        queues = [bigtable_input.GameQueue("p", "i", table.name + end) for end in ("", "-nr")]
        try:
            return preprocessing.get_tpu_bt_input_tensors(
                *queues, params["batch_size"], number_of_games=2, random_rotation=False
            )
        finally:
            for queue in queues:
                queue.close()

    batches = input_fn({"batch_size": 64}).as_numpy_iterator()
    gc.collect()
    last_two = {planes.tobytes() for played in games[-2:] for planes in played.planes}
    assert {planes.tobytes() for planes in next(batches).planes} <= last_two

    queue = table.open()
    bigtable_input.set_fresh_watermark(queue, queue.latest_game_number, 1000, minimum_fresh=100)
    assert queue.read_wait_cell() == len(games) + 90


SCRIPT = """
from absl import app, flags
import train

flags.DEFINE_string("own", "", "The script's own.")

def main(argv):
    flags.FLAGS.steps_to_train = 3
    estimator = train.train(*argv[1:])
    print(estimator.step, estimator.config.training.lr_rates, estimator.config.network, end="")

app.run(main)
"""


@pytest.mark.integration
def test_train_reads_the_flags_of_absl_and_returns_the_estimator(shard, tmp_path):
    (tmp_path / "flags").write_text("--lr_rates=0.1\n--lr_rates=0.01\n--lr_boundaries=2")
    flags = ("--preset=tiny", "--own=1", f"--flagfile={tmp_path / 'flags'}", "--steps_to_train=9")
    target = f"--export_path={tmp_path / 'm'}"
    done = run_process("-c", SCRIPT, shard, *flags, target, program=[sys.executable])
    assert done.stdout.endswith(f"3 (0.1, 0.01) {TINY}"), done.stderr
    assert model_file.load(tmp_path / "m").step == 3


def test_train_reads_the_command_line_if_absl_has_parsed_nothing(shard, monkeypatch):
    from absl import flags

    import train

    monkeypatch.setattr(flags.FlagValues, "is_parsed", lambda self: False)
    argv = [
        "script.py",
        "--preset",
        "tiny",
        "--its_own",
        "--steps_to_train=2",
        "--noshuffle_examples",
    ]
    monkeypatch.setattr(sys, "argv", argv)
    estimator = train.train(shard)
    assert (estimator.step, estimator.config.network) == (2, TINY)
    monkeypatch.setattr(sys, "argv", [*argv, "--data_benchmark"])
    with pytest.raises(InputError, match="no Estimator to return"):
        train.train(shard)
