"""Turns what an input function returns into the dataset that Keras takes."""

from __future__ import annotations

from typing import Any, Iterable, Iterator

import numpy as np
import tensorflow as tf

from dual_net import objective
from preprocessing.schema import Examples


class Feed:
    """Passes NumPy batches through one lasting dataset.

    Keras would wrap each new generator in a new dataset. Tracing that takes tens of
    milliseconds, and the loop calls `fit` every few seconds.
    """

    def __init__(self) -> None:
        self._dataset: tf.data.Dataset | None = None
        self._first: Any = None
        self._rest: Iterator[Any] = iter(())

    def dataset(self, batches: tf.data.Dataset | Iterable[Examples]) -> tf.data.Dataset:
        """Inputs, targets and weights. For NumPy batches it is valid until the next call."""
        if isinstance(batches, tf.data.Dataset):
            return batches.map(objective.to_keras)
        self._rest = map(objective.to_keras, batches)
        self._first = next(self._rest, None)
        if self._first is None:
            raise ValueError("the input function gave no batches")
        if self._dataset is None:
            signature = tf.nest.map_structure(_any_batch_like, self._first)
            dataset = tf.data.Dataset.from_generator(self._batches, output_signature=signature)
            # Closing an iterator waits for the autotuner's next round, and the gap between rounds
            # doubles each time. That would stretch each `fit` call by up to its own length.
            options = tf.data.Options()
            options.autotune.enabled = False
            self._dataset = dataset.with_options(options)
        return self._dataset

    def _batches(self) -> Iterator[Any]:
        yield self._first  # Keras may open the dataset once just to look at a batch.
        yield from self._rest


def _any_batch_like(array: np.ndarray) -> tf.TensorSpec:
    return tf.TensorSpec(
        (None, *array.shape[1:]), tf.uint8 if array.dtype == np.uint8 else tf.float32
    )
