"""Scratch memory for kernels that allocate nothing."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

Stack = Any  # It is indexed like a flat array, but knows no length and takes no negative index.


def on_stack(like: Any, length: int) -> Stack:
    """Room for a constant number of such values, unset. It lasts until the kernel returns."""
    return [None] * length


@type_callable(on_stack)
def _type_on_stack(context: Any) -> Any:
    def typer(like: Any, length: Any) -> Any:
        is_constant = isinstance(length, types.IntegerLiteral)
        return types.CPointer(types.unliteral(like)) if is_constant else None

    return typer


@lower_builtin(on_stack, types.Any, types.IntegerLiteral)
def _emit_on_stack(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    with builder.goto_entry_block():
        kind = context.get_data_type(signature.return_type.dtype)
        return builder.alloca(kind, size=signature.args[1].literal_value)
