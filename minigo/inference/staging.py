"""Vector code for kernels, written as plain Python that Numba runs once, at compile time.

A `staged` function is called with stand-ins for its arguments, which record each operation as LLVM
code. Python's own loops, lists and calls are gone by the time that code runs, so a routine can hold
dozens of vectors in registers and still be short. `loop` and `Variable` make real loops.

A vector has an element type, which is that of the array it was loaded from, and any number of
lanes. LLVM splits a long one over several registers, so one source serves every processor. Vectors
support `+ - *`, and those of floats `/`; a multiplication and an addition fuse where they can.
Integers that are not negative also have `//` and `%`.

Under NUMBA_DISABLE_JIT=1 the same functions run on NumPy arrays, where a bad index raises.
"""

import platform
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from minigo.jit import processor_features


def _registers() -> tuple[int, int]:
    """The floats in a vector register of the target processor, and the number of registers."""
    if "avx512f" in processor_features():
        return 16, 32
    if "avx" in processor_features():
        return 8, 16
    return 4, 32 if platform.machine() in ("aarch64", "arm64") else 16


WIDTH, REGISTERS = _registers()
LANES = 16  # Channels are padded to a multiple of this on every processor. It fills a cache line.

Value = Any  # An array, a number or a vector: a real one, or its stand-in.

_INT32 = ir.IntType(32)
_INDEX = np.dtype(np.int64)
_builders: list[ir.IRBuilder] = []  # The last takes the code. It is empty when running on NumPy.


def aligned_zeros(size: int, dtype: Any = np.float32) -> np.ndarray:
    """A flat array that starts on a cache line, so that no vector straddles two."""
    memory = np.zeros(size + 64, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size]


def _llvm_type(dtype: np.dtype, lanes: int | None = None) -> ir.Type:
    element = ir.FloatType() if dtype == np.float32 else ir.IntType(8 * dtype.itemsize)
    return element if lanes is None else ir.VectorType(element, lanes)


def _arithmetic(name: str, reflected: bool = False) -> Callable[["_Traced", Value], "_Traced"]:
    def emit(self: "_Traced", other: Value) -> "_Traced":
        left, right = self.value, self.matched(other)
        if reflected:
            left, right = right, left
        if self.dtype.kind == "f":
            result = getattr(_builders[-1], f"f{name}")(left, right, flags=("contract",))
        else:
            result = getattr(_builders[-1], name)(left, right)
        return _Traced(result, self.dtype)

    return emit


class _Traced:
    """The stand-in for a number or a vector. Where the two meet, the vector must come first."""

    def __init__(self, value: ir.Value, dtype: np.dtype) -> None:
        self.value = value
        self.dtype = dtype
        self.lanes: int | None = getattr(value.type, "count", None)

    def matched(self, other: Value) -> ir.Value:
        """`other` in this value's type. A number goes into every lane."""
        if not isinstance(other, _Traced):
            other = _constant(other, self.dtype)
        if other.dtype != self.dtype:
            raise TypeError(f"{other.dtype} meets {self.dtype}; use `convert`")
        if self.lanes and not other.lanes:
            other = splat(other, self.lanes)
        return other.value

    __add__ = __radd__ = _arithmetic("add")
    __mul__ = __rmul__ = _arithmetic("mul")
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("div"), _arithmetic("div", reflected=True)
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")


def _constant(number: float, dtype: np.dtype) -> _Traced:
    return _Traced(_llvm_type(dtype)(dtype.type(number).item()), dtype)


def _index(value: Value) -> ir.Value:
    return (value if isinstance(value, _Traced) else _constant(value, _INDEX)).value


class _Memory:
    """The stand-in for a contiguous array. Offsets count its elements as if it were flat."""

    def __init__(self, data: ir.Value, dtype: np.dtype, shape: list[_Traced]) -> None:
        self._data = data
        self.dtype = dtype
        self.shape = shape

    def address(self, offset: Value, kind: ir.Type) -> ir.Value:
        element = _builders[-1].gep(self._data, [_index(offset)])
        return _builders[-1].bitcast(element, kind.as_pointer())


