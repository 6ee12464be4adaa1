"""Sets of points as bits, which kernels keep in registers.

A `Layout` says which bit stands for which cell. A kernel that is given one is compiled for its
width: two words up to 11x11, and six beyond. Sets have `& | ~ ==`, and are true unless empty. Under
NUMBA_DISABLE_JIT=1 they are Python's integers.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from minigo.game import MAX_BOARD_SIZE
from minigo.go.board import NEIGHBOURS, NUM_CELLS, STRIDE
from minigo.jit import inline_kernel, signed, unsigned

PointSet = Any
_WORD = ir.IntType(64)


class Layout(NamedTuple):
    """The sets that belong to each cell, as records of whole words."""

    singles: np.ndarray  # [NUM_CELLS], the cell alone
    arounds: np.ndarray  # [NUM_CELLS], its neighbours
    cells: np.ndarray  # [bits] int16


def _layout(size: int) -> Layout:
    cells = [(row + 1) * STRIDE + col + 1 for row in range(size) for col in range(size)]
    bits, words = {cell: 1 << index for index, cell in enumerate(cells)}, -(-len(cells) // 64)

    def table(steps: tuple[int, ...]) -> np.ndarray:
        sets = (sum(bits.get(cell + step, 0) for step in steps) for cell in range(NUM_CELLS))
        data = b"".join(points.to_bytes(8 * words, "little") for points in sets)
        return np.frombuffer(data, np.dtype([("words", "<u8", words)]))

    return Layout(table((0,)), table(NEIGHBOURS), np.array(cells, np.int16))


SMALL_SIZE = 11
SMALL, LARGE = _layout(SMALL_SIZE), _layout(MAX_BOARD_SIZE)


def load(table: np.ndarray, cell: int) -> PointSet:
    """A set from one of a layout's tables."""
    return int.from_bytes(table[cell].tobytes(), "little")


def count(points: PointSet) -> int:
    return points.bit_count()


def is_sparse(points: PointSet) -> bool:
    """True of every set of at most one point, and of few others. It is quicker than `count`."""
    return count(points) <= 1


def first_bit(points: PointSet) -> int:
    """The set must not be empty."""
    return (points & -points).bit_length() - 1


def without_first(points: PointSet) -> PointSet:
    return points & (points - 1)


def only_if(condition: bool, points: PointSet) -> PointSet:
    """The set or an empty one, without a branch."""
    return points if condition else 0


@inline_kernel
def first_cell(layout: Layout, points: PointSet) -> int:
    """The lowest cell of a set that is not empty."""
    return signed(layout.cells[unsigned(first_bit(points))])


# The rest teaches Numba the same functions.


class _SetType(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"PointSet{bits}")


@register_model(_SetType)
class _SetModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _SetType) -> None:
        super().__init__(manager, kind, ir.VectorType(_WORD, kind.bits // 64))


def _define(function: Any, arity: int, result: Any, emit: Callable[..., ir.Value]) -> None:
    """For a function of one or two sets. A `result` of None stands for another set."""

    def of_one(points: Any) -> Any:
        return (result or points) if isinstance(points, _SetType) else None

    def of_two(left: Any, right: Any) -> Any:
        return of_one(left) if left == right else None

    type_callable(function)(lambda context: of_one if arity == 1 else of_two)
    lower = lower_builtin(function, *[_SetType] * arity)
    lower(lambda context, builder, signature, values: emit(builder, *values))


def _whole(code: ir.IRBuilder, words: ir.Value) -> ir.Value:
    """The vector as one integer."""
    return code.bitcast(words, ir.IntType(64 * words.type.count))


def _is_empty(code: ir.IRBuilder, words: ir.Value) -> ir.Value:
    whole = _whole(code, words)
    return code.icmp_unsigned("==", whole, whole.type(0))


def _is_sparse(code: ir.IRBuilder, words: ir.Value) -> ir.Value:
    """Whether no word has two bits."""
    return _is_empty(code, code.and_(words, code.add(words, words.type([-1] * words.type.count))))


def _without_first(code: ir.IRBuilder, words: ir.Value) -> ir.Value:
    whole = _whole(code, words)
    return code.bitcast(code.and_(whole, code.sub(whole, whole.type(1))), words.type)


_define(operator.and_, 2, None, ir.IRBuilder.and_)
_define(operator.iand, 2, None, ir.IRBuilder.and_)
_define(operator.or_, 2, None, ir.IRBuilder.or_)
_define(operator.ior, 2, None, ir.IRBuilder.or_)
_define(operator.invert, 1, None, ir.IRBuilder.not_)
_define(operator.eq, 2, types.boolean, lambda code, a, b: _is_empty(code, code.xor(a, b)))
_define(operator.not_, 1, types.boolean, _is_empty)
_define(bool, 1, types.boolean, lambda code, a: code.not_(_is_empty(code, a)))
_define(is_sparse, 1, types.boolean, _is_sparse)
_define(without_first, 1, None, _without_first)
_define(count, 1, types.int64, lambda code, a: code.trunc(code.ctpop(_whole(code, a)), _WORD))
_define(
    first_bit,
    1,
    types.int64,
    lambda code, a: code.trunc(code.cttz(_whole(code, a), cgutils.true_bit), _WORD),
)


@type_callable(load)
def _type_load(context: Any) -> Any:
    return lambda table, cell: _SetType(8 * table.dtype.size)


@lower_builtin(load, types.Array, types.Integer)
def _emit_load(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    table = context.make_array(signature.args[0])(context, builder, values[0])
    record = builder.gep(table.data, [values[1]])
    kind = context.get_value_type(signature.return_type)
    return builder.load(builder.bitcast(record, kind.as_pointer()), align=8, typ=kind)


@type_callable(only_if)
def _type_only_if(context: Any) -> Any:
    return lambda condition, points: points


@lower_builtin(only_if, types.Boolean, _SetType)
def _emit_only_if(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    condition, points = values
    mask = builder.insert_element(points, builder.sext(condition, _WORD), _WORD(0))
    first_lane = ir.VectorType(ir.IntType(32), points.type.count)(None)
    return builder.and_(builder.shuffle_vector(mask, mask, first_lane), points)
