"""The network's shape and weights, which Keras and the CPU kernel both follow.

Both architectures have one trunk, with C = conv_width and act = ReLU:

    stem     x = act(bn(conv3x3(planes)))
    block    r = bn(conv3x3(act(bn(conv3x3(x))))); x = act(x + r)      trunk_layers times

`pooled` has no weight that depends on the board size. It adds dense(komi) before the stem's batch
norm, and dense(view(x)) before the first batch norm of blocks 5, 8 and so on. With F = fc_width:

    view     mean(x), max(x), komi
    points   conv1x1(x): a move logit and an ownership logit for each point
    lead     the sum of the ownership, plus komi, in board widths
    summary  h = relu(dense_F(view(x), lead)); dense(h, lead): pass logit, value logit, score

`minigo` is Minigo's own, for one board size and one komi. It knows neither score nor ownership, and
gives 0 for both. The batch norms of its heads have no gamma or beta, and with use_swish every act
is x * sigmoid(x):

    gate     g, b = dense(act(dense(mean(r)))); r = sigmoid(g) * r + b    if use_SE; b: use_SE_bias
    policy   dense(flatten(act(bn(conv1x1(x)))))
    value    dense(act(dense_F(flatten(act(bn(conv1x1(x))))))), whose tanh is Black's value

To a caller, value and ownership are tanh(logit / 2) from the mover's side, and the score is in
units of the board's width.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Mapping

import numpy as np

from minigo import feature_sets
from minigo.errors import InputError
from minigo.game import MAX_BOARD_SIZE, MIN_BOARD_SIZE

ARCHITECTURES = ("pooled", "minigo")
# The fields of NetworkConfig that only Minigo's architecture has.
MINIGO_FIELDS = (
    "policy_conv_width",
    "value_conv_width",
    "use_SE",
    "use_SE_bias",
    "SE_ratio",
    "use_swish",
)
KOMI_SCALE = 0.1
BATCH_NORM_EPSILON = 1e-5
LIMITS = {
    "board_size": (MIN_BOARD_SIZE, MAX_BOARD_SIZE),
    "trunk_layers": (1, 64),
    "conv_width": (1, 512),
    "fc_width": (1, 1024),
    "policy_conv_width": (1, 64),
    "value_conv_width": (1, 64),
    "SE_ratio": (1, 512),
}
POINT_HEADS = ("move_head", "ownership_head")
SUMMARY_HEADS = ("pass_head", "value_head", "score_head")
# Among `block_layers`. A view slows early learning, so the smallest networks have none.
FIRST_VIEW, LAYERS_BETWEEN_VIEWS = 8, 6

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
    policy_conv_width: int = 2
    value_conv_width: int = 1
    use_SE: bool = False
    use_SE_bias: bool = False  # implies the gate of use_SE
    SE_ratio: int = 2
    use_swish: bool = False

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise InputError(f"unknown architecture {self.architecture!r}")
        feature_sets.num_planes(self.input_features)
        for name, (low, high) in LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} {getattr(self, name)} is not between {low} and {high}")
        for name in MINIGO_FIELDS:
            if not self.is_minigo and getattr(self, name) != getattr(NetworkConfig, name):
                raise InputError(f"--{name} needs --architecture=minigo")
        if self.gates and self.SE_ratio > self.conv_width:
            raise InputError(f"--SE_ratio={self.SE_ratio} is more than the --conv_width")

    def __str__(self) -> str:
        switches = (name for name in ("SE", "SE_bias", "swish") if getattr(self, f"use_{name}"))
        return (
            f"{' + '.join([self.architecture, *switches])}, {self.trunk_layers} blocks of "
            f"{self.conv_width} channels, {self.board_size}x{self.board_size} with "
            f"{self.input_features} planes"
        )

    @property
    def is_minigo(self) -> bool:
        return self.architecture == "minigo"

    @property
    def fixed_size(self) -> int | None:
        """The only board that the weights fit, if there is just one."""
        return self.board_size if self.is_minigo else None

    def on_board(self, board_size: int) -> NetworkConfig:
        """The same network on another board, or an InputError."""
        if self.fixed_size not in (None, board_size):
            own = self.board_size
            raise InputError(
                f"a model of Minigo's architecture plays only its own board, {own}x{own}, and not "
                f"{board_size}x{board_size}"
            )
        return dataclasses.replace(self, board_size=board_size)

    @property
    def num_planes(self) -> int:
        return feature_sets.num_planes(self.input_features)

    @property
    def turn_plane(self) -> int:
        return feature_sets.turn_plane(self.input_features)

    @property
    def gates(self) -> list[str]:
        """The blocks that have a gate. Its layers are `<name>_squeeze` and `<name>_excite`."""
        gated = self.use_SE or self.use_SE_bias
        return [f"block{index}" for index in range(self.trunk_layers if gated else 0)]

    @property
    def viewing_layers(self) -> list[str]:
        """The convolutions whose bias comes from the whole board, through `<name>_view`."""
        return [] if self.is_minigo else self.block_layers[FIRST_VIEW::LAYERS_BETWEEN_VIEWS]

    @property
    def block_layers(self) -> list[str]:
        """The names of the blocks' convolutions, in order. Each has a batch norm, `<name>_bn`."""
        return [f"block{index}_{half}" for index in range(self.trunk_layers) for half in "ab"]


