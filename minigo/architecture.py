"""What a network is: its configuration, the list of its layers, and its weights.

All architectures have a stem and then `trunk_layers` residual blocks:

    stem     x = act(bn(conv3x3(planes)))
    block    r = bn(conv3x3(act(bn(conv3x3(x))))); x = act(x + r)

`pooled` plays on any board. Its stem sees komi, blocks 5, 8 and so on see the whole board, and its
heads give policy, value, score and ownership. `symmetric` has the same layers with the ties of
`minigo.weight_ties`, and its blocks 3, 5 and so on see the whole board. `minigo` is Minigo's own,
for one board size and komi. Its blocks may have gates, and its heads give only policy and value.

`describe` lists the layers, and `minigo.layer_kinds` has the formula of each.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Mapping

import numpy as np

from minigo import feature_sets, layer_kinds, weight_ties
from minigo.errors import InputError
from minigo.game import MAX_BOARD_SIZE, MIN_BOARD_SIZE
from minigo.layer_kinds import INNER, PLANES, TRUNK, Layer, Weight

ARCHITECTURES = ("pooled", "symmetric", "minigo")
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
POINT_HEADS = layer_kinds.POINT_HEADS
SUMMARY_HEADS = layer_kinds.SUMMARY_HEADS
# Among the `block_layers` of a `pooled` network, and of a `symmetric` one.
FIRST_VIEW, LAYERS_BETWEEN_VIEWS = 8, 6
_SYMMETRIC_VIEWS = slice(4, None, 4)

# Blocks start close to the identity, which lets training begin at a high learning rate.
_RESIDUAL_GAMMA = 0.3
# A seed draws the weights of these kinds in this order, and then all others in the network's.
_DRAWN_FIRST = (
    layer_kinds.KomiShift,
    layer_kinds.Convolution,
    layer_kinds.ViewShift,
    layer_kinds.Gate,
)


@dataclasses.dataclass(frozen=True)
class NetworkConfig:
    """All that is needed to build a network.

    A model file that lacks a field gets its default. So the default of a new field must mean the
    network as it was without that field, and must never change.
    """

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
    # Empty for the residual blocks. Otherwise a user's trunk takes their place, and this is its
    # fingerprint, which the Estimator fills in.
    custom_trunk: str = dataclasses.field(default="", metadata={"is_flag": False})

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
        parts = [name for name in ("SE", "SE_bias", "swish") if getattr(self, f"use_{name}")]
        blocks = "a custom trunk" if self.custom_trunk else f"{self.trunk_layers} blocks"
        return (
            f"{' + '.join([self.architecture, *parts])}, {blocks} of {self.conv_width} channels, "
            f"{self.board_size}x{self.board_size} with {self.input_features} planes"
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
        if self.architecture == "symmetric":
            return self.block_layers[_SYMMETRIC_VIEWS]
        return [] if self.is_minigo else self.block_layers[FIRST_VIEW::LAYERS_BETWEEN_VIEWS]

    @property
    def block_layers(self) -> list[str]:
        """The names of the blocks' convolutions, in order. Each has a batch norm, `<name>_bn`."""
        return [f"block{index}_{half}" for index in range(self.trunk_layers) for half in "ab"]


def describe(config: NetworkConfig) -> list[Layer]:
    """The network's layers, in the order in which they run."""
    layers = _stem(config)
    if config.custom_trunk:
        layers.append(layer_kinds.CustomTrunk(config.conv_width))
    else:
        for index in range(config.trunk_layers):
            layers += _block(config, f"block{index}")
    return [*layers, _heads(config)]


def _stem(config: NetworkConfig) -> list[Layer]:
    convolution = layer_kinds.Convolution(
        config.conv_width,
        name="stem",
        depth=config.num_planes,
        source=PLANES,
        target=TRUNK,
        swish=config.use_swish,
        takes_shift=not config.is_minigo,
    )
    if config.is_minigo:
        return [convolution]
    return [layer_kinds.KomiShift(config.conv_width, name="komi_bias", feeds="stem"), convolution]


def _block(config: NetworkConfig, name: str) -> list[Layer]:
    width, has_gate = config.conv_width, name in config.gates
    first = layer_kinds.Convolution(
        width,
        name=f"{name}_a",
        depth=width,
        source=TRUNK,
        target=INNER,
        swish=config.use_swish,
        takes_shift=f"{name}_a" in config.viewing_layers,
    )
    second = layer_kinds.Convolution(
        width,
        name=f"{name}_b",
        depth=width,
        source=INNER,
        target=INNER if has_gate else TRUNK,
        swish=config.use_swish,
        adds_target=not has_gate,
        activates=not has_gate,
        first_gamma=1.0 if config.is_minigo else _RESIDUAL_GAMMA,
    )
    layers: list[Layer] = [first, second]
    if first.takes_shift:
        layers.insert(0, layer_kinds.ViewShift(width, name=f"{first.name}_view", feeds=first.name))
    if has_gate:
        gate = layer_kinds.Gate(
            width,
            name=name,
            hidden=width // config.SE_ratio,
            has_bias=config.use_SE_bias,
            swish=config.use_swish,
        )
        layers.append(gate)
    return layers


def _heads(config: NetworkConfig) -> Layer:
    if not config.is_minigo:
        return layer_kinds.PooledHeads(config.conv_width, hidden=config.fc_width)
    return layer_kinds.MinigoHeads(
        config.conv_width,
        points=config.board_size**2,
        policy_channels=config.policy_conv_width,
        value_channels=config.value_conv_width,
        hidden=config.fc_width,
        turn_plane=config.turn_plane,
        swish=config.use_swish,
    )


def _weights(config: NetworkConfig) -> dict[str, Weight]:
    def turn(layer: Layer) -> int:
        return [*_DRAWN_FIRST, type(layer)].index(type(layer))

    layers = sorted(describe(config), key=turn)
    return {name: weight for layer in layers for name, weight in layer.weights().items()}


def weight_shapes(config: NetworkConfig) -> dict[str, tuple[int, ...]]:
    """The shape of every weight by name, except for those of a custom trunk."""
    return {name: weight.shape for name, weight in _weights(config).items()}


def ties(config: NetworkConfig) -> dict[str, weight_ties.Tie]:
    """Those that training must keep, by weight. A custom trunk would break any of them."""
    is_tied = config.architecture == "symmetric" and not config.custom_trunk
    return weight_ties.of_layers(describe(config)) if is_tied else {}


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
    """The weights of an untrained network, except for those of a custom trunk."""
    rng = np.random.default_rng(seed)
    weights, own_ties = {}, ties(config)
    for name, (shape, start) in _weights(config).items():
        if not name.endswith("/kernel"):
            value = np.full(shape, start)
        elif config.is_minigo:  # Glorot's uniform start, as in Minigo.
            limit = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
            value = rng.uniform(-limit, limit, shape)
        else:
            value = rng.normal(scale=start / math.sqrt(math.prod(shape[:-1])), size=shape)
        if name in own_ties:
            value = weight_ties.tied_at_same_norm(value, own_ties[name])
        weights[name] = value.astype(np.float32)
    return weights
