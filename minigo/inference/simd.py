"""A vector of 16 floats for Numba kernels.

It is LLVM's `<16 x float>`, which the compiler lowers to one AVX-512 register, two AVX2 registers
or four NEON registers, so one source serves every processor. Vectors support `+ - * /`; a
multiplication and an addition fuse where the processor can. The Python bodies below state each
operation's meaning, and are what runs under NUMBA_DISABLE_JIT=1.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
Vector = np.ndarray


def load(array: np.ndarray, offset: int) -> Vector:
    """The floats at `offset` in a flat float32 array. Compiled code checks no bounds."""
    return array[offset + np.arange(LANES)]


def store(array: np.ndarray, offset: int, vector: Vector) -> None:
    """The reverse of `load`."""
    array[offset + np.arange(LANES)] = vector


def splat(value: float) -> Vector:
    """One value in every lane."""
    return np.full(LANES, value, np.float32)


def maximum(left: Vector, right: Vector) -> Vector:
    return np.maximum(left, right)


def total(vector: Vector) -> float:
    """The sum of the lanes, in any order."""
    return vector.sum()


def aligned_zeros(size: int) -> np.ndarray:
    """A flat float32 array that starts on a cache line, so that no vector straddles two."""
    memory = np.zeros(size + LANES, np.float32)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size]


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


_VECTOR = _VectorType()
_FLOATS = types.Array(types.float32, 1, "C")
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def _define(function: Any, result: Any, parameters: tuple[Any, ...], emit: Callable) -> None:
    """Teaches Numba to compile a call of `function` as `emit(context, builder, *arguments)`."""

    def typer(*given: Any) -> Any:
        fits = len(given) == len(parameters) and all(
            kind == wanted or (isinstance(wanted, types.Number) and isinstance(kind, types.Number))
            for kind, wanted in zip(given, parameters, strict=True)
        )
        return result(*parameters) if fits else None

    # Numba reads the typer's Python signature, so it must have the right number of parameters.
    typers = (lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c))
    type_callable(function)(lambda context: typers[len(parameters) - 1])
    lower_builtin(function, *parameters)(
        lambda context, builder, signature, arguments: emit(context, builder, *arguments)
    )


def _address(context: Any, builder: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(_FLOATS)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _LLVM_VECTOR.as_pointer())


def _emit_load(context: Any, builder: Any, array: Any, offset: Any) -> Any:
    return builder.load(_address(context, builder, array, offset), align=4, typ=_LLVM_VECTOR)


def _emit_store(context: Any, builder: Any, array: Any, offset: Any, vector: Any) -> Any:
    builder.store(vector, _address(context, builder, array, offset), align=4)
    return context.get_dummy_value()


def _emit_splat(context: Any, builder: Any, value: Any) -> Any:
    blank = ir.Constant(_LLVM_VECTOR, ir.Undefined)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), LANES)(None))


def _emit_maximum(context: Any, builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _emit_total(context: Any, builder: Any, vector: Any) -> Any:
    signature = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _LLVM_VECTOR])
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    reduce = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(reduce, [ir.FloatType()(0), vector], fastmath=("reassoc",))


def _arithmetic(instruction: str) -> Callable:
    return lambda context, builder, left, right: getattr(builder, instruction)(
        left, right, flags=("contract",)
    )


_define(load, _VECTOR, (_FLOATS, types.intp), _emit_load)
_define(store, types.none, (_FLOATS, types.intp, _VECTOR), _emit_store)
_define(splat, _VECTOR, (types.float32,), _emit_splat)
_define(maximum, _VECTOR, (_VECTOR, _VECTOR), _emit_maximum)
_define(total, types.float32, (_VECTOR,), _emit_total)
_define(operator.add, _VECTOR, (_VECTOR, _VECTOR), _arithmetic("fadd"))
_define(operator.sub, _VECTOR, (_VECTOR, _VECTOR), _arithmetic("fsub"))
_define(operator.mul, _VECTOR, (_VECTOR, _VECTOR), _arithmetic("fmul"))
_define(operator.truediv, _VECTOR, (_VECTOR, _VECTOR), _arithmetic("fdiv"))
