import dataclasses

import numpy as np
import pytest

from minigo import board_weights, growth, model_file
from minigo.errors import DamagedFileError
from minigo.inference.cpu_evaluator import CpuEvaluator, in_precision
from preprocessing import synthetic
from tests.helpers import SYMMETRIC, lively_model, model_for_boards

SIZES = (5, 10)


@pytest.fixture(scope="module")
def several():
    return model_for_boards(SYMMETRIC, SIZES)


def answer(evaluator, size):
    return evaluator.evaluate(*synthetic.positions(SYMMETRIC.on_board(size), 4))


def test_boards_between_two_known_ones_get_a_blend_and_others_the_nearest():
    tensors = {"x/moving_mean": [0.0], "x/moving_mean@6": [1.0], "x/moving_mean@12": [4.0]}
    tensors = {name: np.array(value) for name, value in {**tensors, "x/kernel": [9.0]}.items()}
    found = {size: board_weights.for_board(tensors, size) for size in (5, 6, 8, 12, 19)}
    assert {size: own["x/moving_mean"].item() for size, own in found.items()} == pytest.approx(
        {5: 1, 6: 1, 8: 2.5, 12: 4, 19: 4}  # 1/8 is halfway from 1/6 to 1/12.
    )
    assert list(found[8]) == ["x/moving_mean", "x/kernel"]


def test_a_model_for_its_own_board_alone_has_plain_names(several):
    assert (
        board_weights.for_boards(several.weights, [5], 5).keys()
        == lively_model(SYMMETRIC).weights.keys()
    )
    assert several.on_board(10).board_sizes == (10,)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_stored_model_plays_each_board_with_that_boards_weights(tmp_path, several, precision):
    model_file.save(several, tmp_path / "model")
    loaded = model_file.load(tmp_path / "model")
    assert (loaded.board_sizes, loaded.extra_tensors) == (SIZES, {})
    evaluator = in_precision(loaded, precision)
    for size in SIZES:
        own = {x: several.weights.get(f"{x}@{size}", w) for x, w in several.weights.items()}
        alone = model_file.Model(SYMMETRIC, {x: w for x, w in own.items() if "@" not in x})
        wanted = answer(in_precision(alone, precision), size)
        np.testing.assert_allclose(answer(evaluator, size).score, wanted.score, atol=1e-5)


def test_a_file_that_lacks_one_of_a_boards_weights_is_refused(tmp_path, several):
    weights = {name: w for name, w in several.weights.items() if name != "pass_head/bias@10"}
    model_file.save(dataclasses.replace(several, weights=weights), tmp_path / "model")
    with pytest.raises(DamagedFileError, match="lacks 'pass_head/bias@10'"):
        model_file.load(tmp_path / "model")


def test_growing_changes_no_answer_on_any_board(several):
    grown = growth.grown(several, trunk_layers=4, conv_width=32, seed=0)
    for size in SIZES:
        before, after = (answer(CpuEvaluator(model), size) for model in (several, grown))
        np.testing.assert_allclose(after.score, before.score, atol=1e-3)
