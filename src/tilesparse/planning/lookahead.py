"""Software prefetch for the planner's graph traversals, whose time per entry would otherwise grow with the graph."""

from typing import Any

from numba import types

from tilesparse.formats.csr import Array
from tilesparse.runtime.hints import emit_hint
from tilesparse.runtime.jit import inline, intrinsic

_MOST_ENTRIES = 32  # prefetched in a row. In a longer one, the processor overlaps enough loads by itself.


@intrinsic
def touch(typing: Any, array: Any, index: Any) -> Any:
    """Prefetch the cache line of `array.flat[index]`. An index out of range cannot fault."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_hint(builder, builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]]), 0)

    return types.void(array, types.int64), emit


@inline
def entries_of(indptr: Array, rows: Array, at: int) -> tuple[int, int]:
    """The range of positions to prefetch for `rows[at]`, or for the last row if `at` is past the end."""
    row = rows[min(at, len(rows) - 1)]
    return indptr[row], min(indptr[row + 1], indptr[row] + _MOST_ENTRIES)


@inline
def touch_coming_rows(indptr: Array, indices: Array, rows: Array, at: int) -> None:
    """In a loop over `rows` that is at `at`, prefetch pointers and indices in time for a read of row `at + 4`."""
    touch(indptr, rows[min(at + 16, len(rows) - 1)])
    start, end = entries_of(indptr, rows, at + 8)
    touch(indices, start)
    touch(indices, end)
