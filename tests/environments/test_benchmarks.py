import json

import numpy as np
import pytest

from minigo.architecture import NetworkConfig
from minigo.inference.cpu_evaluator import CpuEvaluator
from rl_loop.benchmarks import peers
from tests.helpers import lively_model, require, run_process

PEERS = ["tensorflow", "tensorflow_xla", "onnxruntime", "onnxruntime_int8"]


@pytest.mark.parametrize(
    ("benchmark", "names"),
    [
        ("inference", ["cpu_evaluator", "small_batches", "float32", *PEERS, "aot_library"]),
        ("search", ["gumbel", "puct", "cpu_evaluator"]),
        ("selfplay", ["selfplay", "cpu_evaluator", *PEERS]),
        ("train", ["loop", "bare_step", "stock_layers", "bare_step_xla"]),
    ],
)
def test_each_benchmark_reports_its_rows(benchmark, names):
    done = run_process(
        "benchmark", benchmark, "--preset=tiny", "--benchmark_seconds=0.05", "--json"
    )
    assert done.returncode == 0, done.stderr
    require(not done.stderr, f"A peer ({done.stderr})")
    rows = json.loads(done.stdout.splitlines()[-1])["rows"]
    assert [row["name"] for row in rows] == names
    assert all(row["per_second"] > 0 for row in rows)


@pytest.mark.parametrize("peer", PEERS)
def test_the_peers_compute_the_same_trunk(peer):
    model, is_int8 = lively_model(NetworkConfig()), peer.endswith("int8")
    planes = np.random.default_rng(0).integers(2, size=(3, 9, 9, 21), dtype=np.uint8)
    if peer.startswith("tensorflow"):
        trunk = peers.tensorflow_trunk(model, xla=peer.endswith("xla"))(np.float32(planes))
    else:
        require(peers.has_onnxruntime(), "ONNX Runtime")
        floats = planes.transpose(0, 3, 1, 2).astype(np.float32, order="C")
        trunk = peers.onnxruntime_trunk(model, floats, is_int8)(floats).transpose(0, 2, 3, 1)
    logits = np.reshape(trunk, (3, 81, 32)) @ model.weights["move_head/kernel"].ravel()
    ours = (
        CpuEvaluator(model).evaluate(planes).policy_logits[:, :-1] - model.weights["move_head/bias"]
    )
    np.testing.assert_allclose(logits, ours, atol=0.25 * ours.std() if is_int8 else 1e-4)
