import dataclasses

import numpy as np
import pytest

import dual_net
from dual_net.checkpoint import Checkpoint
from dual_net.config import EstimatorConfig, TrainingConfig
from minigo import board_weights, growth
from minigo.errors import InputError
from minigo.inference.cpu_evaluator import CpuEvaluator
from preprocessing import synthetic
from preprocessing.schema import Shape
from tests.helpers import TINY

TRAINING = TrainingConfig(train_batch_size=8, warmup_steps=0, average_steps=0)
CONFIG = EstimatorConfig(TINY, TRAINING, seed=0, board_sizes=(5, 7))


def batch(size, seed=0):
    return synthetic.batch(Shape(size, "tactical"), 8, seed)


@pytest.fixture(scope="module")
def built():
    estimator = dual_net.get_estimator(CONFIG)
    return estimator, estimator.state()


@pytest.fixture
def estimator(built):
    estimator, start = built
    estimator.restore(start)
    return estimator


def test_another_board_goes_on_with_the_shared_weights_and_its_own_statistics(estimator):
    estimator.train(lambda: [batch(5), batch(5, 1)])
    before = estimator.state()
    estimator.train(lambda: [batch(7)])
    after = estimator.state()

    alone = dual_net.get_estimator(EstimatorConfig(TINY.on_board(7), TRAINING))
    tensors = board_weights.for_board(before.tensors, 7)
    alone.restore(Checkpoint(before.model.on_board(7), tensors, before.learning_rate_level))
    alone.train(lambda: [batch(7)])
    assert after.model.step == alone.step == 3
    for name, tensor in alone.state().tensors.items():
        np.testing.assert_allclose(
            board_weights.for_board(after.tensors, 7)[name], tensor, atol=1e-6
        )
    for name in (name for name in before.tensors if name.endswith("@5")):
        assert (after.tensors[name] == before.tensors[name]).all()
        assert (after.tensors[name] == after.tensors[name.removesuffix("@5")]).all()


def test_a_board_follows_the_statistics_of_another_until_its_own_turn(estimator):
    def means():
        weights = estimator.model().weights
        return weights["stem_bn/moving_mean@5"], weights["stem_bn/moving_mean@7"]

    for seed in range(2):
        estimator.train(lambda seed=seed: [batch(5, seed)])
        assert means()[0].all()
        np.testing.assert_array_equal(*means())
        estimator.restore(estimator.state())
    estimator.train(lambda: [batch(7)])
    own = means()[1]
    estimator.train(lambda: [batch(5)])
    np.testing.assert_array_equal(means()[1], own)
    assert (means()[0] != own).all()


def test_only_the_new_channels_of_a_grown_network_follow(estimator):
    estimator.train(lambda: [batch(5), batch(7)])
    small = estimator.model()
    large = growth.grown(small, TINY.trunk_layers, 2 * TINY.conv_width, seed=0)
    estimator = dual_net.get_estimator(dataclasses.replace(CONFIG, network=large.config))
    estimator.restore(Checkpoint(large))
    estimator.train(lambda: [batch(5)])
    name, weights = "stem_bn/moving_variance", estimator.model().weights
    old, new = np.split(weights[f"{name}@7"], 2)
    np.testing.assert_array_equal(old, small.weights[f"{name}@7"])
    np.testing.assert_array_equal(new, np.split(weights[f"{name}@5"], 2)[1])
    assert (new != 1).all()


def test_a_restored_state_trains_on_exactly_as_the_original(estimator):
    later = [batch(5, 2), batch(7, 3), batch(5, 4)]
    estimator.train(lambda: [batch(5), batch(7)])
    stored = estimator.state()
    estimator.train(lambda: later)
    wanted = estimator.state().tensors
    estimator.restore(stored)
    estimator.train(lambda: later)
    for name, tensor in estimator.state().tensors.items():
        np.testing.assert_allclose(tensor, wanted[name], atol=1e-6, err_msg=name)


def test_keras_and_the_kernel_answer_alike_on_each_board(estimator):
    estimator.train(lambda: [batch(size, seed) for size in (5, 7) for seed in range(6)])
    evaluator, errors = CpuEvaluator(estimator.model()), []
    for examples in (batch(5), batch(7)):
        found = evaluator.evaluate(examples.planes, examples.komi).score
        np.testing.assert_allclose(
            estimator.predict(examples.planes, examples.komi).score, found, atol=1e-3
        )
        errors.append(np.abs(found - examples.score).mean())
    losses = estimator.evaluate(lambda: [batch(5), batch(7)])
    assert losses["score_error"] == pytest.approx(np.mean(errors), rel=1e-3)


def test_a_board_that_was_not_named_is_refused(estimator):
    with pytest.raises(InputError, match="the network is 5x5 and 7x7"):
        estimator.train(lambda: [batch(6)])
    fixed = dataclasses.replace(TINY, architecture="minigo")
    with pytest.raises(InputError, match="only its own board"):
        dual_net.get_estimator(dataclasses.replace(CONFIG, network=fixed))
