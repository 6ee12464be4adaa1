"""Reads the tensors in Minigo's files: TensorFlow 1 checkpoints, `.minigo` files and `.pb` graphs.

No graph is ever run, and a checkpoint's `.meta` file is not needed.
"""

from __future__ import annotations

import json
import re
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dual_net import runtime
from minigo.errors import InputError

MAX_GRAPH_BYTES = 2 << 30  # Protocol buffers end here.

_MAGIC = b"<minigo>"
_HEADER = struct.Struct("<8sQQQ")  # magic, version, the file's size, the JSON's size
_CHECKPOINT_PART = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_VARIABLE = re.compile(r"(conv2d|batch_normalization|dense)(_\d+)?/\w+|global_step")


class Source(NamedTuple):
    """What one of Minigo's files holds. Facts that it does not tell are None."""

    tensors: dict[str, np.ndarray]  # under Minigo's names, without the optimiser's
    use_swish: bool | None = None
    input_layout: str | None = None


def locate(path: Path) -> Path:
    """A graph's file or a checkpoint's prefix. A folder means its highest-numbered checkpoint."""
    if path.is_dir():
        found = list(path.glob("*.index")) or list(path.glob("*.minigo"))
        if not found:
            raise InputError(f"{path} holds no checkpoint (*.index) and no *.minigo file")
        path = max(found, key=lambda file: (list(map(int, re.findall(r"\d+", file.name))), file))
    path = Path(_CHECKPOINT_PART.sub("", str(path)))
    if not (_is_checkpoint(path) or path.is_file()):
        raise InputError(f"neither {path} nor the checkpoint's {path.name}.index exists")
    return path


def read(path: Path) -> Source:
    """Takes what `locate` returns."""
    runtime.start()
    return _read_checkpoint(path) if _is_checkpoint(path) else _read_graph_file(path)


def _is_checkpoint(path: Path) -> bool:
    return Path(f"{path}.index").exists()


def _read_checkpoint(prefix: Path) -> Source:
    import tensorflow as tf

    if not any(file.name.startswith(f"{prefix.name}.data-") for file in prefix.parent.iterdir()):
        raise InputError(f"its weights, {prefix.name}.data-00000-of-00001, are missing")
    try:
        # Not `tf.train.load_checkpoint`, which takes a folder of the same name for the prefix.
        reader = tf.compat.v1.train.NewCheckpointReader(str(prefix))
        names = filter(_VARIABLE.fullmatch, reader.get_variable_to_shape_map())
        return Source({name: np.asarray(reader.get_tensor(name)) for name in names})
    except (tf.errors.OpError, RuntimeError, IndexError, ValueError):
        raise InputError("the checkpoint is damaged or cut short") from None


def _read_graph_file(path: Path) -> Source:
    if path.stat().st_size > MAX_GRAPH_BYTES:
        raise InputError(f"it is larger than {MAX_GRAPH_BYTES >> 30} GiB")
    data = path.read_bytes()
    if not data.startswith(_MAGIC):
        return _read_graph(data)
    facts, graph = _split(data)
    if facts.get("engine") == "lite" or facts.get("use_trt"):
        raise InputError("it was made for TF Lite or TensorRT; import its checkpoint instead")
    source = _read_graph(graph)
    return source._replace(input_layout=facts.get("input_layout", source.input_layout))


def _split(data: bytes) -> tuple[dict[str, Any], bytes]:
    try:
        _, version, size, length = _HEADER.unpack_from(data)
        facts = dict(json.loads(data[_HEADER.size : _HEADER.size + length]))
    except (struct.error, TypeError, ValueError):
        raise InputError("its header is damaged") from None
    if version != 1:
        raise InputError(f"it is version {version} of the .minigo format, and only 1 is known")
    if size != len(data):
        raise InputError(f"it has {len(data):,} of its {size:,} bytes")
    return facts, data[_HEADER.size + length :]


def _read_graph(data: bytes) -> Source:
    """A frozen graph has each variable as a constant of the same name."""
    import tensorflow as tf
    from google.protobuf.message import DecodeError

    try:
        nodes = tf.compat.v1.GraphDef.FromString(data).node
        constants = (
            node for node in nodes if node.op == "Const" and _VARIABLE.fullmatch(node.name)
        )
        tensors = {node.name: tf.make_ndarray(node.attr["value"].tensor) for node in constants}
    except (DecodeError, TypeError, ValueError):
        raise InputError("it is not a checkpoint, a .minigo file or a frozen graph") from None
    layouts = {node.attr["data_format"].s for node in nodes if node.op == "Conv2D"}
    has_relu = any(node.op == "Relu" for node in nodes)
    return Source(tensors, not has_relu, "nchw" if b"NCHW" in layouts else "nhwc")