def viewed(array: Value, dtype: Any) -> Value:
    """The same memory as a flat array of another type."""
    if not _builders:
        return array.reshape(-1).view(dtype)
    dtype = np.dtype(dtype)
    return _Memory(array.address(0, _llvm_type(dtype)), dtype, shape=[])


def load(array: Value, offset: Value, lanes: int | None = LANES) -> Value:
    """A vector of the array's type, or with `lanes=None` one number. No bounds are checked."""
    if not _builders:
        return array.reshape(-1)[offset + (np.arange(lanes) if lanes else 0)]
    kind = _llvm_type(array.dtype, lanes)
    value = _builders[-1].load(array.address(offset, kind), align=array.dtype.itemsize, typ=kind)
    return _Traced(value, array.dtype)


def store(array: Value, offset: Value, value: Value) -> None:
    """The reverse of `load`."""
    if value.dtype != array.dtype:
        raise TypeError(f"cannot store {value.dtype} in an array of {array.dtype}; use `convert`")
    if not _builders:
        array.reshape(-1)[offset + np.arange(value.size)] = value
        return
    address = array.address(offset, value.value.type)
    _builders[-1].store(value.value, address, align=array.dtype.itemsize)


def splat(number: Value, lanes: int = LANES, dtype: Any = np.float32) -> Value:
    """One number in every lane. A plain Python number gets `dtype`, and any other keeps its own."""
    if not _builders:
        return np.full(lanes, number, getattr(number, "dtype", dtype))
    if not isinstance(number, _Traced):
        number = _constant(number, np.dtype(dtype))
    blank = _llvm_type(number.dtype, lanes)(ir.Undefined)
    first = _builders[-1].insert_element(blank, number.value, _INT32(0))
    copies = _builders[-1].shuffle_vector(first, blank, ir.VectorType(_INT32, lanes)(None))
    return _Traced(copies, number.dtype)


def broadcast(array: Value, offset: Value, lanes: int = LANES) -> Value:
    """One element of an array in every lane."""
    return splat(load(array, offset, lanes=None), lanes)


def convert(value: Value, dtype: Any) -> Value:
    """As NumPy's `astype`: floats are cut towards zero, and integers wrap."""
    if not _builders:
        return np.asarray(value).astype(dtype)
    source, target = value.dtype, np.dtype(dtype)
    if source == target:
        return value
    if source.kind == "f":
        instruction = "fptosi" if target.kind == "i" else "fptoui"
    elif target.kind == "f":
        instruction = "sitofp" if source.kind == "i" else "uitofp"
    elif target.itemsize > source.itemsize:
        instruction = "sext" if source.kind == "i" else "zext"
    else:
        instruction = "trunc"
    emit = getattr(_builders[-1], instruction)
    return _Traced(emit(value.value, _llvm_type(target, value.lanes)), target)


