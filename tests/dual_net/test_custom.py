"""A user's own trunk and loss in the Estimator, and the check that guards the built-in network."""

import dataclasses

import numpy as np
import pytest

import dual_net
import minigo
from dual_net import custom_trunk, keras_layers
from dual_net.compat import keras
from dual_net.config import DeviceConfig, EstimatorConfig, TrainingConfig
from minigo import model_file
from minigo.errors import CustomCodeError, DamagedFileError, KernelMismatchError
from preprocessing import schema
from tests.custom_network import extra_loss, trunk
from tests.helpers import TINY, assert_same_update, twin_batches

layers = keras.layers
SGD = TrainingConfig(16, lr_rates=(0.05,), l2_strength=0.05)


def estimator(training=SGD, **fields):
    return dual_net.get_estimator(EstimatorConfig(TINY, training, **{"seed": 1} | fields))


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    path = tmp_path_factory.mktemp("custom") / "start"
    model_file.save(custom_trunk.untrained(TINY, trunk, seed=1), path)
    return path


def test_weights_have_the_same_names_and_values_however_many_layers_came_before(start):
    stored, again = model_file.load(start), custom_trunk.untrained(TINY, trunk, seed=1)
    assert again.config == stored.config
    assert all((again.weights[name] == weight).all() for name, weight in stored.weights.items())
    own = {name.removeprefix("custom.") for name in again.weights if name.startswith("custom.")}
    assert {"conv2d_0/kernel", "scaled_0/scale", "scaled_0.1/kernel", "stem_0/bias"} <= own
    assert not any(name.startswith("block") for name in again.weights)
    other = custom_trunk.untrained(TINY, trunk, seed=2).weights["custom.conv2d_0/kernel"]
    assert (other != again.weights["custom.conv2d_0/kernel"]).all()


def test_it_trains_resumes_and_plays_as_it_predicts(start, examples, tmp_path):
    muon = TrainingConfig(32, learning_rate=0.02, warmup_steps=1)
    fields = {"work_dir": tmp_path, "load_file": start, "trunk": trunk, "extra_loss": extra_loss}
    learner, batches = estimator(muon, **fields), list(schema.rebatch([examples], 32))[:4]
    learner.train(lambda: batches * 15)
    learner.save_checkpoint()
    learner.export(tmp_path / "m")
    before, after = (model_file.load(path).weights for path in (start, tmp_path / "m"))
    assert all((after[name] != before[name]).any() for name in before)

    wanted = learner.predict(examples.planes, examples.komi)
    assert wanted.policy_logits[:, 0].mean() > 1  # as only the extra loss asks
    for found in (
        dual_net.load_evaluator(tmp_path / "m", trunk).evaluate(examples.planes, examples.komi),
        estimator(muon, **fields).predict(examples.planes, examples.komi),
    ):
        for ours, theirs in zip(found, wanted, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_extra_loss_is_the_mean_over_all_examples_and_is_added_to_the_loss(model, examples):
    def with_all_fields(outputs, batch):
        assert set(outputs) == {"policy", "value", "score", "ownership"}
        stones = keras.ops.sum(keras.ops.cast(batch.planes[..., 1], "float32"), axis=(1, 2))
        return outputs["score"][:, 0] ** 2 + batch.komi * batch.value + stones

    batch = schema.select(examples, slice(37))  # The last step is mostly padding.
    plain = estimator(load_file=model).evaluate(lambda: [batch])
    found = estimator(load_file=model, extra_loss=with_all_fields).evaluate(lambda: [batch])
    score = minigo.load_model(model).evaluate(batch.planes, batch.komi).score / 5
    wanted = np.mean(score**2 + batch.komi * batch.value + batch.planes[..., 1].sum(axis=(1, 2)))
    assert found == pytest.approx(plain | {"extra_loss": wanted, "loss": plain["loss"] + wanted})


@pytest.mark.integration
@pytest.mark.parametrize(
    "device",
    [
        {"use_ipu": True, "num_ipu_cores": 2},
        {"use_tpu": True, "num_tpu_cores": 2},
        {"use_gpu": True, "gpu_device_list": (0, 1), "xla": "off"},
    ],
    ids=["ipu", "tpu", "gpu"],
)
def test_two_replicas_make_the_update_of_one(start, examples, device):
    fields = {"load_file": start, "trunk": trunk, "extra_loss": extra_loss}
    batches, alone = twin_batches(examples, 3, 8), estimator(**fields)
    losses = alone.train(lambda: schema.rebatch(batches, 16))
    device = DeviceConfig(**device, emulate_device=True, precision="float32")
    two = estimator(dataclasses.replace(SGD, train_batch_size=8), device=device, **fields)
    assert two.train(lambda: batches) == pytest.approx(losses, rel=1e-3)
    assert_same_update(model_file.load(start).weights, two.latest_weights(), alone.latest_weights())


def test_its_layers_take_the_precision_and_the_l2_loss(start, examples):
    device = DeviceConfig(precision="bfloat16")
    learner = estimator(load_file=start, trunk=trunk, device=device)
    own = learner.keras_model.get_layer(custom_trunk.MODEL_NAME).layers[1:]
    assert {layer.compute_dtype for layer in own} == {"bfloat16"}
    assert keras.mixed_precision.global_policy().name == "float32"
    weights = learner.model().weights
    decayed = (weights[name] for name in weights if name.endswith(("/kernel", "/gamma")))
    penalty = 0.05 * sum(np.square(weight).sum() for weight in decayed) / 2
    assert float(sum(learner.keras_model.losses)) == pytest.approx(penalty, rel=1e-2)


def plain(activation="relu", side=3):
    return lambda x, config: layers.Conv2D(16, side, padding="same", activation=activation)(x)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (None, "needs --custom"),
        (plain(side=5), r"conv2d_0/kernel is \(5, 5, 16, 16\) in the trunk, and \(3, 3"),
        (lambda x, config: x, "is absent in the trunk"),
        (plain("gelu"), "computes something else"),
    ],
    ids=["none", "other shapes", "no weights", "other function"],
)
def test_a_model_takes_only_the_trunk_that_it_was_made_with(tmp_path, other, message):
    model_file.save(custom_trunk.untrained(TINY, plain()), tmp_path / "m")
    with pytest.raises(CustomCodeError, match=message):
        dual_net.load_evaluator(tmp_path / "m", other)
    with pytest.raises(CustomCodeError, match=message):
        estimator(load_file=tmp_path / "m", trunk=other)
    with pytest.raises(CustomCodeError, match="needs --custom"):
        minigo.load_model(tmp_path / "m")


