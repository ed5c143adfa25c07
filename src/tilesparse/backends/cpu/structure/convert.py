"""Conversion between COO and CSR, and sorting of columns, by counting sorts."""

import numpy as np

from tilesparse.backends.cpu.operands import flatten, gather
from tilesparse.backends.cpu.simd.lookahead import upcoming
from tilesparse.formats.csr import Array, Compressed, Csr, id_type
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, broadcast, fill, inline, kernel, parallel, prefetch, store
from tilesparse.runtime.launch import launch, thread_count

_PER_THREAD = 1 << 15  # entries
_AHEAD = 16
_CACHED_ROWS = 1 << 16  # Up to this many rows, the scatter's cache lines arrive soon enough without prefetching.


@inline
def _count_part(keys: Array, first: int, end: int, counts: Array) -> bool:
    """Make a histogram of a range of the keys, and say whether one of them is below the key before it."""
    last, fell = keys[first - 1] if 0 < first < end else 0, False
    fill(counts, 0)
    for k in range(first, end):
        key = keys[k]
        counts[key] += 1
        fell, last = fell | (key < last), key
    return fell


@inline
def _scatter_part(
    keys: Array, items: Array, first: int, end: int, places: Array, indices: Array, ids: Array, is_far: bool
) -> None:
    for k in range(first, end):
        if is_far:
            soon = places[upcoming(keys, k, _AHEAD)]
            prefetch(indices, soon)
            prefetch(ids, soon)
        key = keys[k]
        place = places[key]
        places[key], indices[place], ids[place] = place + 1, items[k], k


@kernel
def _compress(
    team: Team, keys: Array, items: Array, counts: Array, indptr: Array, indices: Array, ids: Array, *, is_far: bool
) -> bool:
    """A parallel counting sort, with a histogram for each part of the entries. True if they were already sorted."""
    (parts, rows), total, is_sorted = counts.shape, 0, True
    size, falls = -(-len(keys) // parts), np.empty(parts, np.bool_)
    for part, _ in parallel(team, parts):
        falls[part] = _count_part(keys, part * size, min((part + 1) * size, len(keys)), counts[part])
    for row in range(rows):
        indptr[row] = total
        for each in range(parts):
            counts[each, row], total = total, total + counts[each, row]
    indptr[rows] = total
    for fell in falls:
        is_sorted &= not fell
    for part, _ in parallel(team, 0 if is_sorted else parts):
        _scatter_part(keys, items, part * size, min((part + 1) * size, len(keys)), counts[part], indices, ids, is_far)
    return is_sorted


def compress(row: Array, col: Array, rows: int, cols: int) -> Compressed:
    """COO to CSR, by a stable sort. The histograms take no more memory than the entries do, or else there is one."""
    nnz, ids = len(row), np.dtype(id_type(len(row)))
    parts = max(min(nnz // _PER_THREAD, 2 * nnz // max(rows, 1), thread_count()), 1)
    results = (
        memory.long_lived(rows + 1, np.dtype(np.int64)),
        memory.long_lived(nnz, col.dtype),
        memory.long_lived(nnz, ids),
    )
    if launch(
        _compress, parts, flatten(row), flatten(col), np.empty((parts, rows), ids), *results, is_far=rows > _CACHED_ROWS
    ):
        return Compressed(Csr(results[0], col, cols), None)
    return Compressed(Csr(*results[:2], cols), results[2])


@kernel
def _expand(indptr: Array, rows: Array) -> None:
    """Write each row's id eight at a time, so that short rows need no loop. The next row overwrites the excess."""
    for row in range(len(indptr) - 1):
        at, end = indptr[row], indptr[row + 1]
        while True:
            store(rows, at, broadcast(row, rows.dtype, 8))
            at += 8
            if at >= end:
                break


def expand_rows(csr: Csr) -> Array:
    rows = memory.long_lived(csr.nnz + 8, np.dtype(np.int32))
    _expand(flatten(csr.indptr), rows)
    return rows[: csr.nnz]


def sort_columns(given: Compressed) -> Compressed:
    csr, row = given.csr, expand_rows(given.csr)
    if ((csr.indices[1:] >= csr.indices[:-1]) | (row[1:] != row[:-1])).all():
        return given
    if csr.cols > 4 * csr.nnz:
        order = np.lexsort((csr.indices, row))
    else:
        by_column, first = compress(csr.indices, row, csr.cols, csr.rows)
        second = compress(by_column.indices, row, csr.rows, 0).entry_ids
        order = gather(first, second)  # type: ignore[arg-type]
    ids = order.astype(id_type(csr.nnz), copy=False) if given.entry_ids is None else gather(given.entry_ids, order)
    return Compressed(csr._replace(indices=gather(csr.indices, order)), ids)
