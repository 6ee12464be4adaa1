"""A model as an ONNX file. tf2onnx converts the SavedModel's function; ONNX Runtime checks it."""

from __future__ import annotations

import importlib.util
import logging
import os
from pathlib import Path
from typing import Any

import numpy as np

from dual_net.config import TrunkFunction
from minigo import extras, files
from minigo.errors import CustomCodeError, InputError
from minigo.evaluator import Prediction
from minigo.model_file import Model

OPSET = 17


def require_packages() -> None:
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime", "tf2onnx"))):
        raise InputError(f"--format=onnx needs more packages: {extras.install_command('onnx')}")


def import_runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It reports home unless this comes first.
    import onnxruntime

    return onnxruntime


def export(model: Model, target: Path, trunk: TrunkFunction | None = None) -> float:
    """Publishes a checked file, and returns its largest error. Keras must have been started."""
    from dual_net.export import check

    onnxruntime = import_runtime()
    data = _convert(model, trunk).SerializeToString()
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])

    def evaluate(planes: np.ndarray, komi: np.ndarray) -> Prediction:
        return Prediction(*session.run(Prediction._fields, {"planes": planes, "komi": komi}))

    error = check.against(model, evaluate, trunk)
    files.publish(target, data)
    return error


def _convert(model: Model, trunk: TrunkFunction | None) -> Any:
    import onnx
    import tf2onnx

    from dual_net.export import saved_model

    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)  # It logs, and goes on, when it fails.
    serve = saved_model.serving_function(model, trunk=trunk)
    converted, _ = tf2onnx.convert.from_function(serve, serve.input_signature, opset=OPSET)
    graph = converted.graph
    if unknown := sorted({node.op_type for node in graph.node if not onnx.defs.has(node.op_type)}):
        raise CustomCodeError(f"ONNX has nothing for {', '.join(unknown)}; use another --format")
    for tensor in (*graph.input, *graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"
    return converted
