import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import dual_net
import minigo
from dual_net import custom_trunk
from dual_net.compat import keras
from dual_net.export import aot, onnx_file, saved_model
from minigo import architecture, model_file
from minigo.architecture import NetworkConfig
from minigo.compiled_library import CompiledLibrary
from minigo.errors import InputError, MinigoError
from tests import custom_network
from tests.helpers import CUSTOM, enlivened, lively_model, play_games, require, run_process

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


def onnx_outputs(path, planes, komi):
    session = onnx_file.import_runtime().InferenceSession(str(path))
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"planes": planes, "komi": komi}), strict=True))


@NETWORKS
def test_an_onnx_file_takes_any_batch(commands, tmp_path, config):
    path, planes, komi, wanted = stored(tmp_path, config)
    target = tmp_path / "model.onnx"
    flags = ("export", "--format=onnx", f"--load_file={path}")
    result = commands.json(*flags, f"--export_path={target}")
    assert (result["path"], commands.err) == (str(target), "")
    assert 0 < result["error"] < 1e-4
    for batch in (1, 45):
        found = onnx_outputs(target, planes[:batch], komi[:batch])
        assert set(found) == {"policy", *wanted._fields}
        assert_matches(found, wanted._make(output[:batch] for output in wanted))
    assert "also an input" in commands.refusal(*flags, f"--export_path={path}")


def test_an_onnx_file_holds_a_custom_trunk_on_another_board(commands, tmp_path):
    model, target = custom_trunk.untrained(POOLED, custom_network.trunk, seed=1), tmp_path / "x"
    model_file.save(enlivened(model), tmp_path / "model")
    flags = (f"--load_file={tmp_path / 'model'}", f"--export_path={target}", "--board_size=7")
    commands.json("export", "--format=onnx", CUSTOM, *flags)
    planes = play_games(1, 7)[0].planes[:5]
    komi = np.full(5, 3.5, np.float32)
    evaluator = dual_net.load_evaluator(tmp_path / "model", trunk=custom_network.trunk)
    assert_matches(onnx_outputs(target, planes, komi), evaluator.evaluate(planes, komi))


def test_a_trunk_that_onnx_cannot_hold_is_refused(tmp_path):
    def trunk(x, config):
        return keras.layers.Lambda(tf.math.bessel_i0e)(x)

    with pytest.raises(InputError, match="ONNX has nothing for BesselI0e"):
        onnx_file.export(custom_trunk.untrained(POOLED, trunk, seed=1), tmp_path / "x", trunk)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["savedmodel", "onnx"])
def test_a_wrong_export_is_not_written(commands, tmp_path, monkeypatch, kind):
    def forgetful(weights):
        return architecture.folded_weights(weights | {"stem_bn/beta": 0 * weights["stem_bn/beta"]})

    monkeypatch.setattr(saved_model, "folded_weights", forgetful)
    path, target = stored(tmp_path, POOLED)[0], tmp_path / "s"
    flags = (f"--load_file={path}", f"--export_path={target}", f"--format={kind}")
    assert commands.run("export", *flags) == 1
    assert "differs from the model" in commands.err
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == [path]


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


def varied_trunk(x, config):
    """Each kind of convolution, unlike along rows and columns, and then attention."""
    layers, width = keras.layers, config.conv_width
    inner = layers.SeparableConv2D(width, (3, 5), padding="same", depth_multiplier=2)(x)
    inner = layers.Conv2D(width, 3, padding="same", dilation_rate=(2, 3))(inner)
    inner = layers.Conv2D(width // 2, 3, padding="same", groups=4)(inner)
    inner = layers.Conv2D(width, 3, strides=(2, 3))(inner)
    x = layers.LayerNormalization()(layers.Conv2DTranspose(width, 3, strides=(2, 3))(inner))
    points = layers.Reshape((-1, width))(x)
    attended = layers.Reshape(x.shape[1:])(layers.MultiHeadAttention(4, 16)(points, points))
    return 0.1 * (x + attended)  # which gives logits of a trained model's size


@pytest.mark.integration
def test_the_library_holds_a_custom_trunk(tmp_path):
    require(shutil.which("g++"), "A C++ compiler")
    path, planes, komi, _ = stored(tmp_path, POOLED)
    model = enlivened(custom_trunk.untrained(POOLED, varied_trunk, seed=1))
    model_file.save(model, path)
    wanted = dual_net.load_evaluator(path, varied_trunk).evaluate(planes, komi)
    assert wanted.policy.std(axis=0).max() > 1e-3  # so that the trunk's errors would show

    made = aot.export(model, tmp_path / "compiled", batch_size=4, trunk=varied_trunk)
    found = CompiledLibrary(made.library).evaluate(planes, komi)
    assert_matches({"policy": found.policy, **found._asdict()}, wanted)


@pytest.mark.integration
def test_what_xla_cannot_compile_is_named(tmp_path):
    def in_three_dimensions(x, config):
        cube = keras.layers.Reshape((*x.shape[1:], 1))(x)
        return keras.layers.Reshape(x.shape[1:])(keras.layers.Conv3D(1, 3, padding="same")(cube))

    require(shutil.which("g++"), "A C++ compiler")
    model = custom_trunk.untrained(POOLED, in_three_dimensions)
    with pytest.raises(
        MinigoError, match=r"--format=savedmodel.*3D convolution is not implemented"
    ):
        aot.export(model, tmp_path / "compiled", batch_size=1, trunk=in_three_dimensions)
    assert not list(tmp_path.rglob("*.so"))


def test_a_missing_compiler_is_named(commands, model, tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    flags = (f"--load_file={model}", f"--export_path={tmp_path / 'out'}", "--format=aot")
    assert "needs a C++ compiler" in commands.refusal("export", *flags)
    with pytest.raises(InputError, match="cannot load the library"):
        CompiledLibrary(model)