def test_a_trunk_may_gain_dropout_and_plays_the_boards_that_its_weights_fit(tmp_path):
    def with_dropout(x, config):
        return layers.Dropout(0.5)(plain()(x, config))

    def by_point(x, config):
        return layers.Reshape(x.shape[1:])(
            layers.Dense(np.prod(x.shape[1:]).item())(layers.Flatten()(x))
        )

    planes = np.ones((1, 7, 7, TINY.num_planes), np.uint8)
    model_file.save(custom_trunk.untrained(TINY, plain()), tmp_path / "m")
    assert dual_net.load_evaluator(tmp_path / "m", with_dropout).evaluate(planes).policy.size == 50
    model_file.save(custom_trunk.untrained(TINY, by_point), tmp_path / "m")
    with pytest.raises(CustomCodeError, match="do not fit a 7x7 board"):
        dual_net.load_evaluator(tmp_path / "m", by_point).evaluate(planes)
    with pytest.raises(CustomCodeError, match="other shapes on 7x7 than on 5x5"):
        estimator(trunk=by_point, board_sizes=(5, 7))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"trunk": lambda x, config: layers.Conv2D(4, 1)(x)}, r"returned \(None, 5, 5, 4\)"),
        ({"trunk": lambda x, config: None}, "returned NoneType"),
        ({"trunk": lambda x, config, once=layers.Dense(16): once(x)}, "must make new layers"),  # noqa: B008
        ({"trunk": lambda x: x}, "takes 1 positional argument"),
        ({"trunk": lambda x, config: config.depth}, r"line \d+ of test_custom.py: AttributeError"),
        ({"extra_loss": lambda outputs, examples: outputs["polcy"]}, "KeyError: 'polcy'"),
        ({"extra_loss": lambda outputs, examples: outputs["policy"]}, r"shape \(3, 26\)"),
        ({"extra_loss": lambda outputs, examples: None}, "returned None"),
    ],
)
def test_a_mistake_in_either_function_is_named(fields, message):
    with pytest.raises(CustomCodeError, match=message):
        estimator(**fields)


@pytest.mark.parametrize("text", ["yes", "5:1,2", "99:1,2,3,4"])
def test_a_damaged_fingerprint_is_named(start, text):
    model = model_file.load(start)
    config = dataclasses.replace(model.config, custom_trunk=text)
    with pytest.raises(DamagedFileError, match="fingerprint"):
        custom_trunk.require_fit(dataclasses.replace(model, config=config), trunk)


def test_a_trunk_is_not_silently_dropped_for_a_stored_built_in_one(model):
    with pytest.raises(CustomCodeError, match="has the built-in trunk"):
        estimator(load_file=model, trunk=trunk)


def test_a_network_that_was_changed_by_hand_is_not_published(tmp_path):
    learner = estimator()
    learner.export(tmp_path / "unchanged")
    learner.keras_model.get_layer("block0_a").activation = keras.activations.tanh
    with pytest.raises(KernelMismatchError, match="as a custom trunk"):
        learner.export(tmp_path / "changed")
    assert [path.name for path in tmp_path.iterdir()] == ["unchanged"]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_train_refuses_an_edited_keras_network_before_it_trains(
    commands, shard, tmp_path, monkeypatch, precision
):
    monkeypatch.setattr(keras_layers.layers, "ReLU", layers.ELU)
    flags = ("--preset=tiny", f"--precision={precision}", f"--work_dir={tmp_path / 'work'}")
    assert commands.run("train", shard, *flags) == 1
    (line,) = commands.err.splitlines()
    assert "differs from Keras's" in line
    assert not list(tmp_path.rglob("*.safetensors"))
