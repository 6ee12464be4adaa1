import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import minigo
from dual_net.export import saved_model
from minigo import architecture, model_file
from minigo.architecture import NetworkConfig
from minigo.compiled_library import CompiledLibrary
from minigo.errors import InputError
from tests.helpers import lively_model, play_games, require, run_process

POOLED = NetworkConfig(trunk_layers=5, conv_width=16)
# Its dense layers are large enough that XLA leaves them to the runtime.
MINIGO = NetworkConfig("minigo", "agz", 9, 1, 16, 128, 4, use_SE_bias=True, use_swish=True)
NETWORKS = pytest.mark.parametrize("config", [POOLED, MINIGO], ids=["pooled", "minigo"])


def stored(tmp_path, config):
    """A model's path, real positions with their komi, and what the CPU kernel makes of them."""
    path = tmp_path / "model"
    model_file.save(lively_model(config), path)
    planes = play_games(1, 9, input_features=config.input_features)[0].planes[:45]
    komi = np.linspace(-8, 8, len(planes), dtype=np.float32)
    return path, planes, komi, minigo.load_model(path).evaluate(planes, komi)


def assert_matches(found, wanted):
    for name in ("policy", "value", "ownership"):
        np.testing.assert_allclose(found[name], getattr(wanted, name), atol=1e-5, rtol=0)
    np.testing.assert_allclose(np.divide(found["score"], 9), wanted.score / 9, atol=1e-5, rtol=0)


@NETWORKS
def test_a_saved_model_serves_without_batch_norm(commands, tmp_path, config):
    path, planes, komi, wanted = stored(tmp_path, config)
    folder = commands.json("export", f"--load_file={path}", f"--export_path={tmp_path / 's'}")[
        "path"
    ]
    loaded = tf.saved_model.load(folder)
    serve = loaded.signatures["serving_default"]
    assert_matches(serve(planes=tf.constant(planes), komi=tf.constant(komi)), wanted)
    graph = serve.graph.as_graph_def()
    operations = {node.op for function in graph.library.function for node in function.node_def}
    assert "Conv2D" in operations
    assert not {"Rsqrt", "FusedBatchNormV3", "ReadVariableOp"} & operations


def test_train_freezes_what_it_exports(commands, tmp_path, shard, examples):
    flags = ("train", shard, "--preset=tiny", "--steps_to_train=2", "--freeze")
    assert "--export_path" in commands.refusal(*flags)
    result = commands.json(*flags, f"--export_path={tmp_path / 'm.safetensors'}")
    assert result["saved_model"] == str(tmp_path / "m.savedmodel")
    loaded = tf.saved_model.load(result["saved_model"])
    served = loaded.serve(examples.planes, examples.komi)
    wanted = minigo.load_model(result["model"]).evaluate(examples.planes, examples.komi)
    assert_matches(served, wanted)


def test_a_wrong_export_is_not_written(commands, tmp_path, monkeypatch):
    def forgetful(weights):
        return architecture.folded_weights(weights | {"stem_bn/beta": 0 * weights["stem_bn/beta"]})

    monkeypatch.setattr(saved_model, "folded_weights", forgetful)
    path, target = stored(tmp_path, POOLED)[0], tmp_path / "s"
    assert commands.run("export", f"--load_file={path}", f"--export_path={target}") == 1
    assert "differs from the model" in commands.err
    assert not list(target.iterdir())


LOAD = """
import sys, numpy as np
from minigo.compiled_library import CompiledLibrary
answer = CompiledLibrary(sys.argv[1]).evaluate(*np.load(sys.argv[2]).values())
np.savez(sys.argv[2], policy=answer.policy, **answer._asdict())
assert not {"tensorflow", "keras", "numba"} & set(sys.modules)
assert "tensorflow" not in open("/proc/self/maps").read()
"""
CALLER = """
#include <stdio.h>
#include "minigo.h"
static uint8_t planes[MINIGO_BATCH_SIZE][MINIGO_BOARD_SIZE][MINIGO_BOARD_SIZE][MINIGO_NUM_PLANES];
static float komi[MINIGO_BATCH_SIZE], value[MINIGO_BATCH_SIZE];
int main(void) {
  int status = run(&planes[0][0][0][0], komi, NULL, value, NULL, NULL);
  printf("%f", value[0]);
  return status;
}
"""


@pytest.mark.integration
@NETWORKS
def test_the_library_matches_the_model_without_tensorflow(commands, tmp_path, config):
    require(shutil.which("g++"), "A C++ compiler")
    path, planes, komi, wanted = stored(tmp_path, config)
    folder, arrays = tmp_path / "a b", tmp_path / "arrays.npz"
    flags = (f"--load_file={path}", f"--export_path={folder}", "--format=aot", "--batch_size=32")
    result = commands.json("export", *flags)
    np.savez(arrays, planes, komi)
    done = run_process("-c", LOAD, result["path"], arrays, program=[sys.executable])
    assert done.returncode == 0, done.stderr
    assert_matches(np.load(arrays), wanted)

    (folder / "main.c").write_text(CALLER)
    build = ["gcc", "-std=c99", "-Wall", "-Werror", "main.c", "-L.", "-lminigo", "-Wl,-rpath,."]
    subprocess.run(build, cwd=folder, check=True)
    value = float(subprocess.run(["./a.out"], cwd=folder, check=True, capture_output=True).stdout)
    assert value == pytest.approx(minigo.load_model(path).evaluate(0 * planes).value[0], abs=1e-5)
    with pytest.raises(InputError, match="for 9 lines"):
        CompiledLibrary(folder).evaluate(planes[:, :5, :5])


def test_a_missing_compiler_is_named(commands, model, tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    flags = (f"--load_file={model}", f"--export_path={tmp_path / 'out'}", "--format=aot")
    assert "needs a C++ compiler" in commands.refusal("export", *flags)
    with pytest.raises(InputError, match="cannot load the library"):
        CompiledLibrary(model)
