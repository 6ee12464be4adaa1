"""The `Evaluator` that runs on one CPU core."""

import functools
import threading
from collections.abc import Callable

import numpy as np

from minigo.evaluator import Prediction, checked_inputs
from minigo.inference import heads, tiles
from minigo.inference.packing import pack
from minigo.inference.trunk import Workspace, new_workspace
from minigo.model_file import Model


class CpuEvaluator:
    """A model, ready to evaluate boards. Threads may share one, and run in parallel."""

    def __init__(self, model: Model) -> None:
        self.config = model.config
        self.step = model.step
        self.input_features = model.config.input_features
        self.num_planes = model.config.num_planes
        self._packed = functools.cache(functools.partial(pack, model))  # for each tile in use
        self._forward: Callable[..., None] = (
            heads.forward_minigo if model.config.is_minigo else heads.forward_pooled
        )
        self._local = threading.local()

    def evaluate(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        """Takes [B, N, N, P] uint8 planes, and [B] komi in the mover's favour (default 0)."""
        planes, komi = checked_inputs(planes, komi, self.num_planes)
        batch, size = planes.shape[:2]
        shapes = (batch, size * size + 1), batch, batch, (batch, size * size)
        out = heads.Outputs(*(np.zeros(shape, np.float32) for shape in shapes))
        self._forward(
            *self._packed(tiles.for_board(size)), self._workspace(size), planes, komi, out
        )
        return Prediction(
            out.policy, np.tanh(out.value / 2), out.score * size, np.tanh(out.ownership / 2)
        )

    def _workspace(self, size: int) -> Workspace:
        work = getattr(self._local, "work", None)
        if work is None or work.scratch.size != size:
            work = self._local.work = new_workspace(self.config.on_board(size))
        return work
