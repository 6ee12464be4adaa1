"""Go itself: rules, input planes, search, CPU inference, self-play and the model file."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minigo.inference.cpu_evaluator import CpuEvaluator


def load_model(path: str | os.PathLike[str]) -> CpuEvaluator:
    """Opens a model file, a run directory's newest model or "bundled", to run on the CPU."""
    # Imported here so that training, which needs only the file formats, runs without Numba.
    from minigo import model_file
    from minigo.inference.cpu_evaluator import CpuEvaluator

    return CpuEvaluator(model_file.load(path))
