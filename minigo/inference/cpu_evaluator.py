"""The `Evaluator` that runs on one CPU core."""

import functools
import os
import threading

import numpy as np

from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.evaluator import Prediction, RawOutputs, checked_inputs
from minigo.inference import forward, tiles
from minigo.inference.workspace import Workspace, new_workspace
from minigo.model_file import Model


class CpuEvaluator:
    """A model, ready to evaluate boards. Threads may share one, and run in parallel."""

    def __init__(self, model: Model) -> None:
        if model.config.custom_trunk:
            raise model_file.custom_trunk_needed()
        self.config = model.config
        self.step = model.step
        self.input_features = model.config.input_features
        self.num_planes = model.config.num_planes
        self._program = functools.cache(functools.partial(forward.pack, model))  # for each tile
        self._local = threading.local()

    def evaluate(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        """Takes [B, N, N, P] uint8 planes, and [B] komi in the mover's favour (default 0)."""
        return self.raw_outputs(planes, komi).decode()

    def raw_outputs(self, planes: np.ndarray, komi: np.ndarray | None = None) -> RawOutputs:
        planes, komi = checked_inputs(planes, komi, self.num_planes)
        batch, size = planes.shape[:2]
        outputs = RawOutputs(
            policy=np.zeros((batch, size * size + 1), np.float32),
            value=np.zeros((batch, 1), np.float32),
            score=np.zeros((batch, 1), np.float32),
            ownership=np.zeros((batch, size * size), np.float32),
        )
        program = self._program(tiles.for_board(size))
        forward.run(program, self._workspace(size), planes, komi, outputs)
        return outputs

    def _workspace(self, size: int) -> Workspace:
        work = getattr(self._local, "work", None)
        if work is None or work.scratch.size != size:
            work = self._local.work = new_workspace(self.config.on_board(size))
        return work


def load_model(path: str | os.PathLike[str]) -> CpuEvaluator:
    """Opens a model file, a run directory's newest model or "bundled", to run on the CPU."""
    return CpuEvaluator(model_file.load(path))


def warm_up() -> None:
    """Uses the kernel once. It is the same for every network and board."""
    config = NetworkConfig(board_size=5, trunk_layers=1, conv_width=1)
    planes = np.zeros((1, 5, 5, config.num_planes), np.uint8)
    CpuEvaluator(model_file.untrained(config, seed=0)).evaluate(planes)
