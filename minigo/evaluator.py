"""What search asks of a network."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np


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


class Evaluator(Protocol):
    """A network that search can ask."""

    @property
    def input_features(self) -> str:
        """The name of the feature set that it takes."""

    def evaluate(self, planes: np.ndarray, komi: np.ndarray | None = None) -> Prediction:
        """Takes [B, N, N, P] uint8 planes, and [B] komi in the mover's favour (default 0)."""
