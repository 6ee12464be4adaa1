"""An `Evaluator` that computes nothing, and only sleeps as long as a GPU would take."""

import threading
import time
from typing import NamedTuple

import numpy as np

from dual_net import fixed_batches
from minigo.architecture import NetworkConfig
from minigo.evaluator import Prediction, checked_inputs

# Ready answers for each batch size. Their number is prime, so that they fall out of step with
# the readouts of a move.
_ANSWERS = 13
# With these spreads a few moves take most of the policy, and no game counts as decided.
_LOGIT_SPREAD = 2.0
_VALUE_SPREAD = 0.4
_SCORE_SPREAD = 4.0


class Speed(NamedTuple):
    """The time that a device takes for a batch."""

    call_seconds: float
    position_seconds: float  # for each row, padding included


class SimulatedGpu:
    """Serves one batch at a time, in the order of arrival, with random answers.

    The host's part is that of a real GPU's evaluator, without the call into TensorFlow or JAX.
    """

    def __init__(self, network: NetworkConfig, speed: Speed, rng: np.random.Generator) -> None:
        self.input_features = network.input_features
        self.speed = speed  # It may be changed at any time.
        self.evaluations = 0  # so far, without padding
        self._num_planes = network.num_planes
        self._answers = {
            rows: [_random_answers(rows, network.board_size**2, rng) for _ in range(_ANSWERS)]
            for rows in fixed_batches.BATCH_SIZES
        }
        self._calls = 0
        self._booked_seconds = 0.0
        self._free_at = 0.0
        self._lock = threading.Lock()

    def busy_seconds(self) -> float:
        """So far. Batches that still wait do not count."""
        with self._lock:
            return self._booked_seconds - max(0.0, self._free_at - time.monotonic())

    def evaluate(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        planes, komi = checked_inputs(planes, komi, self._num_planes)
        answer = fixed_batches.evaluate(self._run, planes, komi, fixed_batches.BATCH_SIZES)
        with self._lock:
            self.evaluations += len(planes)
        return answer

    def _run(self, planes: np.ndarray, komi: np.ndarray) -> np.ndarray:
        """A batch starts when the one before it ends, however late that one's thread wakes up."""
        seconds = self.speed.call_seconds + len(planes) * self.speed.position_seconds
        with self._lock:
            now = time.monotonic()
            self._free_at = done_at = max(now, self._free_at) + seconds
            self._booked_seconds += seconds
            self._calls += 1
            answers = self._answers[len(planes)][self._calls % _ANSWERS]
        time.sleep(done_at - now)
        return answers.copy()  # as from the device's memory


def _random_answers(rows: int, points: int, rng: np.random.Generator) -> np.ndarray:
    """As a `fixed_batches.Program` gives them."""
    advantage = rng.normal(size=rows)
    answer = Prediction(
        policy_logits=_LOGIT_SPREAD * rng.normal(size=(rows, points + 1)),
        value=np.tanh(_VALUE_SPREAD * advantage),
        score=_SCORE_SPREAD * advantage,
        ownership=np.zeros((rows, points)),
    )
    return np.concatenate(answer, axis=None, dtype=np.float32)
