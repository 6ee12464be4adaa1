"""The one module through which training reaches Numba: to train on a CPU, and to check a model.

It imports kernels only when it is called, and does without them in a Python that cannot run them,
such as Graphcore's.
"""

from __future__ import annotations

import os
import sys
from typing import Any, Callable

import numpy as np

from minigo.architecture import NetworkConfig
from minigo.errors import KernelMismatchError
from minigo.evaluator import RawOutputs
from minigo.model_file import Model
from preprocessing import synthetic

# Of each output's largest value. Rounding gives about 1e-5 on a CPU, and 1e-3 on a GPU, whose
# float32 products keep ten bits. A changed layer gives 0.1 or more.
CPU_TOLERANCE = 2e-3
ACCELERATOR_TOLERANCE = 3e-2
_SMALLEST_SCALE = 0.1  # An untrained network's outputs lie close to zero.
_POSITIONS = 5


def can_run() -> bool:
    try:
        import numba  # noqa: F401
    except ImportError:
        return False
    return sys.version_info >= (3, 11)


def compile_for_training(announce: Callable[[str], None]) -> None:
    """As `minigo.warmup.compile_kernels`, for the train step and for `require_agreement`."""
    from minigo import warmup

    warmup.compile_kernels(announce, parts=("inference", "training"))


def training_trunk(config: NetworkConfig, boards: int, threads: int) -> Any:
    """A `minigo.backprop.trunk.Trunk` on up to so many threads, or with 0 one for each core."""
    from minigo import warmup
    from minigo.backprop import trunk

    warmup.compile_kernels(parts=("training",))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(threads or cores or 1, trunk.useful_threads(config, boards))
    return trunk.Trunk(config, boards, threads)


def require_agreement(
    model: Model,
    in_keras: Callable[[np.ndarray, np.ndarray], RawOutputs],
    tolerance: float,
    announce: Callable[[str], None],
) -> None:
    """Raises unless the kernel that will play a model computes what Keras does, on a few positions.

    `announce` is told if the kernel must be compiled.
    """
    if model.config.custom_trunk or not can_run():
        return
    from minigo import warmup
    from minigo.inference import cpu_evaluator

    warmup.compile_kernels(announce, parts=("inference",))
    planes, komi = synthetic.positions(model.config, _POSITIONS)
    wanted = in_keras(planes, komi)
    found = cpu_evaluator.CpuEvaluator(model).raw_outputs(planes, komi)
    for name, ours, theirs in zip(RawOutputs._fields, found, wanted):
        error = np.abs(ours - theirs).max() / max(np.abs(theirs).max(), _SMALLEST_SCALE)
        if error > tolerance:  # Outputs that are not finite are divergence, and reported as that.
            raise KernelMismatchError(
                f"the CPU kernel's {name} differs from Keras's by {error:.1%}, so the model is not "
                "published; the kernel knows only the built-in layers, so give a network of your "
                "own as a custom trunk (--custom, or trunk= in EstimatorConfig)"
            )
