"""The network's shape and weights, which Keras and the CPU kernel both follow.

The `pooled` architecture, with C = conv_width and F = fc_width:

    stem     x = relu(bn(conv3x3(planes) + dense(komi)))
    block    x = relu(x + bn(conv3x3(relu(bn(conv3x3(x))))))          trunk_layers times
    points   conv1x1(x): a move logit and an ownership logit for each point
    summary  h = relu(dense_F(mean(x), max(x), komi)); dense(h): pass logit, value logit, score

No weight depends on the board size. Value and ownership are tanh(logit / 2), and the score is in
units of the board's width.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from minigo import feature_sets
from minigo.errors import InputError
from minigo.game import MAX_BOARD_SIZE, MIN_BOARD_SIZE

ARCHITECTURES = ("pooled",)
KOMI_SCALE = 0.1
BATCH_NORM_EPSILON = 1e-5
LIMITS = {
    "board_size": (MIN_BOARD_SIZE, MAX_BOARD_SIZE),
    "trunk_layers": (1, 64),
    "conv_width": (1, 512),
    "fc_width": (1, 1024),
}
POINT_HEADS = ("move_head", "ownership_head")
SUMMARY_HEADS = ("pass_head", "value_head", "score_head")

# Blocks start close to the identity, which lets training begin at a high learning rate.
_RESIDUAL_GAMMA = 0.3
# Heads start close to zero, so that the first games are played with an open mind.
_HEAD_GAIN = 0.1


@dataclasses.dataclass(frozen=True)
class NetworkConfig:
    """All that is needed to build a network."""

    architecture: str = "pooled"
    input_features: str = feature_sets.DEFAULT
    board_size: int = 9  # the size that it trains on
    trunk_layers: int = 4
    conv_width: int = 32
    fc_width: int = 64

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise InputError(f"unknown architecture {self.architecture!r}")
        feature_sets.num_planes(self.input_features)
        for name, (low, high) in LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} {getattr(self, name)} is not between {low} and {high}")

    @property
    def num_planes(self) -> int:
        return feature_sets.num_planes(self.input_features)

    @property
    def block_layers(self) -> list[str]:
        """The names of the blocks' convolutions, in order. Each has a batch norm, `<name>_bn`."""
        return [f"block{index}_{half}" for index in range(self.trunk_layers) for half in "ab"]


def weight_shapes(config: NetworkConfig) -> dict[str, tuple[int, ...]]:
    """Every weight by name. Kernels are [height, width, in, out] or [in, out], as in Keras."""
    width = config.conv_width
    shapes: dict[str, tuple[int, ...]] = {"komi_bias/kernel": (1, width)}
    for layer in ["stem", *config.block_layers]:
        shapes[f"{layer}/kernel"] = (3, 3, config.num_planes if layer == "stem" else width, width)
        for part in ("gamma", "beta", "moving_mean", "moving_variance"):
            shapes[f"{layer}_bn/{part}"] = (width,)
    heads: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(POINT_HEADS, (1, 1, width, 1)),
        "summary": (2 * width + 1, config.fc_width),
        **dict.fromkeys(SUMMARY_HEADS, (config.fc_width, 1)),
    }
    for layer, shape in heads.items():
        shapes[f"{layer}/kernel"] = shape
        shapes[f"{layer}/bias"] = shape[-1:]
    return shapes


def random_weights(config: NetworkConfig, seed: int | None = None) -> dict[str, np.ndarray]:
    """The weights of an untrained network."""
    rng = np.random.default_rng(seed)
    weights = {}
    for name, shape in weight_shapes(config).items():
        layer, part = name.split("/")
        if part == "kernel":
            gain = _HEAD_GAIN if layer in ("komi_bias", *POINT_HEADS, *SUMMARY_HEADS) else 1.0
            value = rng.normal(scale=gain / math.sqrt(math.prod(shape[:-1])), size=shape)
        elif part == "gamma" and layer.endswith("_b_bn"):
            value = np.full(shape, _RESIDUAL_GAMMA)
        else:
            value = np.full(shape, float(part in ("gamma", "moving_variance")))
        weights[name] = value.astype(np.float32)
    return weights
