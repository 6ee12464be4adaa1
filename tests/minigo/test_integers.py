"""Playing in 8 or 16 bits. `environments/test_instruction_sets.py` runs other processors' code."""

import concurrent.futures
import dataclasses

import numba
import numpy as np
import pytest

import minigo
from minigo import growth, model_file
from minigo.architecture import NetworkConfig
from minigo.errors import DivergedModelError, InputError
from minigo.inference import cpu_evaluator
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.inference.integer import convolution, samples
from minigo.inference.integer.evaluator import LIMITS, IntegerEvaluator, rounding_errors
from minigo.inference.integer.instruction_sets import ACCELERATED, NATIVE, PLAIN
from preprocessing import shards
from rl_loop.evaluation.evaluators import EvaluatorFactory
from tests.helpers import lively_model
from tests.minigo.integer_cases import SHAPES, new_case

ROUNDED = f"int{NATIVE.bits}"


@numba.njit
def convolve_natively(room, job):
    convolution.convolve(room, job)


@pytest.mark.parametrize("shape", SHAPES)
def test_this_processor_gives_the_sums_of_plain_integers(shape):
    case = new_case(NATIVE, *shape)
    convolve_natively(case.room, case.job)
    np.testing.assert_array_equal(case.result(case.job.target), case.expected)


@pytest.mark.parametrize("isa", [*ACCELERATED, PLAIN], ids=lambda isa: isa.name)
@pytest.mark.parametrize("shape", [(5, 21, 48, True), (10, 3, 16, False)])
def test_each_instruction_sets_blocks_give_them_on_numpy_where_a_bad_index_raises(isa, shape):
    case = new_case(isa, *shape)
    convolution.method(isa).convolve(isa, case.room, case.job)
    np.testing.assert_array_equal(case.result(case.job.target), case.expected)


@pytest.fixture(scope="module")
def bundled():
    return model_file.load("bundled")


@pytest.fixture(scope="module")
def real_positions(bundled):
    """From the model's own games, which are nothing like the samples."""
    games = minigo.self_play(CpuEvaluator(bundled), 4, search=minigo.SearchConfig(2), seed=0)
    planes = np.concatenate([game.planes for game in games])
    return planes, np.where(planes[:, 0, 0, bundled.config.turn_plane], -7.5, 7.5)


def errors(model, planes, komi):
    rounded = IntegerEvaluator(model, announce=pytest.fail).evaluate(planes, komi)
    return rounding_errors(CpuEvaluator(model).evaluate(planes, komi), rounded)


def test_a_trained_model_keeps_its_opinions_in_real_games(bundled, real_positions):
    found = errors(bundled, *real_positions)
    assert 0 < found["value"] < 0.04
    assert found["policy"] < 0.004
    assert found["score"] < 0.05


@pytest.mark.parametrize(
    "fields",
    [
        *({"board_size": size} for size in (5, 7, 10, 13, 19)),
        {"trunk_layers": 5, "conv_width": 40},
        {"conv_width": 3},
        {"architecture": "minigo", "input_features": "agz"},
        {"architecture": "minigo", "input_features": "mlperf07", "use_SE_bias": True},
        {"architecture": "minigo", "use_swish": True, "use_SE": True},
    ],
    ids=str,
)
def test_any_network_on_any_board_rounds_well(fields):
    config = NetworkConfig(**{"trunk_layers": 2, **fields})
    planes, komi = samples.on_board(config.board_size, config.input_features)
    found = errors(lively_model(config), planes[:19, ::-1], komi[-19:])
    assert all(found[name] < LIMITS[name] for name in LIMITS)
    assert found["value"] > 0


def test_a_grown_model_with_channels_and_blocks_of_zeros_rounds_well(bundled, real_positions):
    grown = growth.grown(bundled, bundled.config.trunk_layers + 1, 80, seed=0)
    assert errors(grown, *real_positions)["value"] < 0.04


