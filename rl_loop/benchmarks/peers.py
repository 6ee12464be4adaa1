"""Other runtimes, each computing a model's bare trunk on one thread, for comparisons of speed.

The trunk is its convolutions and ReLUs alone, with constant weights and batch norm folded in.
"""

import importlib.util
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dual_net import runtime
from dual_net.export import onnx_file
from minigo.architecture import describe, folded_weights
from minigo.layer_kinds import INNER, PLANES, TRUNK, Convolution, Gate
from minigo.model_file import Model

Trunk = Callable[[np.ndarray], Any]  # takes float32 planes in the runtime's own layout
Tensor = TypeVar("Tensor")


def _wire(
    model: Model,
    planes: Tensor,
    convolve: Callable[[Tensor, np.ndarray, np.ndarray], Tensor],
    add: Callable[[Tensor, Tensor], Tensor],
    relu: Callable[[Tensor], Tensor],
) -> Tensor:
    """Walks the network's description, and leaves out all but its convolutions."""
    weights, maps = folded_weights(model.weights), {PLANES: planes}
    for layer in describe(model.config):
        if isinstance(layer, Convolution):
            filters, bias = weights[f"{layer.name}/kernel"], weights[f"{layer.name}/bias"]
            x = convolve(maps[layer.source], filters, bias)
            x = add(maps[layer.target], x) if layer.adds_target else x
            maps[layer.target] = relu(x) if layer.activates else x
        elif isinstance(layer, Gate):  # Only its skip connection.
            maps[TRUNK] = relu(add(maps[TRUNK], maps[INNER]))
    return maps[TRUNK]


def uses_onednn() -> bool:
    return os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"


def tensorflow_trunk(model: Model, xla: bool = False) -> Trunk:
    """Takes and gives [B, N, N, channels]."""
    runtime.start(threads=1)
    import tensorflow as tf

    def convolve(x: Any, filters: np.ndarray, bias: np.ndarray) -> Any:
        return tf.nn.bias_add(tf.nn.conv2d(x, filters, 1, "SAME"), bias)

    def trunk(planes: Any) -> Any:
        return _wire(model, planes, convolve, tf.add, tf.nn.relu)

    return tf.function(trunk, jit_compile=xla, autograph=False)


def has_onnxruntime() -> bool:
    return all(importlib.util.find_spec(name) for name in ("onnx", "onnxruntime"))


def _onnx_graph(model: Model, shape: tuple[int, ...]) -> Any:
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []
    constants: list[Any] = []

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"x{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def constant(array: np.ndarray) -> str:
        constants.append(numpy_helper.from_array(array.copy(), f"w{len(constants)}"))
        return constants[-1].name

    def convolve(x: str, filters: np.ndarray, bias: np.ndarray) -> str:
        weights = constant(filters.transpose(3, 2, 0, 1)), constant(bias)
        return node("Conv", x, *weights, pads=[1] * 4)

    last = _wire(
        model, "planes", convolve, lambda a, b: node("Add", a, b), lambda x: node("Relu", x)
    )
    inputs = [helper.make_tensor_value_info("planes", TensorProto.FLOAT, shape)]
    result = (shape[0], model.config.conv_width, *shape[2:])
    outputs = [helper.make_tensor_value_info(last, TensorProto.FLOAT, result)]
    graph = helper.make_graph(nodes, "trunk", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def onnxruntime_trunk(model: Model, sample: np.ndarray, int8: bool = False) -> Trunk:
    """Takes and gives [B, channels, N, N]. The `sample` fixes that shape, and calibrates int8."""
    onnxruntime = onnx_file.import_runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trunk.onnx")
        path.write_bytes(_onnx_graph(model, sample.shape).SerializeToString())
        if int8:
            _quantise(path, sample)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda planes: session.run(None, {"planes": planes})[0]


def _quantise(path: Path, sample: np.ndarray) -> None:
    from onnxruntime import quantization

    batches = [{"planes": sample}]

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return batches.pop() if batches else None

    logging.disable(logging.WARNING)  # It advises a preprocessing that this graph does not need.
    try:
        unsigned = quantization.QuantType.QUInt8
        # Without VNNI, products of full-range weights saturate. The speed is the same.
        options = {"activation_type": unsigned, "per_channel": True, "reduce_range": True}
        quantization.quantize_static(path, path, Reader(), **options)
    finally:
        logging.disable(logging.NOTSET)
