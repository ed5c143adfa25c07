"""Conversion between COO and CSR, and sorting of columns, by counting sorts."""

import numpy as np

from tilesparse.backends.cpu.operands import bits_of, contiguous_csr, flatten, gather
from tilesparse.backends.cpu.simd.lookahead import upcoming
from tilesparse.backends.cpu.structure.rows import cut_tasks
from tilesparse.formats.csr import Array, Compressed, Csr, entry_at, id_type
from tilesparse.runtime import memory
from tilesparse.runtime.generator import (
    Team,
    broadcast,
    count_bits,
    fill,
    in_vectors,
    inline,
    kernel,
    load,
    parallel,
    prefetch,
    store,
)
from tilesparse.runtime.launch import launch, thread_count

_PER_THREAD = 1 << 15  # entries
_CLEARED_BYTES = 32 << 20  # Up to here, malloc would clear a dense result on one thread.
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


@kernel
def _is_ordered(team: Team, csr: Csr, parts: int, least_step: int) -> bool:
    """A step that is too small must be from one row to the next. So count all such steps, less those between rows."""
    (indptr, indices, _), faults = csr, np.zeros(parts, np.int64)
    steps, rows = len(indices) - 1, len(indptr) - 1
    for part, _ in parallel(team, parts):
        count, first, end = 0, steps * part // parts, steps * (part + 1) // parts
        for lanes, starts in in_vectors(end - first, 8):
            for at in starts:
                rises = load(indices, first + at + 1, lanes) - load(indices, first + at, lanes)
                count += count_bits((rises < least_step).bits())
        for row in range(rows * part // parts, rows * (part + 1) // parts):
            start = indptr[row]
            if 0 < start < indptr[row + 1]:
                count -= indices[start] - indices[start - 1] < least_step
        faults[part] = count
    total = 0
    for part in range(parts):
        total += faults[part]
    return total == 0


def _rises(csr: Csr, least_step: int) -> bool:
    parts = 1 + csr.nnz // (8 * _PER_THREAD)
    return csr.nnz < 2 or launch(_is_ordered, parts, contiguous_csr(csr), parts, least_step)


def is_canonical(csr: Csr) -> bool:
    return _rises(csr, 1)


def sort_columns(given: Compressed) -> Compressed:
    if _rises(given.csr, 0):
        return given
    csr, row = given.csr, expand_rows(given.csr)
    if csr.cols > 4 * csr.nnz:
        order = np.lexsort((csr.indices, row))
    else:
        by_column, first = compress(csr.indices, row, csr.cols, csr.rows)
        second = compress(by_column.indices, row, csr.rows, 0).entry_ids
        order = gather(first, second)  # type: ignore[arg-type]
    ids = order.astype(id_type(csr.nnz), copy=False) if given.entry_ids is None else gather(given.entry_ids, order)
    return Compressed(csr._replace(indices=gather(csr.indices, order)), ids)


@kernel
def _spread(team: Team, cuts: Array, given: Compressed, values: Array, dense: Array, is_clear: bool) -> None:
    (indptr, indices, _), ids = given
    for task, _ in parallel(team, len(cuts) - 1):
        for row in range(cuts[task], cuts[task + 1]):
            if dense.dtype.kind != "c" and not is_clear:
                fill(dense[row], 0)
            for k in range(indptr[row], indptr[row + 1]):
                dense[row, indices[k]] = values[entry_at(ids, k)]


def to_dense(given: Compressed, values: Array) -> Array:
    """For a structure without duplicates, and values in entry order.

    A large result comes zeroed from the system, and only its pages that hold an entry are touched.
    """
    csr, kind = given.csr, bits_of(values).dtype
    is_clear = csr.rows * csr.cols * values.itemsize > _CLEARED_BYTES or not csr.nnz or kind.kind == "c"
    dense = (np.zeros if is_clear else memory.empty)((csr.rows, csr.cols), values.dtype)
    if csr.nnz:
        work = csr.indptr if is_clear else csr.indptr + np.arange(csr.rows + 1) * (csr.cols // 16)
        threads = 1 + int(work[-1]) // _PER_THREAD
        launch(_spread, threads, cut_tasks(work), given, bits_of(values), dense.view(kind), is_clear)
    return dense
