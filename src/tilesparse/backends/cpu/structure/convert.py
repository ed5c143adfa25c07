"""Conversion between COO and CSR, and sorting of columns, by counting sorts."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.messages.templates import upcoming
from tilesparse.backends.cpu.operands import flatten, gather
from tilesparse.backends.cpu.simd.vectors import item, make_strip, prefetch
from tilesparse.formats.csr import Array, Compressed, Csr, id_type
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch, thread_count
from tilesparse.runtime.parallel import parallel

_PER_THREAD = 1 << 15  # entries
_AHEAD = 16
_CACHED_ROWS = 1 << 16  # Up to this many rows, the scatter's cache lines arrive soon enough without prefetching.


@hot
def _count_part(part: int, worker: int, keys: Array, counts: Array, falls: Array) -> None:
    own, size, last, fell = counts[part], -(-len(keys) // len(counts)), 0, False
    own[:] = 0
    for k in range(part * size, min((part + 1) * size, len(keys))):
        key = item(keys, k)
        own[np.uint32(key)] += 1
        fell, last = fell | (key < last), key
    falls[part] = fell or (0 < part * size < len(keys) and keys[part * size] < keys[part * size - 1])


@hot
def _scatter_part(part: int, worker: int, keys: Array, items: Array, places: Array, results: Any) -> None:
    (_, indices, ids), own, size, line = results, places[part], -(-len(keys) // len(places)), make_strip(items, 1, 1, 0)
    for k in range(part * size, min((part + 1) * size, len(keys))):
        if len(own) > _CACHED_ROWS:
            soon = item(own, upcoming(keys, k, _AHEAD))
            prefetch(line, indices, min(soon, len(keys) - 1), False)
            prefetch(line, ids, min(soon, len(keys) - 1), False)
        key = np.uint32(item(keys, k))
        place = np.uint64(own[key])
        own[key] += 1
        indices[place], ids[place] = item(items, k), k


_count_parts, _scatter_parts = parallel(_count_part), parallel(_scatter_part)


@kernel
def _compress(team: Team, keys: Array, items: Array, counts: Array, falls: Array, results: Any) -> bool:
    """A parallel counting sort, with a histogram for each part of the entries. True if they were already sorted."""
    indptr, (parts, rows), total, is_sorted = results[0], counts.shape, 0, True
    _count_parts(team, parts, (keys, counts, falls))
    for row in range(rows):
        indptr[row] = total
        for part in range(parts):
            counts[part, row], total = total, total + counts[part, row]
    indptr[rows] = total
    for fell in falls:
        is_sorted &= not fell
    if not is_sorted:
        _scatter_parts(team, parts, (keys, items, counts, results))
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
    scratch = np.empty((parts, rows), ids), np.empty(parts, np.bool_)
    if launch(_compress, parts, flatten(row), flatten(col), *scratch, results):
        return Compressed(Csr(results[0], col, cols), None)
    return Compressed(Csr(*results[:2], cols), results[2])


@kernel
def _expand(indptr: Array, rows: Array) -> None:
    """Write each row's id eight at a time, so that short rows need no loop. The next row overwrites the excess."""
    for row in range(len(indptr) - 1):
        at, end = indptr[row], indptr[row + 1]
        while True:
            for k in range(8):
                rows[np.uint64(at + k)] = row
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
