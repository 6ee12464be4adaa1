"""The memory in which the kernel evaluates one group of boards."""

from typing import NamedTuple

import numpy as np

from minigo import layer_kinds
from minigo.architecture import NetworkConfig
from minigo.inference.packing import whole_vectors
from minigo.inference.staging import aligned_zeros
from minigo.inference.winograd import Scratch, new_scratch

MAP_NAMES = (layer_kinds.PLANES, layer_kinds.TRUNK, layer_kinds.INNER)
PLANES, TRUNK, INNER = range(len(MAP_NAMES))

# All layers run over a group of boards before the next group starts, which keeps activations in
# the cache. Wider layers have more weights to fetch, and need more boards to share that cost.
_CHANNELS_FOR_EACH_BOARD = 48


class Workspace(NamedTuple):
    """The activations of up to G boards. C is the width in whole vectors."""

    scratch: Scratch
    maps: tuple[np.ndarray, ...]  # by MAP_NAMES, laid out as `winograd` describes
    shifts: np.ndarray  # [G, C], each board's own biases for a convolution that takes a shift
    # For one board's dense layers, each with room for the longest:
    flat: np.ndarray
    hidden: np.ndarray


class Group(NamedTuple):
    """The rows of a batch that are in the workspace: their inputs, and their `RawOutputs`."""

    planes: np.ndarray  # [G, N, N, P] uint8
    komi: np.ndarray  # [G]
    policy: np.ndarray
    value: np.ndarray
    score: np.ndarray
    ownership: np.ndarray


def new_workspace(config: NetworkConfig) -> Workspace:
    """Room to evaluate boards of the config's size, in batches of any length."""
    size, width = config.board_size, whole_vectors(config.conv_width)
    depth = whole_vectors(config.num_planes)
    group = 2 * -(-width // (2 * _CHANNELS_FOR_EACH_BOARD))  # Pairs fill whole register blocks.
    scratch = new_scratch(group, size, max(width, depth))
    points = group * scratch.side**2
    flattened = size**2 * max(config.policy_conv_width, config.value_conv_width)
    longest = whole_vectors(max(2 * width, flattened, config.fc_width) + 2)
    return Workspace(
        scratch,
        maps=tuple(aligned_zeros(points * channels) for channels in (depth, width, width)),
        shifts=aligned_zeros(group * width).reshape(group, width),
        flat=aligned_zeros(longest),
        hidden=aligned_zeros(longest),
    )
