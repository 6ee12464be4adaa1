"""Calls a `tf.function` of arrays as one operation, which skips TensorFlow's Python.

That Python matches each call's arguments with a signature. It holds the GIL for longer than all of
search's own Python does for the same batch, and so would limit the cores that can feed a GPU.
"""

from __future__ import annotations

from typing import Any, Callable

import tensorflow as tf


def for_arguments(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """`function`, which returns one tensor, for arguments of exactly these shapes and types."""
    # XLA heeds `jit_compile` where one graph calls another, so the function goes into a second.
    outer = tf.function(lambda *tensors: function(*tensors), autograph=False)
    graph = outer.get_concrete_function(*map(_specification, arguments))
    captured, types = graph.captured_inputs, [graph.output_dtypes]

    def call(*arrays: Any) -> Any:
        return tf.raw_ops.StatefulPartitionedCall(args=[*arrays, *captured], Tout=types, f=graph)[0]

    return call


def _specification(array: Any) -> tf.TensorSpec:
    return tf.TensorSpec(array.shape, tf.as_dtype(array.dtype))
