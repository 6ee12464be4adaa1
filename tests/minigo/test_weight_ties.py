import dataclasses

import numpy as np
import pytest

from minigo import architecture, growth, model_file, weight_ties
from minigo.inference.cpu_evaluator import CpuEvaluator
from tests.helpers import SYMMETRIC, TINY, assert_tied, asymmetry, lively_model


def sized(blocks, channels):
    return dataclasses.replace(SYMMETRIC, trunk_layers=blocks, conv_width=channels)


def tied(weight, tie):
    return weight_ties.tied(weight, tie, np.take, np.reshape)


@pytest.mark.parametrize("size", [(1, 3), (3, 16), (3, 18), (5, 40)])
def test_a_random_network_answers_each_turn_of_a_board_alike(examples, size):
    assert asymmetry(model_file.untrained(sized(*size), seed=1), examples) < 1e-4


def test_a_pooled_network_does_not(examples):
    assert asymmetry(model_file.untrained(TINY, seed=1), examples) > 0.1


def test_any_weights_do_once_they_are_tied(examples):
    pooled = lively_model(dataclasses.replace(SYMMETRIC, architecture="pooled", trunk_layers=2))
    config = dataclasses.replace(pooled.config, architecture="symmetric")
    weights = model_file.untrained(config).weights  # for the statistics, which are not trained
    for name, tie in architecture.ties(config).items():
        weights[name] = tied(pooled.weights[name], tie)
    assert asymmetry(model_file.Model(config, weights), examples) < 1e-4


def test_tying_is_an_orthogonal_projection():
    """So a tied gradient is the gradient with respect to the free numbers."""
    rng, shapes = np.random.default_rng(0), architecture.weight_shapes(SYMMETRIC)
    for name, tie in architecture.ties(SYMMETRIC).items():
        weight = rng.normal(size=shapes[name])
        once = tied(weight, tie)
        np.testing.assert_allclose(tied(once, tie), once)
        assert np.vdot(once, weight - once) == pytest.approx(0, abs=1e-9)


def test_a_filter_has_the_free_numbers_that_a_count_by_hand_gives():
    kernel = model_file.untrained(SYMMETRIC, seed=1).weights["block0_a/kernel"]
    plain = 3  # The centre, a neighbour and a corner.
    one_direction = 6  # The taps of one half of the filter, and those on its axis.
    two_directions = 6 + 6 + 9  # They are the same, opposite, or at a right angle.
    expected = 12 * 12 * plain + 2 * 12 * one_direction + two_directions
    assert len(np.unique(kernel)) == expected


def test_a_network_can_still_tell_directions_apart():
    planes = np.zeros((1, 5, 5, SYMMETRIC.num_planes), np.uint8)
    planes[0, 2, 2, 1] = planes[0, 2, 3, 5] = 1
    evaluator = CpuEvaluator(model_file.untrained(SYMMETRIC, seed=1))
    logits = evaluator.evaluate(planes).policy_logits[0, :-1].reshape(5, 5)
    assert len(np.unique(logits.round(5))) == 15  # Only the mirror through both stones is left.


def test_a_grown_network_is_tied_in_all_its_new_weights():
    large = growth.grown(model_file.untrained(SYMMETRIC, seed=1), 7, 48, seed=2)
    assert large.config.viewing_layers == ["block2_a", "block4_a", "block6_a"]
    assert_tied(large.config, large.weights)


def test_a_custom_trunk_has_no_ties():
    assert architecture.ties(dataclasses.replace(SYMMETRIC, custom_trunk="5:1")) == {}