def reinterpret(vector: Value, dtype: Any) -> Value:
    """The same bits as a vector of another type."""
    if not _builders:
        return vector.view(dtype)
    dtype = np.dtype(dtype)
    kind = _llvm_type(dtype, vector.lanes * vector.dtype.itemsize // dtype.itemsize)
    return _Traced(_builders[-1].bitcast(vector.value, kind), dtype)


def if_greater(left: Value, right: Value, then: Value, otherwise: Value) -> Value:
    """`then` in the lanes where left > right. All four take the type of `left`."""
    if not _builders:
        return np.asarray(np.where(left > right, then, otherwise), np.asarray(left).dtype)[()]
    builder = _builders[-1]
    compare = {"f": builder.fcmp_ordered, "i": builder.icmp_signed, "u": builder.icmp_unsigned}
    is_greater = compare[left.dtype.kind](">", left.value, left.matched(right))
    chosen = builder.select(is_greater, left.matched(then), left.matched(otherwise))
    return _Traced(chosen, left.dtype)


def maximum(value: Value, other: Value) -> Value:
    return if_greater(value, other, value, other)


def minimum(value: Value, other: Value) -> Value:
    return if_greater(value, other, other, value)


def run_totals(vector: Value, length: int) -> Value:
    """A shorter vector, with the sum of each `length` neighbouring lanes."""
    if not _builders:
        return vector.reshape(-1, length).sum(axis=1, dtype=vector.dtype)
    parts = []
    for first in range(length):
        lanes = [_INT32(lane) for lane in range(first, vector.lanes, length)]
        picks = ir.VectorType(_INT32, len(lanes))(lanes)
        part = _builders[-1].shuffle_vector(vector.value, vector.value, picks)
        parts.append(_Traced(part, vector.dtype))
    return sum(parts[1:], parts[0])


def is_compiling() -> bool:
    """False when staged functions run on NumPy."""
    return bool(_builders)


def instruction(name: str, dtype: Any, *vectors: Value) -> Value:
    """Calls an LLVM intrinsic. Its result has `dtype`, and as many bits as the first vector."""
    builder, result = _builders[-1], reinterpret(vectors[0], dtype)
    signature = ir.FunctionType(result.value.type, [vector.value.type for vector in vectors])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return _Traced(builder.call(function, [vector.value for vector in vectors]), result.dtype)


def total(vector: Value) -> Value:
    """The sum of a float32 vector's lanes, in any order."""
    if not _builders:
        return vector.sum()
    builder, single = _builders[-1], ir.FloatType()
    signature = ir.FunctionType(single, [single, vector.value.type])
    name = f"llvm.vector.reduce.fadd.v{vector.lanes}f32"
    reduce = cgutils.get_or_insert_function(builder.module, signature, name)
    result = builder.call(reduce, [single(0), vector.value], fastmath=("reassoc",))
    return _Traced(result, vector.dtype)


def prefetch(array: Value, offset: Value) -> None:
    """Asks for a cache line that will be read soon. It may lie beyond the array."""
    if _builders:
        builder, address = _builders[-1], array.address(offset, ir.IntType(8))
        signature = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])


def loop(stop: Value, step: int = 1) -> Iterator[Value]:
    """`range(0, stop, step)` as a real loop. Its body is recorded once, and must not `break`."""
    if not _builders:
        yield from range(0, stop, step)
        return
    with cgutils.for_range_slice(_builders[-1], _index(0), _index(stop), _index(step)) as (at, _):
        yield _Traced(at, _INDEX)


class Variable:
    """A vector that is carried from one round of a `loop` to the next, in registers."""

    def __init__(self, first: Value) -> None:
        self._dtype = first.dtype
        self._slot = cgutils.alloca_once_value(_builders[-1], first.value) if _builders else first

    @property
    def value(self) -> Value:
        if not _builders:
            return self._slot.copy()  # NumPy's += works in place, and variables may start alike.
        return _Traced(_builders[-1].load(self._slot), self._dtype)

    @value.setter
    def value(self, new: Value) -> None:
        if _builders:
            _builders[-1].store(new.value, self._slot)
        else:
            self._slot = new


def _stand_in(context: Any, kind: Any, value: ir.Value) -> Value:
    builder = _builders[-1]
    if isinstance(kind, types.BaseNamedTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return kind.instance_class._make(_stand_in(context, *member) for member in members)
    if isinstance(kind, types.Array):
        if kind.layout != "C":
            raise TypeError("a staged function takes only contiguous arrays")
        array = context.make_array(kind)(context, builder, value)
        shape = [_Traced(side, _INDEX) for side in cgutils.unpack_tuple(builder, array.shape)]
        return _Memory(array.data, np.dtype(str(kind.dtype)), shape)
    wanted = types.float32 if isinstance(kind, types.Float) else types.int64
    return _Traced(context.cast(builder, value, kind, wanted), np.dtype(str(wanted)))


def staged(function: Callable[..., None]) -> Callable[..., None]:
    """Makes a function callable from kernels, with arrays, numbers and named tuples of them.

    Floats arrive as float32, and integers as int64.
    """
    if numba.config.DISABLE_JIT:
        return function

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        arguments = zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
        _builders.append(builder)
        try:
            function(*(_stand_in(context, kind, value) for kind, value in arguments))
        finally:
            _builders.pop()
        return context.get_dummy_value()

    return intrinsic(
        lambda context, *kinds: (types.none(types.StarArgTuple.from_types(kinds)), emit)
    )
