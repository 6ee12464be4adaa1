"""A trunk in training, on one batch size. Each thread takes its share of the boards through it."""

import concurrent.futures
import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from minigo import architecture
from minigo.architecture import NetworkConfig
from minigo.backprop import passes, readings
from minigo.backprop.filters import Filters
from minigo.backprop.meeting import meet
from minigo.backprop.share import Batch, Share
from minigo.inference.staging import LANES
from minigo.layer_kinds import PLANES, TRUNK, Convolution

Tensors = dict[str, np.ndarray]  # by the names of weights
PROJECTIONS = "projections"  # [C, K]: the heads' 1x1 filters, side by side

# Points times channels squared. With less in a share, threads would mostly wait for each other.
_LEAST_WORK = 32 * 81 * 32**2


class Readings(NamedTuple):
    """All that heads take from the trunk's features, which are far larger."""

    projections: np.ndarray  # [B, N, N, K]
    means: np.ndarray  # [B, C]
    maxima: np.ndarray  # [B, C]


def useful_threads(config: NetworkConfig, boards: int) -> int:
    work = boards * config.board_size**2 * config.conv_width**2
    return max(1, min(boards, work // _LEAST_WORK))


class Trunk:
    """All layers but the heads, for batches of `boards`. One call may run at a time."""

    def __init__(self, config: NetworkConfig, boards: int, threads: int) -> None:
        self._config = config
        self._batch = Batch(boards, shares=min(threads, boards))
        description, shares = architecture.describe(config)[:-1], self._batch.shares
        self._filters = {
            layer.name: Filters(layer, config.board_size, shares)
            for layer in description
            if isinstance(layer, Convolution)
        }
        self._shares = [Share(config, self._batch, index) for index in range(shares)]
        self._layers = [
            [passes.for_layer(layer, share, self._filters) for layer in description]
            for share in self._shares
        ]
        self._pooled = np.zeros((boards, 2, self._shares[0].width), np.float32)
        self._helpers = concurrent.futures.ThreadPoolExecutor(max(1, shares - 1))

    def forward(
        self, planes: np.ndarray, komi: np.ndarray, weights: Mapping[str, np.ndarray]
    ) -> tuple[Readings, Tensors]:
        """Takes [B, N, N, P] planes, [B, 1] komi, and the trainable weights with PROJECTIONS.

        It also returns the batch's value for each moving mean and variance, until the next call.
        """
        self._batch.weights = {name: np.array(value) for name, value in weights.items()}
        filters, width = weights[PROJECTIONS].T, self._shares[0].width
        self._projecting = np.zeros((len(filters), width + LANES), np.float32)
        self._projecting[:, : self._config.conv_width] = filters
        projections = np.empty((*planes.shape[:3], len(filters)), np.float32)
        self._on_each_share(functools.partial(self._forward, planes, komi, projections))
        pooled = self._pooled[:, :, : self._config.conv_width]
        found = Readings(projections, means=pooled[:, 0].copy(), maxima=pooled[:, 1].copy())
        return found, self._shares[0].statistics

    def backward(self, gradient: Readings) -> Tensors:
        """Takes the gradient of the last `forward`'s readings, and returns those of its weights."""
        of_pooled, width = np.zeros_like(self._pooled), self._config.conv_width
        of_pooled[:, 0, :width], of_pooled[:, 1, :width] = gradient.means, gradient.maxima
        of_projections = np.array(gradient.projections, order="C")
        self._on_each_share(functools.partial(self._backward, of_projections, of_pooled))
        totals: Tensors = {}
        for share in self._shares:
            for name, part in share.gradients.items():
                totals[name] = totals[name] + part if name in totals else part.copy()
        return totals

    def _forward(
        self, planes: np.ndarray, komi: np.ndarray, projections: np.ndarray, share: Share
    ) -> None:
        for name in self._filters_of(share):
            self._filters[name].take(self._batch.weights[f"{name}/kernel"])
        share.inside(share.maps[PLANES], planes.shape[-1])[:] = planes[share.rows]
        share.komi[:] = komi[share.rows]
        meet(share.seat)
        for layer in self._layers[share.index]:
            layer.forward()
        features = share.maps[TRUNK]
        readings.project(features, self._projecting, share.scratch, projections[share.rows])
        readings.pool(features, share.scratch, self._pooled[share.rows])

    def _backward(self, of_projections: np.ndarray, of_pooled: np.ndarray, share: Share) -> None:
        features, out, rows = share.maps[TRUNK], share.map_gradients[TRUNK], share.rows
        sums = np.zeros_like(self._projecting)
        readings.project_backward(
            features, self._projecting, of_projections[rows], share.scratch, out, sums
        )
        readings.pool_backward(features, self._pooled[rows], of_pooled[rows], share.scratch, out)
        share.gradients[PROJECTIONS] = sums[:, : self._config.conv_width].T
        for layer in reversed(self._layers[share.index]):
            layer.backward()
        meet(share.seat)
        for name in self._filters_of(share):
            share.gradients[f"{name}/kernel"] = self._filters[name].gradient()

    def _filters_of(self, share: Share) -> list[str]:
        """Those that a share's thread transforms for all."""
        return list(self._filters)[share.index :: len(self._shares)]

    def _on_each_share(self, work: Callable[[Share], None]) -> None:
        def run(share: Share) -> None:
            try:
                with np.errstate(all="ignore"):  # Divergence is noticed, and told, elsewhere.
                    work(share)
            except BaseException:
                share.seat.leave()
                raise

        first, *others = self._shares
        first.seat.counts[:] = 0
        helping = [self._helpers.submit(run, share) for share in others]
        try:
            run(first)
        finally:
            concurrent.futures.wait(helping)
        for helper in helping:
            helper.result()


def warm_up() -> None:
    """Uses each kernel once. They are the same for every network and board."""
    config = NetworkConfig(board_size=5, trunk_layers=5, conv_width=1)  # It has a view.
    weights = architecture.random_weights(config, seed=0)
    weights[PROJECTIONS] = np.zeros((1, 1), np.float32)
    trunk = Trunk(config, boards=1, threads=1)
    planes = np.zeros((1, 5, 5, config.num_planes), np.uint8)
    found, _ = trunk.forward(planes, np.zeros((1, 1), np.float32), weights)
    trunk.backward(found)
