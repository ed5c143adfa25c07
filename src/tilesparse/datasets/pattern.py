"""The `Pattern` that generators return, their shared checks, and the conversion of edge lists to CSR."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesparse.runtime.limits import check_dimensions, check_fits
from tilesparse.runtime.progress import step

Ids = NDArray[np.integer[Any]]

# Long arrays are processed in chunks of this length, so that temporaries stay in the cache.
CHUNK = 1 << 18


class Pattern(NamedTuple):
    """A generated structure as plain CSR arrays, with sorted columns and no duplicates.

    Attributes
    ----------
    indptr : int64 array of shape (m + 1,)
        Row `i` has the entries from `indptr[i]` up to `indptr[i + 1]`.
    indices : int32 array of shape (nnz,)
        Each entry's column.
    shape : (int, int)
        The numbers of rows and columns.

    Examples
    --------
    >>> indptr, indices, shape = ts.datasets.stencil(2)
    >>> ts.from_csr(indptr, indices, shape=shape)
    <SparseMatrix 8 x 8, 64 entries, pattern>
    """

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    shape: tuple[int, int]


def check_size(rows: int, nnz: int) -> None:
    """Refuse a matrix that exceeds the limit on dimensions or the memory, at a sort key and a column for each entry."""
    check_dimensions(rows, rows, "the generated matrix")
    check_fits(12 * int(nnz) + 16 * int(rows), f"generating {rows:,} rows with {nnz:,} entries")


def mirror_and_merge(nodes: int, edges: int, batches: Iterable[tuple[Ids, Ids]]) -> Pattern:
    """The undirected graph of `edges` edges, which arrive in batches. Loops and repeats are dropped."""
    keys = np.empty(2 * edges, np.int64)
    filled = 0
    with step("Drawing edges", edges) as advance:
        for first, second in batches:
            proper = first != second
            u, v = first[proper].astype(np.int64), second[proper].astype(np.int64)
            for row, col in ((u, v), (v, u)):
                keys[filled : filled + len(row)] = row << 32 | col
                filled += len(row)
            advance(len(first))
    keys = keys[:filled]
    with step("Sorting edges"):
        keys.sort()
        keys = _drop_repeats(keys)
        indptr = np.searchsorted(keys, np.arange(nodes + 1, dtype=np.int64) << 32).astype(np.int64)
        return Pattern(indptr, keys.astype(np.int32), (nodes, nodes))  # The cast keeps the low half.


def _drop_repeats(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Remove duplicates from sorted keys in place, to save memory, and return a view of the distinct ones."""
    kept = 0
    for start in range(0, len(keys), CHUNK):
        chunk = keys[start : start + CHUNK]
        fresh = chunk[np.diff(chunk, prepend=keys[kept - 1] if kept else -1) != 0]
        keys[kept : kept + len(fresh)] = fresh
        kept += len(fresh)
    return keys[:kept]
