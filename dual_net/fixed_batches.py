"""Takes a batch of any size through a program that is compiled for a few. No Keras is involved.

Search threads come through here for each batch, mostly holding the GIL, so it does little.
"""

from __future__ import annotations

from typing import Callable, Sequence

import numpy as np

from minigo.evaluator import Prediction

# Each size costs a compilation of seconds, and a GPU takes little longer for a padded batch.
BATCH_SIZES = (16, 64, 256, 1024)

# From planes and komi to one vector: each array of their `Prediction` in turn, flattened.
Program = Callable[[np.ndarray, np.ndarray], np.ndarray]


def evaluate(
    program: Program, planes: np.ndarray, komi: np.ndarray, batch_sizes: Sequence[int]
) -> Prediction:
    """Pads checked inputs to the next of `batch_sizes`, or splits them if they exceed all."""
    count, largest = len(planes), batch_sizes[-1]
    if count > largest:
        parts = [
            evaluate(program, planes[at : at + largest], komi[at : at + largest], batch_sizes)
            for at in range(0, count, largest)
        ]
        return Prediction(*map(np.concatenate, zip(*parts)))
    rows = next(size for size in batch_sizes if size >= count)
    answers = program(_padded(planes, rows), _padded(komi, rows))
    return _unpacked(answers, rows, count, points=planes.shape[1] ** 2)


def _padded(array: np.ndarray, rows: int) -> np.ndarray:
    if len(array) == rows:
        return array
    padded = np.zeros((rows, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded


def _unpacked(answers: np.ndarray, rows: int, count: int, points: int) -> Prediction:
    """Views of the first `count` rows of each array in a program's answers."""
    values = rows * (points + 1)
    scores, owners = values + rows, values + 2 * rows
    return Prediction(
        policy_logits=answers[: count * (points + 1)].reshape(count, points + 1),
        value=answers[values : values + count],
        score=answers[scores : scores + count],
        ownership=answers[owners : owners + count * points].reshape(count, points),
    )
