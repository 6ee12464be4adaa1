import concurrent.futures
import os
import sys

import numpy as np
import pytest

import minigo
from dual_net import network
from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from minigo.inference import trunk, workspace
from minigo.inference.cpu_evaluator import CpuEvaluator
from tests.helpers import lively_model, run_process


def inputs(batch, size, seed=0, num_planes=21):
    rng = np.random.default_rng(seed)
    planes = rng.integers(2, size=(batch, size, size, num_planes), dtype=np.uint8)
    return planes, rng.uniform(-10, 10, batch).astype(np.float32)


def assert_matches_keras(config, batch):
    model, size = lively_model(config), config.board_size
    planes, komi = inputs(batch, size, num_planes=config.num_planes)
    keras_model = network.build(config)
    network.assign(network.named_variables(keras_model), model.weights)
    raw = keras_model({"planes": planes, "komi": komi[:, None]})
    ours = CpuEvaluator(model).evaluate(planes, komi)
    assert ours.policy_logits.std() > 0.1
    for actual, expected in [
        (ours.policy_logits, raw["policy"]),
        (ours.value, np.tanh(raw["value"][:, 0] / 2)),
        (ours.score, raw["score"][:, 0] * size),
        (ours.ownership, np.tanh(raw["ownership"] / 2)),
    ]:
        np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", range(5, 20))
def test_the_kernel_matches_keras_on_every_board_size(size):
    assert_matches_keras(NetworkConfig(board_size=size, trunk_layers=2), batch=7)


@pytest.mark.parametrize(
    ("blocks", "width", "fc_width", "batch"),
    [(4, 32, 64, 64), (1, 3, 5, 1), (2, 24, 40, 5), (3, 48, 16, 9), (6, 96, 128, 13)],
)
def test_the_kernel_matches_keras_for_any_width(blocks, width, fc_width, batch):
    assert_matches_keras(
        NetworkConfig(trunk_layers=blocks, conv_width=width, fc_width=fc_width), batch
    )


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"use_SE": True, "conv_width": 20, "SE_ratio": 3, "input_features": "mlperf07"},
        {"use_SE_bias": True, "board_size": 19, "policy_conv_width": 3, "value_conv_width": 4},
        {"use_swish": True, "board_size": 5, "fc_width": 200, "input_features": "tactical"},
        {"use_SE": True, "use_SE_bias": True, "use_swish": True, "conv_width": 40},
    ],
    ids=lambda fields: " ".join(fields) or "plain",
)
def test_the_kernel_matches_keras_on_minigos_architecture(fields):
    config = NetworkConfig(**{"architecture": "minigo", "input_features": "agz", **fields})
    assert_matches_keras(config, batch=11)


def test_the_view_holds_for_a_layer_whose_features_are_negative():
    work = workspace.new_workspace(NetworkConfig(board_size=5, conv_width=16))
    side = work.scratch.side
    features = np.random.default_rng(0).uniform(-3, -1, (5, 5, 16))
    work.maps[workspace.TRUNK].reshape(-1, side, side, 16)[0, 1:6, 1:6] = features

    trunk.take_view(work, 0, 7.5)

    wanted = [*features.mean(axis=(0, 1)), *features.max(axis=(0, 1)), 7.5]
    np.testing.assert_allclose(work.flat[:33], wanted, rtol=1e-6)


def test_minigos_architecture_refuses_other_boards():
    evaluator = CpuEvaluator(model_file.untrained(NetworkConfig("minigo")))
    with pytest.raises(InputError, match="only its own board, 9x9"):
        evaluator.evaluate(*inputs(1, 7))


def test_a_result_depends_on_neither_the_batch_nor_earlier_calls():
    evaluator = CpuEvaluator(lively_model())
    planes, komi = inputs(23, 7)
    together = evaluator.evaluate(planes, komi)
    evaluator.evaluate(*inputs(3, 19))
    for row in range(23):
        alone = evaluator.evaluate(planes[row : row + 1], komi[row : row + 1])
        assert (alone.policy_logits[0] == together.policy_logits[row]).all()


def test_threads_can_share_an_evaluator():
    evaluator = CpuEvaluator(lively_model())
    batches = [inputs(64, 9, seed) for seed in range(40)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda batch: evaluator.evaluate(*batch), batches))
    for batch, result in zip(batches, results, strict=True):
        assert (result.score == evaluator.evaluate(*batch).score).all()


def test_load_model(model):
    evaluator, (planes, _) = minigo.load_model(model), inputs(3, 9)
    result = evaluator.evaluate(planes)
    assert evaluator.num_planes == 21
    assert (result.policy.shape, result.value.shape) == ((3, 82), (3,))
    np.testing.assert_allclose(result.policy.sum(axis=1), 1, atol=1e-5)
    assert (result.value == evaluator.evaluate(planes, [0, 0, 0]).value).all()
    assert evaluator.evaluate(planes[:0]).policy.shape == (0, 82)


@pytest.mark.parametrize("shape", [(9, 9, 21), (1, 9, 8, 21), (1, 9, 9, 17), (1, 20, 20, 21)])
def test_planes_of_a_wrong_shape_are_refused(model, shape):
    with pytest.raises(InputError, match="must be"):
        minigo.load_model(model).evaluate(np.zeros(shape, np.uint8))


EVALUATE = """
import os, sys, numpy as np, minigo
from minigo.inference import staging
if "REGISTERS" in os.environ:
    staging.WIDTH, staging.REGISTERS = map(int, os.environ["REGISTERS"].split())
planes, komi = np.load(sys.argv[1]).values()
from minigo.inference.integer import samples
samples.on_board = lambda *_: (np.concatenate([planes[:1], planes]), np.r_[komi[:1], komi])
evaluators = [minigo.load_model(sys.argv[3], precision) for precision in ("float32", "int8")]
np.save(sys.argv[2], [each.evaluate(planes, komi).policy_logits for each in evaluators])
assert "tensorflow" not in sys.modules
"""


@pytest.mark.parametrize(
    "environment",
    [
        {"NUMBA_CPU_NAME": "generic"},
        {"NUMBA_DISABLE_JIT": "1"},
        {"NUMBA_DISABLE_JIT": "1", "REGISTERS": "16 32"},
        {"NUMBA_DISABLE_JIT": "1", "REGISTERS": "4 32"},
    ],
    ids=[
        "oldest processor",
        "plain Python, where a bad index raises",
        "AVX-512's blocks",
        "NEON's blocks",
    ],
)
def test_other_builds_of_the_kernel_agree(tmp_path, environment):
    model = lively_model(NetworkConfig(trunk_layers=1, conv_width=20, fc_width=20))
    paths = [tmp_path / name for name in ("in.npz", "out.npy", "model")]
    np.savez(paths[0], *inputs(3, 7))
    model_file.save(model, paths[2])
    environment = os.environ | environment | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = run_process("-c", EVALUATE, *paths, program=[sys.executable], env=environment)
    assert done.returncode == 0, done.stderr
    expected = CpuEvaluator(model).evaluate(*inputs(3, 7)).policy_logits
    exact, rounded = np.load(paths[1])
    np.testing.assert_allclose(exact, expected, atol=1e-4)
    assert 0 < np.abs(rounded - exact).max() < 0.1 * expected.std()
