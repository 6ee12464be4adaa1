"""One thread's part of a batch, and what all threads have in common."""

from collections.abc import Mapping

import numpy as np

from minigo.architecture import NetworkConfig
from minigo.backprop import convolutions, meeting
from minigo.inference import staging
from minigo.inference.packing import whole_vectors
from minigo.layer_kinds import INNER, PLANES, TRUNK

_GROUP = 2  # boards, which share the cost of fetching a layer's filters and their gradient
_FLOATS_AT_ONCE = 16 << 20  # NumPy asks for huge pages only for large arrays.


class Batch:
    """What the shares of one batch have in common."""

    def __init__(self, boards: int, shares: int) -> None:
        self.boards = boards
        self.shares = shares
        self.weights: Mapping[str, np.ndarray] = {}
        self.seats = meeting.new_seats(shares)
        self._arrays: dict[str, np.ndarray] = {}

    def array(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """The same float32 array for every share that asks, with zeros at first."""
        if name not in self._arrays:
            self._arrays[name] = staging.aligned_zeros(int(np.prod(shape))).reshape(shape)
        return self._arrays[name]


class Share:
    """The boards of one thread, as the layers so far have left them."""

    def __init__(self, config: NetworkConfig, batch: Batch, index: int) -> None:
        self.batch = batch
        self.index = index
        self.seat = batch.seats[index]
        first, end = (batch.boards * number // batch.shares for number in (index, index + 1))
        self.rows, self.boards = slice(first, end), end - first
        self.size, self.width = config.board_size, whole_vectors(config.conv_width)
        deepest = max(self.width, whole_vectors(config.num_planes))
        self.bench = convolutions.new_bench(_GROUP, self.size, self.width, deepest)
        self.scratch = self.bench.scratch
        self._spare = np.zeros(0, np.float32)
        self.komi = np.zeros((self.boards, 1), np.float32)
        self.maps = {PLANES: self.new_map(config.num_planes)}  # Each layer puts its own here.
        self.map_gradients = {name: self.new_map(self.width) for name in (TRUNK, INNER)}
        self.no_map = np.zeros((0, 0), np.float32)
        # [boards, C], between a shift and the convolution that takes it:
        self.shift, self.shift_gradient = np.zeros((2, self.boards, self.width), np.float32)
        self.gradients: dict[str, np.ndarray] = {}  # The shares' add up to those of the weights.
        self.statistics: dict[str, np.ndarray] = {}  # of the batch, by their averages' names

    def new_map(self, channels: int) -> np.ndarray:
        """[boards, flat], with a border of zeros."""
        length = self.scratch.side**2 * whole_vectors(channels)
        size = self.boards * length
        if len(self._spare) < size:
            self._spare = staging.aligned_zeros(max(size, _FLOATS_AT_ONCE))
        memory, self._spare = self._spare[:size], self._spare[size:]
        return memory.reshape(self.boards, length)

    def inside(self, flat: np.ndarray, channels: int) -> np.ndarray:
        """A view of a map as [boards, N, N, channels]."""
        side, lines = self.scratch.side, slice(1, self.size + 1)
        return flat.reshape(self.boards, side, side, -1)[:, lines, lines, :channels]
