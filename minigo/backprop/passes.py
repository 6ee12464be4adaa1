"""Training's executor: the forward and the backward pass of each kind of layer in a trunk.

`minigo.layer_kinds` has their formulas. Each object serves one share of the batch, and keeps what
its backward pass will need. The maps' gradients change in place, so a skip costs nothing.
"""

import math
from typing import Protocol

import numpy as np

from minigo import layer_kinds
from minigo.architecture import KOMI_SCALE
from minigo.backprop import batch_norm, convolutions, readings
from minigo.backprop.filters import Filters
from minigo.backprop.share import Share
from minigo.layer_kinds import INNER, TRUNK


class Passes(Protocol):
    """One layer at work on one share."""

    def forward(self) -> None: ...

    def backward(self) -> None: ...


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of two small matrices. BLAS would start threads of its own."""
    return np.einsum("ij,jk->ik", left, right)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 * np.tanh(0.5 * x) + 0.5


def _act(x: np.ndarray, swish: bool) -> np.ndarray:
    return x * _sigmoid(x) if swish else np.maximum(x, 0)


def _slope(x: np.ndarray, swish: bool) -> np.ndarray:
    """The derivative of `_act`."""
    if not swish:
        return x > 0
    sigmoid = _sigmoid(x)
    return sigmoid * (1 + x * (1 - sigmoid))


class _Shift:
    """A `KomiShift` or a `ViewShift`."""

    def __init__(self, layer: layer_kinds.KomiShift | layer_kinds.ViewShift, share: Share) -> None:
        self._share, self._kernel, self._width = share, f"{layer.name}/kernel", layer.width
        self._has_view = isinstance(layer, layer_kinds.ViewShift)
        self._pooled, self._incoming = np.zeros((2, share.boards, 2, share.width), np.float32)

    def forward(self) -> None:
        share = self._share
        self._inputs = share.komi * np.float32(KOMI_SCALE)
        if self._has_view:
            self._viewed = share.maps[TRUNK]
            readings.pool(self._viewed, share.scratch, self._pooled)
            view = self._pooled[:, :, : self._width].reshape(share.boards, -1)
            self._inputs = np.hstack([view, self._inputs])
        share.shift[:, : self._width] = _product(self._inputs, share.batch.weights[self._kernel])

    def backward(self) -> None:
        share = self._share
        gradient = share.shift_gradient[:, : self._width]
        share.gradients[self._kernel] = _product(self._inputs.T, gradient)
        if self._has_view:
            of_view = _product(gradient, share.batch.weights[self._kernel][:-1].T)
            self._incoming[:, :, : self._width] = of_view.reshape(share.boards, 2, -1)
            out = share.map_gradients[TRUNK]
            readings.pool_backward(self._viewed, self._pooled, self._incoming, share.scratch, out)


class _Convolution:
    def __init__(self, layer: layer_kinds.Convolution, share: Share, filters: Filters) -> None:
        self._layer, self._share, self._filters = layer, share, filters
        self._has_swish = layer.activates and layer.swish
        self._no_shift = np.zeros_like(share.shift)
        shape = (share.batch.boards, 2, share.width)
        self._norm = batch_norm.Norm(
            z=share.new_map(layer.width),
            y=share.new_map(layer.width),
            floor=0.0 if layer.activates and not layer.swish else -math.inf,
            terms=np.zeros((batch_norm.TERMS, share.width), np.float32),
            moments=share.batch.array(f"{layer.name}/moments", shape),
            sums=share.batch.array(f"{layer.name}/sums", shape),
            first=share.rows.start,
            seat=share.seat,
        )
        if share.index == 0:  # These are the same for all shares.
            terms, name = self._norm.terms[:, : layer.width], f"{layer.name}_bn"
            share.statistics[f"{name}/moving_mean"] = terms[batch_norm.MEAN]
            share.statistics[f"{name}/moving_variance"] = terms[batch_norm.UNBIASED_VARIANCE]
            share.gradients[f"{name}/gamma"] = terms[batch_norm.GAMMA_GRADIENT]
            share.gradients[f"{name}/beta"] = terms[batch_norm.BETA_GRADIENT]

    def forward(self) -> None:
        layer, share, norm = self._layer, self._share, self._norm
        self._source = share.maps[layer.source]
        convolutions.forward(
            source=self._source,
            filters=self._filters.plain,
            shifts=share.shift if layer.takes_shift else self._no_shift,
            norm=norm,
            gamma=share.batch.weights[f"{layer.name}_bn/gamma"],
            beta=share.batch.weights[f"{layer.name}_bn/beta"],
            skip=share.maps[layer.target] if layer.adds_target else share.no_map,
            bench=share.bench,
        )
        share.maps[layer.target] = _act(norm.y, swish=True) if self._has_swish else norm.y

    def backward(self) -> None:
        layer, share, norm = self._layer, self._share, self._norm
        if self._has_swish:
            share.map_gradients[layer.target] *= _slope(norm.y, swish=True)
        convolutions.backward(
            dy=share.map_gradients[layer.target],
            norm=norm,
            source=self._source,
            flipped=self._filters.flipped,
            filter_sums=self._filters.sums[share.index],
            source_gradient=share.map_gradients.get(layer.source, share.no_map),
            adds=layer.source == TRUNK,  # to what came through the skip connection
            bench=share.bench,
        )
        if layer.takes_shift:  # The sum of dz over each board.
            share.shift_gradient = (
                norm.terms[batch_norm.SCALE] * norm.sums[share.rows, 0]
                + norm.terms[batch_norm.SLOPE] * norm.moments[share.rows, 0]
                + norm.terms[batch_norm.OFFSET] * share.size**2
            )


class _Dense:
    def __init__(self, name: str, share: Share) -> None:
        self._share, self._kernel, self._bias = share, f"{name}/kernel", f"{name}/bias"

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs, weights = inputs, self._share.batch.weights
        return _product(inputs, weights[self._kernel]) + weights[self._bias]

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        self._share.gradients[self._kernel] = _product(self._inputs.T, gradient)
        self._share.gradients[self._bias] = gradient.sum(axis=0)
        return _product(gradient, self._share.batch.weights[self._kernel].T)


class _Gate:
    def __init__(self, layer: layer_kinds.Gate, share: Share) -> None:
        self._layer, self._share = layer, share
        self._squeeze = _Dense(f"{layer.name}_squeeze", share)
        self._excite = _Dense(f"{layer.name}_excite", share)
        self._y = share.new_map(layer.width)

    def forward(self) -> None:
        layer, share, width = self._layer, self._share, self._layer.width
        self._residual = share.inside(share.maps[INNER], width)
        self._hidden = self._squeeze.forward(self._residual.mean(axis=(1, 2)))
        excited = self._excite.forward(_act(self._hidden, layer.swish))[:, None, None]
        self._gates = _sigmoid(excited[..., :width])
        self._sum = share.inside(share.maps[TRUNK], width) + self._gates * self._residual
        if layer.has_bias:
            self._sum += excited[..., width:]
        share.inside(self._y, width)[:] = _act(self._sum, layer.swish)
        share.maps[TRUNK] = self._y

    def backward(self) -> None:
        layer, share = self._layer, self._share
        of_sum = share.inside(share.map_gradients[TRUNK], layer.width)
        of_sum *= _slope(self._sum, layer.swish)
        gates = self._gates[:, 0, 0]
        of_excited = np.einsum("byxc,byxc->bc", of_sum, self._residual) * gates * (1 - gates)
        if layer.has_bias:
            of_excited = np.hstack([of_excited, of_sum.sum(axis=(1, 2))])
        of_hidden = self._excite.backward(of_excited) * _slope(self._hidden, layer.swish)
        of_points = self._squeeze.backward(of_hidden)[:, None, None] / share.size**2
        share.inside(share.map_gradients[INNER], layer.width)[:] = self._gates * of_sum + of_points


def for_layer(layer: layer_kinds.Layer, share: Share, filters: dict[str, Filters]) -> Passes:
    match layer:
        case layer_kinds.Convolution():
            return _Convolution(layer, share, filters[layer.name])
        case layer_kinds.KomiShift() | layer_kinds.ViewShift():
            return _Shift(layer, share)
        case layer_kinds.Gate():
            return _Gate(layer, share)
    raise NotImplementedError(f"the training kernels have no {type(layer).__name__}")
