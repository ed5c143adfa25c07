"""Prefetching for the planner's walks over a graph, whose time for each entry would otherwise grow with the graph."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tilesparse.formats.csr import Array
from tilesparse.runtime.jit import inline, intrinsic

_I32 = ir.IntType(32)
_MOST_ENTRIES = 32  # In a longer row, the processor finds enough loads to overlap by itself.


@intrinsic
def touch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of `array.flat[index]`. It cannot fault."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        hint = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)])

    return types.void(array, types.int64), emit


@inline
def entries_of(indptr: Array, rows: Array, at: int) -> tuple[int, int]:
    """Where the first entries of `rows[at]` start and end, or of the last row if `at` is past it."""
    row = rows[min(at, len(rows) - 1)]
    return indptr[row], min(indptr[row + 1], indptr[row] + _MOST_ENTRIES)


@inline
def touch_coming_rows(indptr: Array, indices: Array, rows: Array, at: int) -> None:
    """In a walk over `rows` that has come to `at`, have the indices of row `at + 4` and later ones arrive in time."""
    touch(indptr, rows[min(at + 16, len(rows) - 1)])
    start, end = entries_of(indptr, rows, at + 8)
    touch(indices, start)
    touch(indices, end)
