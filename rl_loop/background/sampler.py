"""Draws the next turn's batches from the replay window, while the trainer makes its steps."""

import numpy as np

from preprocessing import schema
from preprocessing.schema import Examples
from preprocessing.window import ReplayWindow
from rl_loop.background.lane import Lane

_EXAMPLES_AT_ONCE = 512  # Smaller draws spend most of their time in Python.


class Sampler:
    """A source of batches for one turn of training after another."""

    def __init__(self, window: ReplayWindow, rng: np.random.Generator, lane: Lane) -> None:
        self._window = window
        self._rng = rng
        self._lanes_rng = rng.spawn(1)[0]
        self._lane = lane
        self._batch_size = 0  # of one replica, as the trainer last asked for it
        self._present: list[Examples] = []
        self._next: list[Examples] = []

    def begin_turn(self, examples_in_next: int) -> None:
        """With 0, the next turn draws its own batches, from the window as it will be then."""
        self._lane.wait()
        self._present, self._next = self._next, []
        if size := self._batch_size:
            self._lane.submit(lambda: self._draw_next(examples_in_next // size, size))

    def sample(self, count: int) -> Examples:
        self._batch_size = count
        if self._present and len(self._present[-1].value) == count:
            return self._present.pop()
        return self._window.sample(count, self._rng)

    def _draw_next(self, batches: int, size: int) -> None:
        together = max(1, _EXAMPLES_AT_ONCE // size)
        for first in range(0, batches, together):
            count = size * min(together, batches - first)
            drawn = self._window.sample(count, self._lanes_rng)
            self._next += [
                schema.select(drawn, slice(at, at + size)) for at in range(0, count, size)
            ]
