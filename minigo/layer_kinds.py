"""The kinds of layer that a network is described in, each with its formula and its weights.

`minigo.architecture.describe` lists a network's layers. Two executors walk that list and implement
each kind once: Keras in `dual_net.keras_layers`, which also serves the exports, and the CPU kernel
in `minigo.inference.forward`.

Layers read and write three feature maps, each [B, N, N, channels]: PLANES, TRUNK and INNER. In the
formulas, act is ReLU, or x * sigmoid(x) under `swish`, and view(x) is each channel's mean over the
board, each channel's maximum, and komi.
"""

from __future__ import annotations

import dataclasses
from typing import Dict, NamedTuple

PLANES = "planes"  # the input
TRUNK = "trunk"  # what each block adds to, and the heads read
INNER = "inner"  # within a block

POINT_HEADS = ("move_head", "ownership_head")
SUMMARY_HEADS = ("pass_head", "value_head", "score_head")
CUSTOM_PREFIX = "custom."  # of the names of a custom trunk's weights

# Heads start close to zero, so that the first games are played with an open mind.
_HEAD_GAIN = 0.1


class Weight(NamedTuple):
    """One tensor. Kernels are [height, width, in, out] or [in, out], as in Keras."""

    shape: tuple[int, ...]
    start: float  # the gain of a kernel's random values; for any other tensor, its first value


Weights = Dict[str, Weight]


def _normalised(layer: str, kernel: tuple[int, ...], gamma: float | None) -> Weights:
    """A convolution and its batch norm, which without a first `gamma` has nothing to learn."""
    channels = kernel[-1:]
    weights = {f"{layer}/kernel": Weight(kernel, 1.0)}
    if gamma is not None:
        weights[f"{layer}_bn/gamma"] = Weight(channels, gamma)
        weights[f"{layer}_bn/beta"] = Weight(channels, 0.0)
    weights[f"{layer}_bn/moving_mean"] = Weight(channels, 0.0)
    weights[f"{layer}_bn/moving_variance"] = Weight(channels, 1.0)
    return weights


def _biased(layer: str, kernel: tuple[int, ...], gain: float = 1.0) -> Weights:
    return {f"{layer}/kernel": Weight(kernel, gain), f"{layer}/bias": Weight(kernel[-1:], 0.0)}


@dataclasses.dataclass(frozen=True)
class Layer:
    """One entry in the description of a network."""

    width: int  # the channels of TRUNK and INNER

    def weights(self) -> Weights:
        """Its tensors, under the names that model files use."""
        return {}


@dataclasses.dataclass(frozen=True)
class KomiShift(Layer):
    """shift = dense(komi), a bias for each board and channel of the convolution that it feeds."""

    name: str
    feeds: str

    def weights(self) -> Weights:
        return {f"{self.name}/kernel": Weight((1, self.width), _HEAD_GAIN)}


@dataclasses.dataclass(frozen=True)
class Convolution(Layer):
    """target = act(bn(conv3x3(source) + shift) + target), where three of the parts are optional."""

    name: str
    depth: int  # the channels of `source`
    source: str
    target: str
    swish: bool
    takes_shift: bool = False  # from the layer before it
    adds_target: bool = False  # the skip connection
    activates: bool = True
    first_gamma: float = 1.0

    def weights(self) -> Weights:
        return _normalised(self.name, (3, 3, self.depth, self.width), self.first_gamma)


@dataclasses.dataclass(frozen=True)
class ViewShift(Layer):
    """shift = dense(view(TRUNK)), which shows the whole board to the convolution that it feeds."""

    name: str
    feeds: str

    def weights(self) -> Weights:
        return {f"{self.name}/kernel": Weight((2 * self.width + 1, self.width), _HEAD_GAIN)}


@dataclasses.dataclass(frozen=True)
class Gate(Layer):
    """Squeeze and excitation, which ends a block.

    g, b  = dense(act(dense(mean(INNER)))), where b is 0 unless it `has_bias`
    TRUNK = act(TRUNK + sigmoid(g) * INNER + b)
    """

    name: str
    hidden: int  # units between the two dense layers
    has_bias: bool
    swish: bool

    @property
    def outputs(self) -> int:
        return self.width * (2 if self.has_bias else 1)

    def weights(self) -> Weights:
        return {
            **_biased(f"{self.name}_squeeze", (self.width, self.hidden)),
            **_biased(f"{self.name}_excite", (self.hidden, self.outputs)),
        }


@dataclasses.dataclass(frozen=True)
class CustomTrunk(Layer):
    """TRUNK = trunk(TRUNK, config), by a user's Keras layers. Only Keras can run it.

    Its weights are whatever those layers have, under names that begin with CUSTOM_PREFIX.
    """


@dataclasses.dataclass(frozen=True)
class PooledHeads(Layer):
    """Heads with no weight that depends on the board size.

    move, ownership    = conv1x1(TRUNK), two logits for each point
    lead               = the sum of the ownership, plus komi, in board widths
    pass, value, score = dense(relu(dense(view(TRUNK), lead)), lead)
    """

    hidden: int  # units of the first dense layer

    def weights(self) -> Weights:
        weights: Weights = {}
        for head in POINT_HEADS:
            weights.update(_biased(head, (1, 1, self.width, 1), _HEAD_GAIN))
        weights.update(_biased("summary", (2 * self.width + 2, self.hidden)))
        for head in SUMMARY_HEADS:
            weights.update(_biased(head, (self.hidden + 1, 1), _HEAD_GAIN))
        return weights


@dataclasses.dataclass(frozen=True)
class MinigoHeads(Layer):
    """Minigo's heads, for one board size. They give 0 for both score and ownership.

    policy = dense(flatten(act(bn(conv1x1(TRUNK)))))
    value  = dense(act(dense(flatten(act(bn(conv1x1(TRUNK))))))), whose tanh is Black's value
    """

    points: int
    policy_channels: int
    value_channels: int
    hidden: int  # units of the value's first dense layer
    turn_plane: int  # of PLANES, which tells whose value the caller wants
    swish: bool

    def weights(self) -> Weights:
        return {
            **_normalised("policy_conv", (1, 1, self.width, self.policy_channels), gamma=None),
            **_normalised("value_conv", (1, 1, self.width, self.value_channels), gamma=None),
            **_biased("policy_head", (self.points * self.policy_channels, self.points + 1)),
            **_biased("summary", (self.points * self.value_channels, self.hidden)),
            **_biased("value_head", (self.hidden, 1)),
        }
