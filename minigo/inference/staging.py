"""Plain Python that Numba runs once, at compile time, to get straight-line vector code.

The innermost routines of a convolution hold dozens of vectors in registers. In a `staged` function
they can be lists and comprehensions: it is called with stand-ins that record each operation as LLVM
code. Under NUMBA_DISABLE_JIT=1 the same function runs on NumPy arrays.

Arguments are flat float32 arrays, integers and floats. Vectors are one register wide.
"""

import platform
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _registers() -> tuple[int, int]:
    """The floats in a vector register of the target processor, and their number."""
    features = numba.config.CPU_FEATURES
    if features is None:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    if "+avx512f" in features.split(","):
        return 16, 32
    if "+avx" in features.split(","):
        return 8, 16
    return 4, 32 if platform.machine() in ("aarch64", "arm64") else 16


WIDTH, REGISTERS = _registers()

Value = Any  # An array, integer, float or vector: a real one, or a `_Traced`.
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)


class _Traced:
    """A value of the compiled code. An array is the address of its data."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def _emit(self, operation: str, other: Value) -> "_Traced":
        kind = self.value.type
        if isinstance(other, _Traced):
            operand = other.value
        else:
            operand = kind([float(other)] * WIDTH if kind == _VECTOR else other)
        if kind == _VECTOR:  # A multiplication and an addition may fuse.
            result = getattr(self.builder, f"f{operation}")(
                self.value, operand, flags=("contract",)
            )
        else:
            result = getattr(self.builder, operation)(self.value, operand)
        return _Traced(self.builder, result)

    def __add__(self, other: Value) -> "_Traced":
        return self._emit("add", other)

    def __sub__(self, other: Value) -> "_Traced":
        return self._emit("sub", other)

    def __mul__(self, other: Value) -> "_Traced":
        return self._emit("mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def address(self, offset: Value, kind: ir.Type) -> ir.Value:
        index = offset.value if isinstance(offset, _Traced) else _INDEX(offset)
        return self.builder.bitcast(self.builder.gep(self.value, [index]), kind.as_pointer())


def load(array: Value, offset: Value) -> Value:
    if not isinstance(array, _Traced):
        return array[offset + np.arange(WIDTH)]
    value = array.builder.load(array.address(offset, _VECTOR), align=4, typ=_VECTOR)
    return _Traced(array.builder, value)


def store(array: Value, offset: Value, vector: Value) -> None:
    if isinstance(array, _Traced):
        array.builder.store(vector.value, array.address(offset, _VECTOR), align=4)
    else:
        array[offset + np.arange(WIDTH)] = vector


def broadcast(array: Value, offset: Value) -> Value:
    """One float of an array in every lane."""
    if not isinstance(array, _Traced):
        return np.full(WIDTH, array[offset])
    builder, single = array.builder, ir.FloatType()
    return _splat(builder, builder.load(array.address(offset, single), typ=single))


def _splat(builder: ir.IRBuilder, value: ir.Value) -> _Traced:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return _Traced(
        builder, builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))
    )


def maximum(left: Value, right: Value) -> Value:
    if not isinstance(left, _Traced):
        return np.maximum(left, np.float32(right))
    builder = left.builder
    is_larger = builder.fcmp_ordered(">", left.value, right.value)
    return _Traced(builder, builder.select(is_larger, left.value, right.value))


def prefetch(array: Value, offset: Value) -> None:
    """Asks for a cache line that will be read soon. It may lie beyond the array."""
    if isinstance(array, _Traced):
        address = array.address(offset, ir.IntType(8))
        signature = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(
            array.builder.module, signature, "llvm.prefetch.p0"
        )
        array.builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])


def accumulate(
    count: Value, length: int, step: Callable[[Value, Sequence[Value]], Sequence[Value]]
) -> Sequence[Value]:
    """A real loop: `sums = step(index, sums)`, `count` times, from `length` vectors of zeros."""
    if not isinstance(count, _Traced):
        sums: Sequence[Value] = [np.zeros(WIDTH, np.float32)] * length
        for index in range(count):
            sums = step(index, sums)
        return sums
    builder = count.builder
    slots = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in range(length)]

    def read() -> list[_Traced]:
        return [_Traced(builder, builder.load(slot)) for slot in slots]

    with cgutils.for_range(builder, count.value) as loop:
        for slot, total in zip(slots, step(_Traced(builder, loop.index), read()), strict=True):
            builder.store(total.value, slot)
    return read()


def staged(function: Callable[..., None]) -> Callable[..., None]:
    """Makes a function callable from kernels. A float argument arrives in every lane."""
    if numba.config.DISABLE_JIT:
        return function

    def stand_in(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> _Traced:
        if isinstance(kind, types.Array):
            return _Traced(builder, context.make_array(kind)(context, builder, value).data)
        if isinstance(kind, types.Float):
            return _splat(builder, context.cast(builder, value, kind, types.float32))
        return _Traced(builder, context.cast(builder, value, kind, types.intp))

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        arguments = zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
        function(*(stand_in(context, builder, kind, value) for kind, value in arguments))
        return context.get_dummy_value()

    return intrinsic(
        lambda context, *kinds: (types.none(types.StarArgTuple.from_types(kinds)), emit)
    )
