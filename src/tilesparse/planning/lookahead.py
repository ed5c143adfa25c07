"""Software prefetch for the planner's graph traversals, whose time per entry would otherwise grow with the graph."""

from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import inline, prefetch

_MOST_ENTRIES = 32  # prefetched in a row. In a longer one, the processor overlaps enough loads by itself.


@inline
def entries_of(indptr: Array, rows: Array, at: int) -> tuple[int, int]:
    """The range of positions to prefetch for `rows[at]`, or for the last row if `at` is past the end."""
    row = rows[min(at, len(rows) - 1)]
    return indptr[row], min(indptr[row + 1], indptr[row] + _MOST_ENTRIES)


@inline
def prefetch_coming_rows(indptr: Array, indices: Array, rows: Array, at: int) -> None:
    """In a loop over `rows` that is at `at`, prefetch pointers and indices in time for a read of row `at + 4`."""
    prefetch(indptr, rows[min(at + 16, len(rows) - 1)])
    start, end = entries_of(indptr, rows, at + 8)
    prefetch(indices, start)
    prefetch(indices, end)
