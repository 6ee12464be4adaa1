"""The replay window: the most recent positions, packed into a fixed amount of memory."""

from __future__ import annotations

import math

import numpy as np

from minigo.symmetries import NUM_SYMMETRIES
from preprocessing import schema
from preprocessing.config import WindowConfig
from preprocessing.schema import Examples, Shape

_SCALARS = ("komi", "value", "score", *schema.WEIGHT_KEYS)


def window_size(positions: int, scale: int) -> int:
    """How many of a run's T positions to train on: all up to c, and then

        c * (1 + 0.4 * ((T / c)^0.75 - 1) / 0.75)

    Early games go stale quickly and later ones slowly (Wu, arXiv 1902.10565).
    """
    if positions <= scale:
        return positions
    return int(scale * (1 + 0.4 * ((positions / scale) ** 0.75 - 1) / 0.75))


class ReplayWindow:
    """A ring of positions. One 9x9 position takes about 500 bytes."""

    def __init__(self, config: WindowConfig, shape: Shape, positions: int = 0) -> None:
        """`positions` counts those that a continued run has made already."""
        self._scale = config.window_scale
        self._planes_shape = shape.arrays()["x"]
        points = shape.board_size**2
        packed = np.dtype(
            [
                ("planes", np.uint8, math.ceil(math.prod(self._planes_shape) / 8)),
                ("legal", np.uint8, math.ceil((points + 1) / 8)),
                ("policy", np.float16, points + 1),
                ("ownership", np.int8, points),
                *((name, np.float32) for name in _SCALARS),
            ]
        )
        # The operating system supplies these pages only as they are first written.
        self._ring = np.zeros((config.window_memory_mb << 20) // packed.itemsize, packed)
        # Position number p of the run is in slot p % len(ring), for _oldest <= p < _positions.
        self._oldest = self._positions = positions

    def __len__(self) -> int:
        return min(self._positions - self._oldest, self._wanted)

    @property
    def is_full(self) -> bool:
        return len(self) == self._wanted

    def add(self, examples: Examples) -> None:
        """Adds new positions, which push out the oldest."""
        self._store(examples, np.arange(len(examples.value)), first=self._positions)
        self._positions += len(examples.value)

    def add_older(self, examples: Examples) -> None:
        """Reloads positions from before all that are held, as far as the window reaches."""
        rows = np.arange(len(examples.value))[::-1][: self._wanted - len(self)][::-1]
        self._oldest -= len(rows)
        self._store(examples, rows, first=self._oldest)

    def sample(self, count: int, rng: np.random.Generator) -> Examples:
        """Draws positions with replacement, each under a random symmetry."""
        examples = self._unpack(ages=rng.integers(len(self), size=count))
        return schema.transform(examples, rng.integers(NUM_SYMMETRIES, size=count))

    def newest(self, count: int) -> Examples:
        """Up to `count` positions, as they were recorded, oldest first."""
        return self._unpack(ages=np.arange(min(count, len(self)))[::-1])

    @property
    def _wanted(self) -> int:
        return min(window_size(self._positions, self._scale), len(self._ring))

    def _store(self, examples: Examples, rows: np.ndarray, first: int) -> None:
        count = len(examples.value)
        packed = np.zeros(count, self._ring.dtype)
        packed["planes"] = np.packbits(examples.planes.reshape(count, -1), axis=1)
        packed["legal"] = np.packbits(examples.legal > 0, axis=1)
        # This rounds to float16's least step. Left to the cast, tiny values take ten times as long.
        packed["policy"] = (examples.policy + np.float32(0.5)) - np.float32(0.5)
        for name in ("ownership", *_SCALARS):
            packed[name] = getattr(examples, name)
        self._ring[(first + np.arange(len(rows))) % len(self._ring)] = packed[rows]

    def _unpack(self, ages: np.ndarray) -> Examples:
        packed = self._ring[(self._positions - 1 - ages) % len(self._ring)]
        planes = np.unpackbits(packed["planes"], axis=1, count=math.prod(self._planes_shape))
        legal = np.unpackbits(packed["legal"], axis=1, count=packed["policy"].shape[1])
        return Examples(
            planes=planes.reshape(len(ages), *self._planes_shape),
            legal=legal.astype(np.float32),
            **{key: packed[key].astype(np.float32) for key in ("policy", "ownership", *_SCALARS)},
        )
