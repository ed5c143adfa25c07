"""Prefetching for the planner's walks over a graph, whose time for each entry would otherwise grow with the graph."""

from typing import Any

from numba import types

from tilesparse.formats.csr import Array
from tilesparse.runtime.hints import emit_hint
from tilesparse.runtime.jit import inline, intrinsic

_MOST_ENTRIES = 32  # In a longer row, the processor finds enough loads to overlap by itself.


@intrinsic
def touch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of `array.flat[index]`. It cannot fault."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_hint(builder, builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]]), 0)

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
