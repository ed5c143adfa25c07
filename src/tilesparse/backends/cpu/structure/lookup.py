"""Id lookups: validating ids, finding entries by position or by coordinates, and renumbering for `to_block`."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.messages.templates import prefetch_row, slot, upcoming
from tilesparse.backends.cpu.simd.vectors import item
from tilesparse.backends.cpu.structure.rows import TASK_WORK, arrays_of
from tilesparse.backends.cpu.structure.tables import add_id, empty_table, number_of, table_of
from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.runtime.jit import hot, kernel, kernel_of_arrays
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel


@kernel
def _first_fault(ids: Array, bound: int, distinct: bool) -> int:
    for k in range(len(ids)):
        if not 0 <= ids[k] < bound:
            return k
    table = empty_table(len(ids) * distinct, bound, 0)
    for k in range(len(ids) * distinct):
        if add_id(table, ids[k], k) != k:
            return k
    return -1


def first_fault(ids: Array, bound: int, distinct: bool) -> int | None:
    at = _first_fault(ids, bound, distinct)
    return None if at < 0 else at


@kernel_of_arrays
def _locate(indptr: Array, indices: Array, positions: Array, likely: Array) -> tuple[Array, Array]:
    rows, cols, row, guess = np.empty(len(positions), np.int64), np.empty(len(positions), np.int64), 0, 0
    for k in range(len(positions)):
        while guess < len(likely) and not item(indptr, row) <= positions[k] < item(indptr, row + 1):
            row, guess = likely[guess], guess + 1
        if not item(indptr, row) <= positions[k] < item(indptr, row + 1):
            row, count = 0, len(indptr) - 1
            while count > 1:
                row += count // 2 * (item(indptr, row + count // 2) <= positions[k])
                count -= count // 2
        prefetch_row(indices, upcoming(positions, k, 64), 1)
        rows[k], cols[k] = row, item(indices, positions[k])
    return rows, cols


def locate(csr: Csr, positions: Array, likely: Array) -> tuple[Array, Array]:
    """Each position's row and column. The binary search is skipped while positions follow the `likely` rows."""
    return _locate(csr.indptr, csr.indices, positions, likely)


@kernel_of_arrays
def to_block(row: Array, col: Array, rows: Array, bound: int) -> tuple[Array, Array, Array, int]:
    table, count = table_of(rows, len(col), bound, 0), len(rows)
    new_row, new_col = np.empty(len(row), np.int32), np.empty(len(col), np.int32)
    for k in range(len(row)):
        new_row[k] = number_of(table, row[k])
        if new_row[k] < 0:
            return new_row, new_col, table[1], k
    for k in range(len(col)):
        new_col[k] = add_id(table, col[k], count)
        count += new_col[k] == count
    return new_row, new_col, table[1][:count].copy(), -1


@hot
def _find_task(task: int, worker: int, source: Any, rows: Array, cols: Array, found: Array) -> None:
    indptr, indices, ids = source
    for k in range(task * TASK_WORK, min((task + 1) * TASK_WORK, len(rows))):
        first, end = indptr[rows[k]], indptr[rows[k] + 1]
        while first < end:
            middle = (first + end) // 2
            first, end = (middle + 1, end) if indices[middle] < cols[k] else (first, middle)
        found[k] = slot(ids, first, 0) if first < indptr[rows[k] + 1] and indices[first] == cols[k] else -1


_find_tasks = parallel(_find_task)


@kernel
def _find(team: Team, source: Any, rows: Array, cols: Array, found: Array) -> None:
    _find_tasks(team, -(-len(rows) // TASK_WORK), (source, rows, cols, found))


def find_entries(by_column: Compressed, rows: Array, cols: Array) -> Array:
    """The first entry at each (row, column), or -1, by binary search. Rows must be sorted by column."""
    found = np.empty(len(rows), np.int64)
    launch(_find, len(rows) // TASK_WORK, arrays_of(by_column), rows, cols, found)
    return found
