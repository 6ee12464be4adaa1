"""The `Evaluator` that runs on one CPU core, in float32."""

import functools
import threading

import numpy as np

from minigo import model_file
from minigo.evaluator import Prediction, RawOutputs, checked_inputs
from minigo.inference import forward, tiles
from minigo.inference.program import Program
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
        self._program = functools.cache(
            lambda size: forward.pack(model.on_board(size), tiles.for_board(size))
        )
        self._local = threading.local()

    def evaluate(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        """Takes [B, N, N, P] uint8 planes, and [B] komi in the mover's favour (default 0)."""
        return self.raw_outputs(planes, komi).decode()

    def raw_outputs(self, planes: np.ndarray, komi: np.ndarray | None = None) -> RawOutputs:
        planes, komi = checked_inputs(planes, komi, self.num_planes)
        return self._run(self._program(planes.shape[1]), planes, komi)

    def precision_on(self, board_size: int) -> str:
        """The arithmetic of the trunk on such a board: `float32`, `int16` or `int8`."""
        return "float32"

    def _run(
        self, program: Program, planes: np.ndarray, komi: np.ndarray, in_integers: bool = False
    ) -> RawOutputs:
        batch, size = planes.shape[:2]
        outputs = RawOutputs(
            policy=np.zeros((batch, size * size + 1), np.float32),
            value=np.zeros((batch, 1), np.float32),
            score=np.zeros((batch, 1), np.float32),
            ownership=np.zeros((batch, size * size), np.float32),
        )
        forward.run(program, self._workspace(size, in_integers), planes, komi, outputs)
        return outputs

    def _workspace(self, size: int, for_integers: bool) -> Workspace:
        """Each thread keeps one of each kind for each board."""
        own = vars(self._local).setdefault("workspaces", {})
        if (size, for_integers) not in own:
            own[size, for_integers] = new_workspace(self.config.on_board(size), for_integers)
        return own[size, for_integers]
