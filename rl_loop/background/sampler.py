"""Draws the next turn's batches from the replay windows, while the trainer makes its steps."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from preprocessing import schema
from preprocessing.mixed_window import MixedWindow
from preprocessing.schema import Examples
from rl_loop.background.lane import Lane

_EXAMPLES_AT_ONCE = 512  # Smaller draws spend most of their time in Python.
# Its multiples spread evenly from 0 to 1, so no board waits long for its turn.
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class Sampler:
    """A source of batches for one turn of training after another.

    `batches_on_a_board` follow each other before the board size may change.
    """

    def __init__(
        self, windows: MixedWindow, rng: np.random.Generator, lane: Lane, batches_on_a_board: int
    ) -> None:
        self._windows = windows
        self._rng = rng
        self._lanes_rng = rng.spawn(1)[0]
        self._lane = lane
        self._batches_on_a_board = batches_on_a_board
        self._choices = itertools.count()
        self._batch_size = 0  # of one replica, as the trainer last asked for it
        self._on_demand: Iterator[Examples] = iter(())
        self._present: list[Examples] = []
        self._next: list[Examples] = []

    def begin_turn(self, examples_in_next: int) -> None:
        """With 0, the next turn draws its own batches, from the windows as they will be then."""
        self._lane.wait()
        self._present, self._next = self._next, []
        if size := self._batch_size:
            self._lane.submit(lambda: self._draw_next(examples_in_next // size, size))

    def sample(self, count: int) -> Examples:
        if count != self._batch_size:
            self._batch_size, self._on_demand = count, self._batches(count, 1, self._rng)
        if self._present and len(self._present[-1].value) == count:
            return self._present.pop()
        return next(self._on_demand)

    def _draw_next(self, batches: int, size: int) -> None:
        together = max(1, _EXAMPLES_AT_ONCE // size)
        self._next = list(itertools.islice(self._batches(size, together, self._lanes_rng), batches))

    def _batches(self, size: int, together: int, rng: np.random.Generator) -> Iterator[Examples]:
        while True:
            window = self._windows.choose(next(self._choices) * _GOLDEN_RATIO % 1)
            for first in range(0, self._batches_on_a_board, together):
                count = size * min(together, self._batches_on_a_board - first)
                drawn = window.sample(count, rng)
                for at in range(0, count, size):
                    yield schema.select(drawn, slice(at, at + size))
