"""Turns the tensors of a network that Minigo trained into a model.

Minigo numbers its convolutions, batch norms and dense layers in the order of their creation, as
`conv2d`, `conv2d_1` and so on. Their counts and shapes tell the architecture.
"""

from __future__ import annotations

import itertools
import math
from typing import Mapping

import numpy as np

from dual_net.minigo_files import Source
from minigo import feature_sets
from minigo.architecture import NetworkConfig, weight_shapes
from minigo.errors import InputError
from minigo.model_file import Model

Tensors = Mapping[str, np.ndarray]


def _numbered(kind: str, index: int) -> str:
    return f"{kind}_{index}" if index else kind


def _kernels(tensors: Tensors, kind: str, rank: int) -> list[tuple[int, ...]]:
    names = (f"{_numbered(kind, index)}/kernel" for index in itertools.count())
    shapes = [tensors[name].shape for name in itertools.takewhile(tensors.__contains__, names)]
    return shapes if all(len(shape) == rank and all(shape) for shape in shapes) else []


def infer_config(tensors: Tensors, use_swish: bool) -> NetworkConfig:
    convolutions, dense = _kernels(tensors, "conv2d", 4), _kernels(tensors, "dense", 2)
    blocks, odd = divmod(len(convolutions) - 3, 2)
    if blocks < 1 or odd or len(dense) not in (3, 3 + 2 * blocks):
        raise InputError(
            f"its {len(convolutions)} convolutions and {len(dense)} dense layers are not Minigo's "
            "network"
        )
    _, _, planes, width = convolutions[0]
    sets = [name for name in feature_sets.MINIGO_SETS if feature_sets.num_planes(name) == planes]
    if not sets:
        raise InputError(f"it takes {planes} planes, but agz has 17 and mlperf07 has 13")
    gated = len(dense) > 3
    return NetworkConfig(
        "minigo",
        sets[0],
        board_size=math.isqrt(dense[-3][1] - 1),
        trunk_layers=blocks,
        conv_width=width,
        fc_width=dense[-2][1],
        policy_conv_width=convolutions[-2][3],
        value_conv_width=convolutions[-1][3],
        use_SE=gated,
        use_SE_bias=gated and dense[1][1] == 2 * width,
        SE_ratio=width // dense[0][1] if gated else NetworkConfig.SE_ratio,
        use_swish=use_swish,
    )


def layer_names(config: NetworkConfig) -> dict[str, str]:
    """Minigo's name for each of our layers."""
    gates = [f"{block}_{half}" for block in config.gates for half in ("squeeze", "excite")]
    names = {}
    for index, layer in enumerate(["stem", *config.block_layers, "policy_conv", "value_conv"]):
        names[layer] = _numbered("conv2d", index)
        names[f"{layer}_bn"] = _numbered("batch_normalization", index)
    for index, layer in enumerate([*gates, "policy_head", "summary", "value_head"]):
        names[layer] = _numbered("dense", index)
    return names


def convert(source: Source, use_swish: bool, input_layout: str) -> Model:
    """The model that computes what the source's network does, at its training step."""
    config = infer_config(source.tensors, use_swish)
    names, weights = layer_names(config), {}
    for name, shape in weight_shapes(config).items():
        layer, part = name.split("/")
        theirs = f"{names[layer]}/{part}"
        if theirs not in source.tensors or source.tensors[theirs].shape != shape:
            raise InputError(f"it has no {theirs} of shape {shape}")
        weights[name] = source.tensors[theirs].astype(np.float32)
        if not np.isfinite(weights[name]).all():
            raise InputError(f"its {theirs} is not finite")
    if input_layout == "nchw":  # Then its heads were flattened channel by channel.
        for name in ("policy_head/kernel", "summary/kernel"):
            by_channel = weights[name].reshape(-1, config.board_size**2, weights[name].shape[1])
            weights[name] = by_channel.transpose(1, 0, 2).reshape(weights[name].shape)
    return Model(config, weights, int(source.tensors.get("global_step", 0)))
