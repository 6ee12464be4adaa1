"""Gives a model its `Evaluator` for one CPU core, in the precision that is asked for."""

import os
from collections.abc import Callable

import numpy as np

from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from minigo.inference.float_evaluator import CpuEvaluator
from minigo.inference.integer.evaluator import IntegerEvaluator
from minigo.inference.integer.instruction_sets import ACCELERATED, NATIVE
from minigo.model_file import Model

PRECISIONS = ("auto", "int8", "float32")


def in_precision(
    model: Model, precision: str, announce: Callable[[str], None] = lambda message: None
) -> CpuEvaluator:
    """An evaluator in `float32`, in `int8`, or with `auto` in the faster of those."""
    if precision not in PRECISIONS:
        raise InputError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    return IntegerEvaluator(model, announce) if _uses_integers(precision) else CpuEvaluator(model)


def _uses_integers(precision: str) -> bool:
    return precision == "int8" or (precision == "auto" and NATIVE in ACCELERATED)


def describe_precision(precision: str) -> str:
    """What `in_precision` computes in on this processor."""
    return f"int{NATIVE.bits} ({NATIVE.name})" if _uses_integers(precision) else "float32"


def load_model(path: str | os.PathLike[str], precision: str = "float32") -> CpuEvaluator:
    """Opens a model file, a run directory's newest model, "allboards" or "bundled", for the CPU.

    `precision="int8"` rounds the trunk to integers, and "auto" does so where that is faster.
    """
    return in_precision(model_file.load(path), precision)


def warm_up() -> None:
    """Uses the kernel once. It is the same for every network and board."""
    config = NetworkConfig(board_size=5, trunk_layers=1, conv_width=1)
    planes = np.zeros((1, 5, 5, config.num_planes), np.uint8)
    CpuEvaluator(model_file.untrained(config, seed=0)).evaluate(planes)
