"""Where the threads of a batch wait for each other, inside kernels.

A step has dozens of short waits. With Python's locks each costs a sleep, and a fight for the GIL.
"""

import time
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from minigo.jit import kernel

_LINE = 16  # Each thread's count has cache lines of its own.
_GONE = 1 << 62
_LOOKS_BEFORE_A_NAP = 300_000  # about 0.3 ms. Longer waits leave the core to self-play.
_NAP_MICROSECONDS = 50


class Seat(NamedTuple):
    """One thread's place at the meetings."""

    counts: np.ndarray  # [threads * _LINE] int64, the meetings that each has come to
    at: int

    def leave(self) -> None:
        """Lets the others go on alone, after a failure."""
        self.counts[self.at] = _GONE


def new_seats(threads: int) -> list[Seat]:
    counts = np.zeros(threads * _LINE, np.int64)
    return [Seat(counts, at) for at in range(0, len(counts), _LINE)]


def _add(counts: np.ndarray, at: int) -> None:
    """Adds 1, and shows all earlier writes of this thread to whoever then reads it."""
    counts[at] += 1


def _read(counts: np.ndarray, at: int) -> int:
    return counts[at]


def _nap() -> None:
    time.sleep(_NAP_MICROSECONDS / 1e6)


@kernel
def meet(seat: Seat) -> None:
    """Waits until all other threads have come as far."""
    _add(seat.counts, seat.at)
    looks = 0
    for other in range(0, len(seat.counts), _LINE):
        while _read(seat.counts, other) < seat.counts[seat.at]:
            looks += 1
            if looks > _LOOKS_BEFORE_A_NAP:
                _nap()


# The rest teaches Numba the three functions above.

type_callable(_add)(lambda context: lambda counts, at: types.none)
type_callable(_read)(lambda context: lambda counts, at: types.int64)
type_callable(_nap)(lambda context: lambda: types.none)


def _address(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    counts = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(counts.data, [values[1]])


@lower_builtin(_add, types.Array, types.int64)
def _emit_add(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    address = _address(context, builder, signature, values)
    builder.atomic_rmw("add", address, ir.IntType(64)(1), "release")
    return context.get_dummy_value()


@lower_builtin(_read, types.Array, types.int64)
def _emit_read(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    address = _address(context, builder, signature, values)
    return builder.load_atomic(address, "acquire", align=8, typ=ir.IntType(64))


@lower_builtin(_nap)
def _emit_nap(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    integer = ir.IntType(32)
    kind = ir.FunctionType(integer, [integer])
    usleep = cgutils.get_or_insert_function(builder.module, kind, "usleep")
    builder.call(usleep, [integer(_NAP_MICROSECONDS)])
    return context.get_dummy_value()
