"""The `Evaluator` whose trunk computes in integers, and how it finds its scales."""

import functools
import threading
import time
from collections.abc import Callable

import numpy as np

from minigo import architecture
from minigo.evaluator import Prediction, RawOutputs, checked_inputs
from minigo.inference import forward, tiles
from minigo.inference.float_evaluator import CpuEvaluator
from minigo.inference.integer import layers, samples
from minigo.inference.integer.instruction_sets import NATIVE
from minigo.inference.program import Program
from minigo.layer_kinds import Convolution
from minigo.model_file import Model

_CHECKED_SHARE = 0.25  # of the samples, which the scales have not seen
# A position and its mirror image differ by about 0.12 in value. Most trained models stay under
# a third of each of these limits in 8 bits, and far under in 16.
LIMITS = {"policy": 0.02, "value": 0.06, "score": 0.1}


def rounding_errors(exact: Prediction, rounded: Prediction) -> dict[str, float]:
    """The policy's mean divergence in nats, and the rms errors of value and score, in widths."""
    width = exact.ownership.shape[1] ** 0.5
    ratios = np.log(exact.policy.clip(1e-30) / rounded.policy.clip(1e-30))
    return {
        "policy": float((exact.policy * ratios).sum(axis=1).mean()),
        "value": float(np.sqrt(np.mean((exact.value - rounded.value) ** 2))),
        "score": float(np.sqrt(np.mean((exact.score - rounded.score) ** 2)) / width),
    }


class IntegerEvaluator(CpuEvaluator):
    """A `CpuEvaluator` that rounds its trunk to 8 or 16 bits, whichever suits the processor.

    It finds its scales when it first meets a board size. Where the model rounds badly it tells
    `announce`, and computes in float32. So it does for a position with an extreme komi.
    """

    def __init__(
        self, model: Model, announce: Callable[[str], None] = lambda message: None
    ) -> None:
        super().__init__(model)
        self._model = model
        self._announce = announce
        self._calibrating = threading.Lock()
        self._calibrated = functools.cache(self._calibrate)

    def precision_on(self, board_size: int) -> str:
        return "float32" if self._rounded_program(board_size) is None else f"int{NATIVE.bits}"

    def calibration_seconds(self, board_size: int) -> float:
        """Finds the scales for a board now, and returns the processor time that this took."""
        samples.on_board(board_size, self.input_features)  # The next model will find these made.
        started = time.thread_time()
        self._rounded_program(board_size)
        return time.thread_time() - started

    def raw_outputs(self, planes: np.ndarray, komi: np.ndarray | None = None) -> RawOutputs:
        planes, komi = checked_inputs(planes, komi, self.num_planes)
        program = self._rounded_program(planes.shape[1])
        if program is None:
            return super().raw_outputs(planes, komi)
        if max(map(abs, komi.tolist()), default=0) <= samples.KOMI_REACH:  # Quicker than NumPy.
            return self._run(program, planes, komi, in_integers=True)
        is_extreme = np.abs(komi) > samples.KOMI_REACH
        outputs = self._run(program, planes, np.where(is_extreme, 0, komi), in_integers=True)
        exact = super().raw_outputs(planes[is_extreme], komi[is_extreme])
        for output, rows in zip(outputs, exact, strict=True):
            output[is_extreme] = rows
        return outputs

    def _rounded_program(self, size: int) -> Program | None:
        with self._calibrating:
            return self._calibrated(size)

    def _calibrate(self, size: int) -> Program | None:
        weights = architecture.folded_weights(self._model.on_board(size).weights)
        planes, komi = samples.on_board(size, self.input_features)
        checked = int(_CHECKED_SHARE * len(komi))
        with np.errstate(all="ignore"):  # A diverged model fails the check below.
            survey = forward.pack_layers(self._with_surveys(), weights, tiles.for_board(size))
            self._run(survey, planes[checked:], komi[checked:])
            description = self._with_rounding(survey)
            program = forward.pack_layers(description, weights, tiles.THREE)
            fault = self._first_fault(survey, program, planes[:checked], komi[:checked])
            if fault:
                # Where half a point decides the game, the least error moves the value a long way.
                # One such sample can fail a good model, but only at the komi that it happens to
                # have. So the same positions are tried again at all the samples' komis.
                repeated = planes[np.arange(len(komi)) % checked]
                fault = self._first_fault(survey, program, repeated, komi)
        if fault:
            self._announce(
                f"the model of step {self.step:,} rounds badly to int{NATIVE.bits} on "
                f"{size}x{size}: {fault}, so it plays in float32"
            )
            return None
        return program

    def _first_fault(
        self, exact: Program, rounded: Program, planes: np.ndarray, komi: np.ndarray
    ) -> str | None:
        """Names an error that is past its limit in these positions, if there is one."""
        errors = rounding_errors(
            exact=self._run(exact, planes, komi).decode(),
            rounded=self._run(rounded, planes, komi, in_integers=True).decode(),
        )
        for name, error in errors.items():
            if not error <= LIMITS[name]:
                return f"its {name} is off by {error:.2g}"
        return None

    def _with_surveys(self) -> list[forward.AnyLayer]:
        """The network, with a survey of each convolution's source before it."""
        description: list[forward.AnyLayer] = []
        for layer in architecture.describe(self.config):
            if isinstance(layer, Convolution):
                description.append(layers.Survey(layer.depth, layer.source))
            description.append(layer)
        return description

    def _with_rounding(self, survey: Program) -> list[forward.AnyLayer]:
        """The network, with each convolution fitted to what the surveys have found."""
        steps = iter(survey.steps[survey.steps["kind"] == forward.KINDS.index(layers.Survey)])
        return [
            layers.RoundedConvolution(x, layers.surveyed(survey, next(steps)))
            if isinstance(x, Convolution)
            else x
            for x in architecture.describe(self.config)
        ]
