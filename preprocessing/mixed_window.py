"""A replay window for each board size of a mix, and the choice among them."""

from __future__ import annotations

import dataclasses
from typing import Mapping

import numpy as np

from minigo.board_mix import BoardMix
from preprocessing.config import WindowConfig
from preprocessing.schema import Shape
from preprocessing.window import ReplayWindow


class MixedWindow:
    """`config` is for the board of `shape`. `positions` counts those made so far, by board size.

    A larger board has more positions in each game, so its window is larger in proportion to its
    points. The boards share the memory equally.
    """

    def __init__(
        self, config: WindowConfig, shape: Shape, mix: BoardMix, positions: Mapping[int, int]
    ) -> None:
        self._mix = mix
        self._scales = {
            size: max(1, config.window_scale * size**2 // shape.board_size**2) for size in mix.sizes
        }
        memory_mb = max(1, config.window_memory_mb // len(mix.sizes))
        self.by_board = {
            size: ReplayWindow(
                dataclasses.replace(config, window_scale=scale, window_memory_mb=memory_mb),
                shape._replace(board_size=size),
                positions.get(size, 0),
            )
            for size, scale in self._scales.items()
        }

    def __len__(self) -> int:
        return sum(map(len, self.by_board.values()))

    def shares_of_batches(self) -> dict[int, float]:
        """Each board's share of the positions that self-play makes, so that all get equal reuse."""
        rates = {size: self._mix.share(size) / size**2 for size in self.by_board}
        return {size: rate / sum(rates.values()) for size, rate in rates.items()}

    def choose(self, chance: float) -> ReplayWindow:
        """The window for the next batches. `chance` should be spread evenly from 0 to below 1.

        One that has only begun to fill gets less than its share, or its few games would be learnt
        by heart.
        """
        odds = [
            share * min(1, len(self.by_board[size]) / self._scales[size])
            for size, share in self.shares_of_batches().items()
        ]
        ends = np.cumsum(odds)
        return list(self.by_board.values())[np.searchsorted(ends / ends[-1], chance, "right")]
