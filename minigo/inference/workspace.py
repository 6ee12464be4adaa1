"""The memory in which the kernel evaluates one group of boards."""

from typing import Any, NamedTuple

import numpy as np

from minigo import layer_kinds
from minigo.architecture import NetworkConfig
from minigo.inference import tiles
from minigo.inference.integer import convolution, winograd16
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
    room: Any  # of the integer convolution


class Group(NamedTuple):
    """The rows of a batch that are in the workspace: their inputs, and their `RawOutputs`."""

    planes: np.ndarray  # [G, N, N, P] uint8
    komi: np.ndarray  # [G]
    policy: np.ndarray
    value: np.ndarray
    score: np.ndarray
    ownership: np.ndarray


def new_workspace(config: NetworkConfig, for_integers: bool = False) -> Workspace:
    """Room to evaluate boards of the config's size, in batches of any length.

    It serves one kind of convolution: those in integers leave rubbish on the maps' borders.
    """
    size, width = config.board_size, whole_vectors(config.conv_width)
    depth = whole_vectors(config.num_planes)
    group = 2 * -(-width // (2 * _CHANNELS_FOR_EACH_BOARD))  # Pairs fill whole register blocks.
    group, tile = (4, winograd16.TILE) if for_integers else (group, tiles.for_board(size))
    scratch = new_scratch(group, size, max(width, depth), tile)
    points = group * scratch.side**2
    flattened = size**2 * max(config.policy_conv_width, config.value_conv_width)
    longest = whole_vectors(max(2 * width, 2 * depth, flattened, config.fc_width) + 2)
    return Workspace(
        scratch,
        maps=tuple(aligned_zeros(points * channels) for channels in (depth, width, width)),
        shifts=aligned_zeros(group * width).reshape(group, width),
        flat=aligned_zeros(longest),
        hidden=aligned_zeros(longest),
        room=convolution.new_room(group, size, scratch.side, max(width, depth), config.use_swish),
    )
