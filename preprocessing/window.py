"""The replay window: the most recent positions, packed into a fixed amount of memory."""

from __future__ import annotations

import threading

import numpy as np

from minigo.symmetries import NUM_SYMMETRIES
from preprocessing import packing, schema
from preprocessing.config import WindowConfig
from preprocessing.schema import Examples, Shape


def window_size(positions: int, scale: int) -> int:
    """How many of a run's T positions to train on: all up to c, and then

        c * (1 + 0.4 * ((T / c)^0.75 - 1) / 0.75)

    Early games go stale quickly and later ones slowly (Wu, arXiv 1902.10565).
    """
    if positions <= scale:
        return positions
    return int(scale * (1 + 0.4 * ((positions / scale) ** 0.75 - 1) / 0.75))


class ReplayWindow:
    """A ring of packed positions. One thread may add to it while others draw from it."""

    def __init__(self, config: WindowConfig, shape: Shape, positions: int = 0) -> None:
        """`positions` counts those that a continued run has made already."""
        self._scale = config.window_scale
        self._shifted_share = config.shifted_komi_pct
        self._shape = shape
        self._dtype = packing.dtype(shape)
        # Rows as plain bytes are copied whole, and not field by field. The operating system
        # supplies their pages only as they are first written.
        row_bytes = self._dtype.itemsize
        self._ring = np.zeros((config.window_memory_mb << 20) // row_bytes, (np.void, row_bytes))
        # Position number p of the run is in slot p % len(ring), for _oldest <= p < _positions.
        self._oldest = self._positions = positions
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return min(self._positions - self._oldest, self._wanted)

    @property
    def is_full(self) -> bool:
        return len(self) == self._wanted

    def add(self, examples: Examples) -> None:
        """Adds new positions, which push out the oldest."""
        self.add_packed(packing.pack(examples, self._shape))

    def add_older(self, examples: Examples) -> None:
        """Reloads positions from before all that are held, as far as the window reaches."""
        self.add_older_packed(packing.pack(examples, self._shape))

    def add_packed(self, rows: np.ndarray) -> None:
        with self._lock:
            self._store(rows, first=self._positions)
            self._positions += len(rows)

    def add_older_packed(self, rows: np.ndarray) -> None:
        with self._lock:
            rows = rows[max(0, len(rows) - (self._wanted - len(self))) :]
            self._oldest -= len(rows)
            self._store(rows, first=self._oldest)

    def sample(self, count: int, rng: np.random.Generator) -> Examples:
        """Draws positions with replacement, each under a random symmetry."""
        examples = self._unpack(ages=rng.integers(len(self), size=count))
        if self._shifted_share:
            shifts = rng.normal(scale=self._shape.board_size, size=count)
            is_shifted = rng.random(count) < self._shifted_share
            examples = schema.with_other_komi(examples, is_shifted * shifts)
        return schema.transform(examples, rng.integers(NUM_SYMMETRIES, size=count))

    def newest(self, count: int) -> Examples:
        """Up to `count` positions, as they were recorded, oldest first."""
        return self._unpack(ages=np.arange(min(count, len(self)))[::-1])

    @property
    def _wanted(self) -> int:
        return min(window_size(self._positions, self._scale), len(self._ring))

    def _store(self, rows: np.ndarray, first: int) -> None:
        self._ring[(first + np.arange(len(rows))) % len(self._ring)] = rows.view(self._ring.dtype)

    def _unpack(self, ages: np.ndarray) -> Examples:
        with self._lock:
            rows = self._ring.take((self._positions - 1 - ages) % len(self._ring))
        return packing.unpack(rows.view(self._dtype), self._shape)
