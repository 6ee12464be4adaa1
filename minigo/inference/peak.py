"""The arithmetic that a core can do, and the part of it that the kernel needs."""

from collections.abc import Sequence

import numpy as np

from minigo.architecture import NetworkConfig
from minigo.inference import staging, tiles
from minigo.inference.staging import WIDTH, Value, staged
from minigo.jit import kernel

_CHAINS = 12  # Enough to hide the latency of a multiply-add.
_ROUNDS = 1 << 20


@staged
def _multiply_and_add(memory: Value, rounds: Value) -> None:
    factor, term = staging.load(memory, 0), staging.load(memory, WIDTH)

    def step(index: Value, sums: Sequence[Value]) -> Sequence[Value]:
        # Each chain takes another's sum, so that the compiler cannot merge them.
        return [sums[-1] * factor + term, *(total * factor + factor for total in sums[:-1])]

    for chain, total in enumerate(staging.accumulate(rounds, _CHAINS, step)):
        staging.store(memory, chain * WIDTH, total)


@kernel
def _run(memory: np.ndarray, rounds: int) -> None:
    _multiply_and_add(memory, rounds)


def burst() -> int:
    """A millisecond or two of multiply-adds in registers. Returns its floating-point operations."""
    _run(np.full(_CHAINS * WIDTH, 0.5, np.float32), _ROUNDS)
    return 2 * _ROUNDS * _CHAINS * WIDTH


def operations(config: NetworkConfig) -> int:
    """Those of one evaluation's matrix products. Transforms and heads count as overhead."""
    tile, width = tiles.for_board(config.board_size), config.conv_width
    products = (-(-config.board_size // tile.side) * tile.span) ** 2
    return 2 * products * width * (config.num_planes + len(config.block_layers) * width)