def weight_shapes(config: NetworkConfig) -> dict[str, tuple[int, ...]]:
    """Every weight by name. Kernels are [height, width, in, out] or [in, out], as in Keras."""
    width, area = config.conv_width, config.board_size**2
    shapes: dict[str, tuple[int, ...]] = {}

    def normalised(layer: str, kernel: tuple[int, ...], *learnt: str) -> None:
        shapes[f"{layer}/kernel"] = kernel
        for part in (*learnt, "moving_mean", "moving_variance"):
            shapes[f"{layer}_bn/{part}"] = kernel[-1:]

    def biased(layer: str, *kernel: int) -> None:
        shapes.update({f"{layer}/kernel": kernel, f"{layer}/bias": kernel[-1:]})

    if not config.is_minigo:
        shapes["komi_bias/kernel"] = (1, width)
    for layer in ["stem", *config.block_layers]:
        depth = config.num_planes if layer == "stem" else width
        normalised(layer, (3, 3, depth, width), "gamma", "beta")
    for layer in config.viewing_layers:
        shapes[f"{layer}_view/kernel"] = (2 * width + 1, width)
    for block in config.gates:
        biased(f"{block}_squeeze", width, width // config.SE_ratio)
        biased(f"{block}_excite", width // config.SE_ratio, width * (1 + config.use_SE_bias))
    if config.is_minigo:
        normalised("policy_conv", (1, 1, width, config.policy_conv_width))
        normalised("value_conv", (1, 1, width, config.value_conv_width))
        biased("policy_head", area * config.policy_conv_width, area + 1)
        biased("summary", area * config.value_conv_width, config.fc_width)
        biased("value_head", config.fc_width, 1)
    else:
        for layer in POINT_HEADS:
            biased(layer, 1, 1, width, 1)
        biased("summary", 2 * width + 2, config.fc_width)
        for layer in SUMMARY_HEADS:
            biased(layer, config.fc_width + 1, 1)
    return shapes


def folded_weights(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The same function without batch norms: each is now in its layer's kernel and a new bias."""
    folded = {name: weight for name, weight in weights.items() if "_bn/" not in name}
    for layer in {name.partition("_bn/")[0] for name in weights if "_bn/" in name}:
        norm = f"{layer}_bn"
        deviation = np.sqrt(weights[f"{norm}/moving_variance"].astype(float) + BATCH_NORM_EPSILON)
        scale, mean = weights.get(f"{norm}/gamma", 1.0) / deviation, weights[f"{norm}/moving_mean"]
        folded[f"{layer}/bias"] = weights.get(f"{norm}/beta", 0.0) - scale * mean
        folded[f"{layer}/kernel"] = weights[f"{layer}/kernel"] * scale
        shift = "komi_bias/kernel" if layer == "stem" else f"{layer}_view/kernel"
        if shift in weights:
            folded[shift] = weights[shift] * scale
    return {name: weight.astype(np.float32) for name, weight in folded.items()}


def random_weights(config: NetworkConfig, seed: int | None = None) -> dict[str, np.ndarray]:
    """The weights of an untrained network."""
    rng = np.random.default_rng(seed)
    weights = {}
    for name, shape in weight_shapes(config).items():
        layer, part = name.split("/")
        if part == "kernel" and config.is_minigo:  # Glorot's uniform start, as in Minigo.
            limit = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
            value = rng.uniform(-limit, limit, shape)
        elif part == "kernel":
            gain = _HEAD_GAIN if layer.endswith(("_bias", "_view", "_head")) else 1.0
            value = rng.normal(scale=gain / math.sqrt(math.prod(shape[:-1])), size=shape)
        elif part == "gamma" and layer.endswith("_b_bn") and not config.is_minigo:
            value = np.full(shape, _RESIDUAL_GAMMA)
        else:
            value = np.full(shape, float(part in ("gamma", "moving_variance")))
        weights[name] = value.astype(np.float32)
    return weights