@pytest.mark.parametrize("size", [9, 19])
def test_the_scales_see_a_large_chain_that_is_short_of_liberties(size):
    planes = samples.on_board(size, "tactical").planes
    most_points = planes[len(planes) // 4 :].sum(axis=(1, 2)).max(axis=0)
    liberty_and_ladder_planes = [2, 3, 4, 6, 7, 8, 16, 17]
    assert most_points[liberty_and_ladder_planes].min() > size * size / 3


def badly_rounding(model):
    """Nearly the same function, but two equal channels cancel in huge weights."""
    weights = {name: weight.copy() for name, weight in model.weights.items()}
    for name in weights:
        if name.startswith("block0_a"):
            weights[name][..., 1] = weights[name][..., 0]
    weights["block0_b/kernel"][:, :, 0] += 2e4
    weights["block0_b/kernel"][:, :, 1] -= 2e4
    return dataclasses.replace(model, weights=weights)


def test_a_model_that_rounds_badly_plays_in_float32_with_one_warning(bundled, real_positions):
    model, warnings = badly_rounding(bundled), []
    make_evaluator = EvaluatorFactory(precision="int8", warn=warnings.append)
    for evaluator in (make_evaluator(model), make_evaluator(model)):
        assert evaluator.precision_on(9) == "float32"
        exact = CpuEvaluator(model).evaluate(*real_positions)
        assert (evaluator.evaluate(*real_positions).value == exact.value).all()
    (warning,) = warnings
    assert f"rounds badly to {ROUNDED} on 9x9" in warning


@pytest.mark.parametrize(("at_any_komi", "precision"), [(False, ROUNDED), (True, "float32")])
def test_one_sample_fails_a_model_only_if_it_does_so_at_other_komis_too(
    bundled, at_any_komi, precision
):
    first_planes, first_komi = (
        each[0] for each in samples.on_board(9, bundled.config.input_features)
    )

    class OffOnce(IntegerEvaluator):
        """The first sample's value is 0 in float32 and 0.6 in integers."""

        def _run(self, program, planes, komi, in_integers=False):
            outputs = super()._run(program, planes, komi, in_integers)
            is_off = (planes == first_planes).all(axis=(1, 2, 3))
            outputs.value[is_off & (at_any_komi | (komi == first_komi))] = 1.4 * in_integers
            return outputs

    assert OffOnce(bundled).precision_on(9) == precision


def test_a_diverged_model_is_still_called_diverged():
    model = lively_model()
    model.weights["stem/kernel"][:] = 1e38
    with pytest.raises(DivergedModelError):
        minigo.self_play(IntegerEvaluator(model), 1, minigo.SelfPlayConfig(5))


def test_only_positions_with_an_extreme_komi_are_computed_in_float32(bundled, real_positions):
    planes, komi = real_positions[0][:4], np.array([7.5, 300, -7.5, -1e30])
    rounded = IntegerEvaluator(bundled).evaluate(planes, komi).score
    is_exact = rounded == CpuEvaluator(bundled).evaluate(planes, komi).score
    assert is_exact.tolist() == [False, True, False, True]


def test_a_result_depends_on_neither_the_batch_nor_the_thread(bundled, real_positions):
    evaluator, (planes, komi) = IntegerEvaluator(bundled), real_positions
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        alone = pool.map(lambda row: evaluator.evaluate(planes[[row]], komi[[row]]), range(23))
        logits = np.concatenate([each.policy_logits for each in alone])
    assert (logits == IntegerEvaluator(bundled).evaluate(planes, komi).policy_logits[:23]).all()


def test_load_model_is_float32_unless_asked(model):
    assert minigo.load_model(model).precision_on(9) == "float32"
    assert minigo.load_model(model, precision="int8").precision_on(9) == ROUNDED
    fastest = ROUNDED if NATIVE in ACCELERATED else "float32"
    assert minigo.load_model(model, "auto").precision_on(9) == fastest
    with pytest.raises(InputError, match="one of auto, int8, float32, not 'int4'"):
        minigo.load_model(model, precision="int4")


@pytest.mark.parametrize(
    ("flag", "precision"),
    [("auto", "auto"), ("int8", "int8"), ("float32", "float32"), ("bfloat16", "auto")],
)
def test_commands_say_what_they_play_in(commands, model, flag, precision):
    said = f"the CPU in {cpu_evaluator.describe_precision(precision)}."
    shared = (f"--precision={flag}", "--num_readouts=2", "--workers=1")
    assert commands.run("evaluate", model, "random", "--num_evaluation_games=2", *shared) == 0
    assert said in commands.out
    evaluator = EvaluatorFactory(precision=flag)(model_file.load(model))
    assert f"in {evaluator.precision_on(5)}" in said


def test_workers_play_in_the_precision_that_is_asked_for(commands, model, tmp_path):
    def policies(precision):
        folder = tmp_path / precision
        flags = (f"--load_file={model}", f"--selfplay_dir={folder}", "--holdout_pct=0", "--seed=1")
        assert commands.run("selfplay", *flags, "--num_games=1", f"--precision={precision}") == 0
        assert f"in {cpu_evaluator.describe_precision(precision)}" in commands.out
        return shards.read(next(folder.iterdir())).examples.policy[0]

    exact, rounded = policies("float32"), policies("int8")
    assert (exact != rounded).any()
    np.testing.assert_allclose(rounded, exact, atol=0.05)
