"""The plans of all devices, run on virtual CPU devices."""

import dataclasses
import math

import numpy as np
import pytest
import tensorflow as tf

import dual_net
from dual_net import hooks
from dual_net.backends import tf_fitter
from dual_net.compat import keras
from dual_net.config import DeviceConfig, EstimatorConfig, TrainingConfig
from minigo import model_file
from minigo.inference.cpu_evaluator import CpuEvaluator
from preprocessing import schema, shards
from tests.helpers import TINY, assert_same_update, lively_model, twin_batches

STEPS, BATCH = 5, 8
# Unlike Adam, SGD would show a gradient that is off by a factor.
SGD = TrainingConfig(BATCH, lr_rates=(0.05, 0.01), lr_boundaries=(2,), l2_strength=0.05)
TWO = {
    "ipu": {"use_ipu": True, "num_ipu_cores": 2, "reference_batch_size": 2 * BATCH},
    "tpu": {"use_tpu": True, "num_tpu_cores": 2},
    "gpu": {"use_gpu": True, "gpu_device_list": (0, 1), "xla": "off"},
}


def emulated(**flags):
    return DeviceConfig(**{"emulate_device": True, "iterations_per_loop": 3} | flags)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    path = tmp_path_factory.mktemp("devices") / "start"
    model_file.save(lively_model(), path)
    return path


@pytest.fixture(scope="module")
def twins(games, tmp_path_factory):
    path = tmp_path_factory.mktemp("devices") / "games"
    path.write_bytes(shards.dumps(games))
    return twin_batches(shards.read(path).examples, STEPS, BATCH)


@pytest.fixture(scope="module")
def alone(start, twins):
    """One replica on the whole batches: the Estimator afterwards, its losses and first figures."""
    training = dataclasses.replace(SGD, train_batch_size=2 * BATCH)
    learner = dual_net.get_estimator(EstimatorConfig(TINY, training, load_file=start))
    figures = learner.evaluate(lambda: twins[:3])
    return learner, learner.train(lambda: schema.rebatch(twins, 2 * BATCH)), figures


@pytest.mark.parametrize("device", TWO)
def test_two_replicas_make_the_update_of_one_on_the_same_batch(device, start, twins, alone):
    config = EstimatorConfig(
        TINY, SGD, load_file=start, device=emulated(**TWO[device], precision="float32")
    )
    learner, calls = dual_net.get_estimator(config), []
    assert learner.plan.strategy.num_replicas_in_sync == 2
    if device == "ipu":  # Three batches leave the second step half empty.
        assert learner.evaluate(lambda: twins[:3]) == pytest.approx(alone[2], rel=1e-4)

    dataset = tf.data.Dataset.from_tensor_slices(schema.join(twins)).batch(BATCH, True).repeat()
    note = hooks.AfterEachStep(lambda: calls.append(learner.step))
    losses = learner.train(lambda: twins if device == "gpu" else dataset, STEPS, [note])
    assert calls == [2, 5]
    assert losses == pytest.approx(alone[1], rel=1e-4)
    assert_same_update(lively_model().weights, learner.latest_weights(), alone[0].latest_weights())


@pytest.mark.parametrize(
    "flags",
    [{"use_gpu": True, "precision": "float16"}, {"use_tpu": True, "num_tpu_cores": 1}],
    ids=["gpu", "tpu"],
)
def test_half_precision_moves_the_weights_as_full_precision_does(flags, start, twins, alone):
    training = dataclasses.replace(SGD, train_batch_size=2 * BATCH)
    config = EstimatorConfig(TINY, training, load_file=start, device=emulated(**flags))
    learner = dual_net.get_estimator(config)
    learner.train(lambda: schema.rebatch(twins, 2 * BATCH))
    before = lively_model().weights["stem/kernel"]
    ours, exact = (e.latest_weights()["stem/kernel"] - before for e in (learner, alone[0]))
    assert 1e-5 < np.linalg.norm(ours - exact) / np.linalg.norm(exact) < 0.3
    assert {weight.dtype.name for weight in learner.model().weights.values()} == {"float32"}


def test_a_cpus_call_is_made_in_parts_that_grow_while_they_are_quick(start, twins, monkeypatch):
    device = DeviceConfig(use_gpu=False, iterations_per_loop=8)
    learner = dual_net.get_estimator(EstimatorConfig(TINY, SGD, load_file=start, device=device))

    def breaks_in_a_call(part_seconds):
        monkeypatch.setattr(tf_fitter, "_PART_SECONDS", part_seconds)
        breaks, before = [], learner.step
        hook = hooks.AfterEachStep(lambda: False, within_call=lambda: breaks.append(None))
        learner.train(lambda: twins, 8, [hook])
        assert learner.step == before + 8
        return len(breaks)

    assert breaks_in_a_call(part_seconds=0) == 7
    assert breaks_in_a_call(part_seconds=math.inf) == 3  # after parts of 1, 2 and 4 steps
    assert breaks_in_a_call(part_seconds=math.inf) == 0  # The next call starts with what it found.


def test_the_steps_of_one_call_share_their_mean_rate():
    schedule = hooks.Schedule(TrainingConfig(learning_rate=1.0, warmup_steps=4), level=0.0)
    model = keras.Sequential()
    model.optimizer = keras.optimizers.SGD(0.0)
    schedule.set_model(model)
    schedule.steps_per_call, rates = 3, []
    for _ in range(3):
        schedule.on_train_batch_begin(0)
        rates.append(float(model.optimizer.learning_rate))
    assert rates == pytest.approx([0.5, 1, 1])


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("float16", 0.1)])
def test_the_compiled_evaluator_matches_the_kernel_and_compiles_once(
    precision, tolerance, examples, monkeypatch
):
    traces, concatenate = [], keras.ops.concatenate
    monkeypatch.setattr(
        keras.ops,
        "concatenate",
        lambda arrays, axis: traces.append(len(arrays)) or concatenate(arrays, axis),
    )
    accelerator = dual_net.get_accelerator(emulated(use_gpu=True, precision=precision))
    for seed, count in enumerate([1, 16, 7]):
        model, batch = lively_model(seed=seed), schema.select(examples, slice(20, 20 + count))
        ours, theirs = (
            make(model).evaluate(batch.planes, batch.komi) for make in (accelerator, CpuEvaluator)
        )
        for compiled, kernel in zip(ours, theirs, strict=True):
            assert compiled.dtype == kernel.dtype
            np.testing.assert_allclose(compiled, kernel, atol=tolerance)
    assert traces.count(4) == 1  # The four outputs are joined once for each trace.


def test_the_compiled_evaluator_splits_a_batch_beyond_its_largest_size(examples):
    planes, model = np.tile(examples.planes, (4, 1, 1, 1))[:1030], lively_model()
    accelerator = dual_net.get_accelerator(emulated(use_gpu=True, precision="float32", xla="off"))
    ours, theirs = (make(model).evaluate(planes).value for make in (accelerator, CpuEvaluator))
    assert len(ours) == 1030
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
