import dataclasses

import numpy as np
import pytest

import dual_net
import minigo
from dual_net import network
from dual_net.config import EstimatorConfig, TrainingConfig
from minigo import feature_sets, model_file
from preprocessing import schema, shards
from tests.helpers import play_games, shared
from tests.reference.minigo_network import Network


def assert_reproduces(path, planes, policy, blacks_value):
    """Through the CPU kernel and through Keras."""
    model = model_file.load(path)
    sides = 2.0 * planes[:, 0, 0, feature_sets.turn_plane(model.config.input_features)] - 1
    keras_model = network.build(model.config)
    network.assign(network.named_variables(keras_model), model.weights)
    raw = keras_model({"planes": planes, "komi": np.zeros((len(planes), 1), np.float32)})
    through_keras = network.to_prediction({name: np.asarray(x) for name, x in raw.items()})
    for answer in (minigo.load_model(path).evaluate(planes), through_keras):
        np.testing.assert_allclose(answer.policy, policy, atol=1e-4, rtol=0)
        np.testing.assert_allclose(sides * answer.value, blacks_value, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "arguments", ["plain/model", "plain/model.minigo", "se_bias_swish/model.index --use_swish"]
)
def test_networks_that_minigo_trained_give_its_own_outputs(commands, tmp_path, arguments):
    name, *flags = arguments.split()
    source = shared("minigo") / name
    path = commands.json("import_model", source, *flags, f"--export_path={tmp_path / 'm'}")["model"]
    expected = np.load(source.parent / "expected.npz")
    assert_reproduces(path, expected["planes"], expected["policy"], expected["value"])


@pytest.mark.parametrize(
    ("fields", "kind", "flags"),
    [
        ({}, "folder", []),
        ({"gate": 1, "planes": 13}, "checkpoint", []),
        ({"gate": 2, "swish": True}, "checkpoint", ["--use_swish"]),
        ({"layout": "nchw"}, "checkpoint", ["--input_layout=nchw"]),
        ({"layout": "nchw", "swish": True}, "minigo", []),
        ({"layout": "nchw", "blocks": 1}, "pb", []),
    ],
)
def test_each_kind_of_source_keeps_its_function(commands, tmp_path, fields, kind, flags):
    theirs, source = Network(**fields), tmp_path / f"000010-name.{kind}"
    if kind in ("minigo", "pb"):
        source.write_bytes(theirs.minigo_file() if kind == "minigo" else theirs.frozen_graph())
    else:
        theirs.write_checkpoint(source)
        Network(width=4).write_checkpoint(tmp_path / "9-older")
    source = tmp_path if kind == "folder" else source
    path = commands.json("import_model", source, *flags, f"--export_path={tmp_path / 'm'}")["model"]
    features = "mlperf07" if "planes" in fields else "agz"
    planes = play_games(1, input_features=features)[0].planes
    assert set(planes[:, 0, 0, feature_sets.turn_plane(features)]) == {0, 1}
    assert_reproduces(path, planes, *theirs(planes))
    assert model_file.load(path).step == 1234


def test_an_imported_model_plays_is_validated_and_trains_on(commands, tmp_path):
    source, first, second = (
        Network(gate=2).write_checkpoint(tmp_path / "c"),
        *(tmp_path / name for name in "ab"),
    )
    commands.json("import_model", source, f"--export_path={first}")
    games = tmp_path / "games"
    games.mkdir()
    # An untrained search's targets are nearly flat, which leaves nothing to learn. These say pass.
    played = [
        dataclasses.replace(game, policy=np.eye(26)[[25] * len(game.policy)])
        for game in play_games(8, input_features="agz")
    ]
    (games / "g.tfrecord.zz").write_bytes(shards.dumps(played))
    before = commands.json("validate", games, f"--load_file={first}")
    commands.json(
        *("train", games, f"--load_file={first}", f"--export_path={second}", "--use_SE_bias"),
        "--seed=1",
        *("--lr_rates=0.05", "--steps_to_train=60", "--train_batch_size=32", "--average_steps=0"),
    )
    after = commands.json("validate", games, f"--load_file={second}")
    assert after["value_loss"] < before["value_loss"]
    assert after["policy_loss"] < before["policy_loss"] / 2
    assert (after["ownership_loss"], after["score_error"]) == (0, 0)
    assert model_file.load(second).step == 1294
    match = ("evaluate", second, "random", "--num_evaluation_games=2", "--num_readouts=8")
    assert commands.json(*match, "--parallel_readouts=2")["games"] == 2
    assert "only its own board, 5x5" in commands.refusal(*match, "--board_size=9")


def test_minigos_architecture_has_its_loss(commands, tmp_path):
    theirs, path = Network(), tmp_path / "m"
    commands.json("import_model", theirs.write_checkpoint(tmp_path / "c"), f"--export_path={path}")
    games = play_games(2, input_features="agz", outcome_weight=1)
    batch = shards.decode([record for g in games for record in shards.encode_game(g)]).examples
    batch = schema.select(batch._replace(legal=np.ones_like(batch.legal)), slice(32))
    training = TrainingConfig(32, value_cost_weight=0.7, l2_strength=0.01)
    config = EstimatorConfig(model_file.load(path).config, training, load_file=path)
    policy, value = theirs(batch.planes)
    outcome = batch.value * (2.0 * batch.planes[:, 0, 0, 16] - 1)
    decayed = [w for name, w in theirs.variables.items() if name.endswith(("kernel", "gamma"))]
    expected = (
        -(batch.policy * np.log(policy)).sum(1).mean()
        + 0.7 * np.square(value - outcome).mean()
        + 0.01 * sum(np.square(w).sum() for w in decayed) / 2
    )
    loss = dual_net.get_estimator(config).evaluate(lambda: [batch])["loss"]
    assert loss == pytest.approx(expected, rel=1e-4)


def test_bad_sources_are_named_and_nothing_is_lost(commands, tmp_path, model):
    theirs, target = Network(), tmp_path / "out"

    def refusal(source, *flags):
        if isinstance(source, bytes):
            (tmp_path / "m.minigo").write_bytes(source)
            source = tmp_path / "m.minigo"
        return commands.refusal("import_model", source, f"--export_path={target}", *flags)

    assert "exists" in refusal(tmp_path / "absent")
    assert "not a checkpoint" in refusal(model)
    assert "not Minigo's network" in refusal(b"")
    assert "bytes" in refusal(theirs.minigo_file()[:-9])
    assert "header" in refusal(theirs.minigo_file()[:20])
    assert "TensorRT" in refusal(theirs.minigo_file(use_trt=True))
    assert "drop --use_swish" in refusal(theirs.minigo_file(), "--use_swish")
    assert "16 planes" in refusal(Network(planes=16).minigo_file())
    prefix = theirs.write_checkpoint(tmp_path / "c")
    assert "import_model" in commands.refusal("selfplay", f"--load_file={prefix}")
    assert "exists; delete it" in refusal(prefix, f"--export_path={model}")
    data = tmp_path / "c.data-00000-of-00001"
    data.write_bytes(data.read_bytes()[:500])
    assert "cut short" in refusal(prefix)
    data.unlink()
    assert "are missing" in refusal(prefix)
    assert not target.exists()
