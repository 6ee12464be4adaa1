"""Checks that the CPU kernel, which will play a model, computes what Keras trained.

This is the one module through which training reaches Numba. It does so only when it is called, and
does nothing in a Python that cannot run the kernel, such as Graphcore's.
"""

from __future__ import annotations

import sys
from typing import Callable

import numpy as np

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


def _can_run() -> bool:
    try:
        import numba  # noqa: F401
    except ImportError:
        return False
    return sys.version_info >= (3, 11)


def require_agreement(
    model: Model,
    in_keras: Callable[[np.ndarray, np.ndarray], RawOutputs],
    tolerance: float,
    announce: Callable[[str], None],
) -> None:
    """Compares the two on a few positions. `announce` is told if the kernel must be compiled."""
    if model.config.custom_trunk or not _can_run():
        return
    from minigo import jit
    from minigo.inference import cpu_evaluator

    jit.make_ready([cpu_evaluator.warm_up], announce)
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
