"""The description of a network, which both executors walk."""

import dataclasses

import pytest

from dual_net import keras_layers
from minigo import architecture, layer_kinds
from minigo.architecture import NetworkConfig
from minigo.inference import forward
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.inference.integer import layers as integer_layers
from minigo.layer_kinds import INNER, TRUNK
from tests.helpers import lively_model
from tests.minigo.test_inference import assert_matches_keras, inputs


def test_each_kind_of_layer_has_one_implementation_in_each_executor():
    kinds = set(layer_kinds.Layer.__subclasses__())
    assert set(keras_layers.apply.registry) - {object} == kinds
    of_integers = {integer_layers.Survey, integer_layers.RoundedConvolution}
    assert set(forward.KINDS) == kinds - {layer_kinds.CustomTrunk} | of_integers


def test_both_executors_follow_the_description_and_assume_no_order(monkeypatch):
    config, describe = NetworkConfig(board_size=7, trunk_layers=1), architecture.describe
    shift, stem, first, second, heads = describe(config)
    layers = [
        shift,
        stem,
        first,
        layer_kinds.ViewShift(32, name="third_view", feeds="third"),
        dataclasses.replace(first, name="third", source=INNER, takes_shift=True, swish=True),
        layer_kinds.Gate(32, name="gate", hidden=5, has_bias=True, swish=False),
        dataclasses.replace(second, source=TRUNK),
        heads,
    ]
    usual = CpuEvaluator(lively_model(config)).evaluate(*inputs(3, 7))
    monkeypatch.setattr(architecture, "describe", lambda config: layers)
    assert_matches_keras(config, batch=3)
    assert (CpuEvaluator(lively_model(config)).evaluate(*inputs(3, 7)).value != usual.value).all()


@pytest.mark.parametrize(
    ("config", "sums"),
    [
        (
            NetworkConfig(trunk_layers=5),
            {
                "block4_b/kernel": 4.1711,
                "block4_a_view/kernel": -0.1516,
                "score_head/kernel": 0.1136,
            },
        ),
        (
            NetworkConfig("minigo", "agz", use_SE_bias=True),
            {
                "block3_b/kernel": -1.2999,
                "block0_excite/kernel": 4.6589,
                "value_head/kernel": 0.1267,
            },
        ),
    ],
    ids=["pooled", "minigo"],
)
def test_a_seed_gives_the_weights_that_it_gave_in_the_first_release(config, sums):
    weights = architecture.random_weights(config, seed=1)
    assert {name: weights[name].sum() for name in sums} == pytest.approx(sums, abs=1e-4)
