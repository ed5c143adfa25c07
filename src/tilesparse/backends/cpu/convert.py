"""Between coordinates and compressed rows."""

import numpy as np

from tilesparse.formats.csr import Array, Csr, id_type
from tilesparse.runtime.jit import kernel


@kernel
def _count(keys: Array, indptr: Array) -> None:
    for key in keys:
        indptr[key + 2] += 1
    for row in range(2, len(indptr)):
        indptr[row] += indptr[row - 1]


@kernel
def _scatter(keys: Array, items: Array, indptr: Array, indices: Array, sources: Array) -> None:
    for k in range(len(keys)):
        at = indptr[keys[k] + 1]
        indptr[keys[k] + 1] = at + 1
        indices[at], sources[at] = items[k], k


def compress(row: Array, col: Array, rows: int, cols: int) -> tuple[Csr, Array | None]:
    """Sort entries by row, stably. Also gives each position's entry, or None if the two are the same."""
    indptr = np.zeros(rows + 2, np.int64)
    _count(row, indptr)
    if (row[1:] >= row[:-1]).all():
        return Csr(indptr[1:], col, cols), None
    indices, entry_ids = np.empty_like(col), np.empty(len(col), id_type(len(col)))
    _scatter(row, col, indptr, indices, entry_ids)
    return Csr(indptr[:-1], indices, cols), entry_ids


def expand_rows(csr: Csr) -> Array:
    """Each position's row."""
    return np.repeat(np.arange(csr.rows, dtype=np.int32), np.diff(csr.indptr))


@kernel
def _take(indptr: Array, items: Array, rows: Array, taken: Array) -> None:
    at = 0
    for row in rows:
        for position in range(indptr[row], indptr[row + 1]):
            taken[at] = items[position] if len(items) else position
            at += 1


def take_rows(csr: Csr, entry_ids: Array | None, rows: Array) -> tuple[Csr, Array]:
    """Those rows in that order, and the entry at each of their positions."""
    indptr = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(csr.indptr[rows + 1] - csr.indptr[rows], out=indptr[1:])
    indices, taken = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], id_type(csr.nnz))
    _take(csr.indptr, csr.indices, rows, indices)
    _take(csr.indptr, taken[:0] if entry_ids is None else entry_ids, rows, taken)
    return Csr(indptr, indices, csr.cols), taken
