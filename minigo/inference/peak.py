"""The arithmetic that a core can do, and the part of it that the kernel needs."""

import numpy as np

from minigo.architecture import NetworkConfig, describe
from minigo.inference import staging, tiles
from minigo.inference.staging import WIDTH, Value, staged
from minigo.jit import kernel
from minigo.layer_kinds import Convolution

_CHAINS = 12  # Enough to hide the latency of a multiply-add.
_ROUNDS = 1 << 20


@staged
def _multiply_and_add(memory: Value, rounds: Value) -> None:
    factor, term = staging.load(memory, 0, WIDTH), staging.load(memory, WIDTH, WIDTH)
    chains = [staging.Variable(staging.splat(0.0, WIDTH)) for _ in range(_CHAINS)]
    for _ in staging.loop(rounds):
        # Each chain takes another's sum, so that the compiler cannot merge them.
        sums = [chain.value for chain in chains]
        for index, chain in enumerate(chains):
            chain.value = sums[index - 1] * factor + (factor if index else term)
    for index, chain in enumerate(chains):
        staging.store(memory, index * WIDTH, chain.value)


@kernel
def _run(memory: np.ndarray, rounds: int) -> None:
    _multiply_and_add(memory, rounds)


def burst() -> int:
    """A millisecond or two of multiply-adds in registers. Returns its floating-point operations."""
    _run(np.full(_CHAINS * WIDTH, 0.5, np.float32), _ROUNDS)
    return 2 * _ROUNDS * _CHAINS * WIDTH


def operations(config: NetworkConfig) -> int:
    """Those of one evaluation's matrix products. Transforms and heads count as overhead."""
    tile = tiles.for_board(config.board_size)
    products = (-(-config.board_size // tile.side) * tile.span) ** 2
    convolutions = (layer for layer in describe(config) if isinstance(layer, Convolution))
    return 2 * products * sum(layer.depth * layer.width for layer in convolutions)
