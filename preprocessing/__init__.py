"""Training data: the record format, game queues, the replay window and tf.data input."""

from __future__ import annotations

from typing import Any


def __getattr__(name: str) -> Any:
    # Lazy, because self-play workers use this package and must not load TensorFlow.
    if name == "get_input_tensors":
        from preprocessing.tf_input import get_input_tensors

        return get_input_tensors
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
