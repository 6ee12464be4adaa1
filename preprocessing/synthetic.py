"""Generated examples, which cost nothing to read and so show a device's own limit."""

from __future__ import annotations

import numpy as np

from minigo.architecture import NetworkConfig
from preprocessing.schema import WEIGHT_KEYS, Examples, Shape


def batch(shape: Shape, size: int, seed: int | None = None) -> Examples:
    """Noise, within the range of each field."""
    rng, arrays = np.random.default_rng(seed), shape.arrays()

    def uniform(*dimensions: int) -> np.ndarray:
        return rng.uniform(-1, 1, (size, *dimensions)).astype(np.float32)

    return Examples(
        planes=rng.integers(2, size=(size, *arrays["x"]), dtype=np.uint8),
        komi=uniform(),
        legal=np.ones((size, *arrays["legal"]), np.float32),
        policy=rng.dirichlet(np.ones(arrays["pi"]), size).astype(np.float32),
        value=uniform(),
        score=uniform(),
        ownership=uniform(*arrays["ownership"]),
        **{key: np.ones(size, np.float32) for key in WEIGHT_KEYS},
    )


def positions(config: NetworkConfig, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Planes and komi on which to compare two ways of running a network, always the same."""
    rng, size = np.random.default_rng(0), config.board_size
    planes = (rng.random((count, size, size, config.num_planes)) < 0.15).astype(np.uint8)
    planes[..., config.turn_plane] = np.arange(count)[:, None, None] % 2
    return planes, rng.uniform(-8, 8, count).astype(np.float32)
