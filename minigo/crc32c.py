"""CRC-32C for kernels, by the processor's own instruction where it has one."""

from collections.abc import Callable
from typing import Any

import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from minigo.jit import inline_kernel, processor_features

_POLYNOMIAL = 0x82F63B78  # Castagnoli's, with the bits reversed
_ALL_BITS = 0xFFFFFFFF
# For each processor feature: LLVM's name for the step over 8 bytes, and the bits of its state.
INSTRUCTIONS = {"sse4.2": ("llvm.x86.sse42.crc32.64.64", 64), "crc": ("llvm.aarch64.crc32cx", 32)}
_INSTRUCTION = next((INSTRUCTIONS[x] for x in INSTRUCTIONS if x in processor_features()), None)


def _byte_table() -> np.ndarray:
    table = np.arange(256)
    for _ in range(8):
        table = table >> 1 ^ (table & 1) * _POLYNOMIAL
    return table


_TABLE = _byte_table()


def _after_word(state: int, word: int) -> int:
    """The state after the 8 bytes of a little-endian int64."""
    for byte in range(8):
        state = _TABLE[(state ^ word >> 8 * byte) & 0xFF] ^ state >> 8
    return state


@numba.extending.intrinsic
def _by_instruction(typing_context: Any, state: Any, word: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        assert _INSTRUCTION
        name, narrow, wide = _INSTRUCTION[0], ir.IntType(_INSTRUCTION[1]), ir.IntType(64)
        kind = ir.FunctionType(narrow, [narrow, wide])
        step = cgutils.get_or_insert_function(builder.module, kind, name)
        after = builder.call(step, [builder.trunc(arguments[0], narrow), arguments[1]])
        return builder.zext(after, wide)

    return numba.int64(numba.int64, numba.int64), generate


@numba.extending.overload(_after_word)
def _compiled_after_word(state, word) -> Callable:  # type: ignore[no-untyped-def]
    """Numba wants the very parameters of what this returns, so they have no annotations."""
    if _INSTRUCTION:
        return lambda state, word: _by_instruction(state, word)
    compiled = numba.njit(_after_word)
    return lambda state, word: compiled(state, word)


@inline_kernel
def crc32c(data: np.ndarray) -> int:
    """Of contiguous uint8."""
    state, whole = _ALL_BITS, len(data) // 8 * 8
    words = data[:whole].view(np.int64)
    for index in range(len(words)):
        state = _after_word(state, words[index])
    for at in range(whole, len(data)):
        state = _TABLE[(state ^ int(data[at])) & 0xFF] ^ state >> 8
    return state ^ _ALL_BITS
