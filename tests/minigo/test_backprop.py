"""Other builds of the training kernels. `dual_net/test_kernel_trunk.py` holds them to Keras."""

import os
import sys

import numpy as np
import pytest

from tests.helpers import run_process

STEP = """
import os, sys, numpy as np
from minigo.inference import staging
if "REGISTERS" in os.environ:
    staging.WIDTH, staging.REGISTERS = map(int, os.environ["REGISTERS"].split())
from minigo import architecture
from minigo.backprop import trunk
from preprocessing import synthetic
architecture.FIRST_VIEW = 0
config = architecture.NetworkConfig(board_size=7, trunk_layers=1, conv_width=3)
weights = {**architecture.random_weights(config, 0), trunk.PROJECTIONS: np.ones((3, 2), "float32")}
planes, komi = synthetic.positions(config, 5)
both = trunk.Trunk(config, boards=5, threads=2)
readings, _ = both.forward(planes, komi[:, None], weights)
np.savez(sys.argv[1], *readings, **both.backward(readings))
"""


def step(path, **environment):
    done = run_process("-c", STEP, path, program=[sys.executable], env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return dict(np.load(path))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return step(tmp_path_factory.mktemp("step") / "compiled.npz")


@pytest.mark.parametrize("registers", ["8 16", "16 32", "4 32"], ids=["AVX2", "AVX-512", "NEON"])
def test_each_processors_blocks_agree_in_plain_python_where_a_bad_index_raises(
    tmp_path, compiled, registers
):
    found = step(tmp_path / "plain.npz", NUMBA_DISABLE_JIT="1", REGISTERS=registers)
    assert "block0_a_view/kernel" in compiled
    for name, values in compiled.items():
        np.testing.assert_allclose(found[name], values, atol=1e-3 * np.abs(values).max(), rtol=0)
