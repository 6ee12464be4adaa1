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
    # Each chain starts from its own part of the memory, so that the compiler cannot merge them.
    chains = [
        staging.Variable(staging.load(memory, index * WIDTH, WIDTH)) for index in range(_CHAINS)
    ]
    factor = staging.load(memory, _CHAINS * WIDTH, WIDTH)
    for _ in staging.loop(rounds):
        for chain in chains:
            chain.value = chain.value * factor + factor
    for index, chain in enumerate(chains):
        staging.store(memory, index * WIDTH, chain.value)


@kernel
def _run(memory: np.ndarray, rounds: int) -> None:
    _multiply_and_add(memory, rounds)


def burst() -> int:
    """A millisecond or two of multiply-adds in registers. Returns its floating-point operations."""
    _run(np.full((_CHAINS + 1) * WIDTH, 0.5, np.float32), _ROUNDS)
    return 2 * _ROUNDS * _CHAINS * WIDTH


def operations(config: NetworkConfig) -> int:
    """Those of one evaluation's matrix products. Transforms and heads count as overhead."""
    tile = tiles.for_board(config.board_size)
    products = (-(-config.board_size // tile.side) * tile.span) ** 2
    convolutions = (layer for layer in describe(config) if isinstance(layer, Convolution))
    return 2 * products * sum(layer.depth * layer.width for layer in convolutions)
