"""What search asks of a network."""

from __future__ import annotations

import contextlib
import math
from typing import Any, Callable, NamedTuple, Protocol

import numpy as np

from minigo import feature_sets
from minigo.errors import InputError
from minigo.game import MAX_BOARD_SIZE, MIN_BOARD_SIZE


class Prediction(NamedTuple):
    """A network's view of B positions, in float32, from the side of the player to move."""

    policy_logits: np.ndarray  # [B, N*N + 1]; those of illegal moves mean nothing
    value: np.ndarray  # [B], from -1 (loss) to 1 (win)
    score: np.ndarray  # [B], the lead in points, after komi
    ownership: np.ndarray  # [B, N*N], from -1 to 1

    @property
    def policy(self) -> np.ndarray:
        """[B, N*N + 1] probabilities."""
        odds = np.exp(self.policy_logits - self.policy_logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


class RawOutputs(NamedTuple):
    """What the heads compute for B positions, from the side of the player to move."""

    policy: Any  # [B, N*N + 1] logits
    value: Any  # [B, 1], the logit of the chance to win
    score: Any  # [B, 1], the lead in board widths
    ownership: Any  # [B, N*N], the logit of the chance to own each point

    def decode(self, tanh: Callable[[Any], Any] = np.tanh) -> Prediction:
        """In the units that callers use. With a backend's `tanh` this works on its tensors."""
        board_size = math.isqrt(self.ownership.shape[1])
        return Prediction(
            policy_logits=self.policy,
            value=tanh(self.value[:, 0] / 2),
            score=self.score[:, 0] * board_size,
            ownership=tanh(self.ownership / 2),
        )


class Evaluator(Protocol):
    """A network that search can ask. Any object with these two members will do."""

    @property
    def input_features(self) -> str:
        """The name of the feature set that it takes."""

    def evaluate(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        """Takes [B, N, N, P] uint8 planes, and [B] komi in the mover's favour (default 0)."""


class UniformEvaluator:
    """An `Evaluator` that knows nothing: all moves are alike, and every position is level."""

    input_features = feature_sets.DEFAULT

    def evaluate(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        batch, points = len(planes), planes.shape[1] ** 2
        return Prediction(
            policy_logits=np.zeros((batch, points + 1), np.float32),
            value=np.zeros(batch, np.float32),
            score=np.zeros(batch, np.float32),
            ownership=np.zeros((batch, points), np.float32),
        )


def checked_inputs(
    planes: np.ndarray, komi: np.ndarray | None, num_planes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The arguments of `evaluate` as contiguous uint8 and float32, or an InputError."""
    planes = _as_planes(planes)
    size = planes.shape[1] if planes.ndim == 4 else 0
    square = planes.shape[1:] == (size, size, num_planes)
    if not (square and MIN_BOARD_SIZE <= size <= MAX_BOARD_SIZE):
        raise InputError(
            f"planes have shape {planes.shape}, but must be [B, N, N, {num_planes}] "
            f"with N from {MIN_BOARD_SIZE} to {MAX_BOARD_SIZE}"
        )
    batch = len(planes)
    komi = np.zeros(batch, np.float32) if komi is None else _as_komi(komi)
    if komi.shape != (batch,):
        raise InputError(f"komi has shape {komi.shape}, but must be [{batch}]")
    return planes, komi


def _as_planes(values: Any) -> np.ndarray:
    if _is_array_of(np.uint8, values) and (not values.size or values.item(values.argmax()) <= 1):
        return values
    with contextlib.suppress(TypeError, ValueError):
        planes = np.asarray(values)
        if ((planes == 0) | (planes == 1)).all():
            return np.ascontiguousarray(planes, np.uint8)
    raise InputError("planes must be an array that holds only 0 and 1")


def _as_komi(values: Any) -> np.ndarray:
    if _is_array_of(np.float32, values) and (not values.size or _is_finite(values)):
        return values
    with contextlib.suppress(TypeError, ValueError, OverflowError), np.errstate(over="ignore"):
        komi = np.array(values, np.float32)
        if np.isfinite(komi).all():
            return komi
    raise InputError("komi must be an array of finite numbers")


def _is_finite(values: np.ndarray) -> bool:
    """`argmax` and `argmin` find any NaN. They hold the GIL more briefly than `max` or `all` do."""
    return math.isfinite(values.item(values.argmax()) - values.item(values.argmin()))


def _is_array_of(dtype: type, values: Any) -> bool:
    """Whether kernels take it as it is, like search's arrays, whose checks must cost little."""
    return type(values) is np.ndarray and values.dtype == dtype and values.flags.carray


def checked_prediction(answer: Prediction, batch: int, board_size: int) -> Prediction:
    """Any evaluator's answer in the form that search's kernels read, or an InputError.

    They check no bounds, and take contiguous float32. They do not read the ownership.
    """
    logits, value, score, ownership = answer
    return Prediction(
        policy_logits=_checked_array(logits, "policy_logits", (batch, board_size**2 + 1)),
        value=_checked_array(value, "value", (batch,)),
        score=_checked_array(score, "score", (batch,)),
        ownership=ownership,
    )


def checked_ownership(ownership: Any, batch: int, board_size: int) -> np.ndarray:
    """The same for the ownership, for a search that does read it."""
    return _checked_array(ownership, "ownership", (batch, board_size**2))


def _checked_array(values: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = np.ascontiguousarray(values, np.float32)
    if array.shape != shape:
        raise InputError(f"the evaluator's {name} has shape {array.shape}, but must be {shape}")
    return array
