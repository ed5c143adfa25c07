"""Id lookups: validating ids, finding entries by position or by coordinates, and renumbering for `to_block`."""

import numpy as np

from tilesparse.backends.cpu.simd.lookahead import upcoming
from tilesparse.backends.cpu.structure.rows import TASK_WORK
from tilesparse.backends.cpu.structure.tables import Table, add_id, add_ids, empty_table, number_of, table_of
from tilesparse.formats.csr import Array, Compressed, Csr, entry_at
from tilesparse.runtime.generator import Team, kernel, parallel, prefetch
from tilesparse.runtime.launch import launch


@kernel
def _first_outside(ids: Array, bound: int) -> int:
    for k in range(len(ids)):
        if not 0 <= ids[k] < bound:
            return k
    return -1


def first_fault(ids: Array, bound: int, distinct: bool) -> int | None:
    at = _first_outside(ids, bound)
    if at < 0 and distinct:
        at = add_ids(empty_table(len(ids), bound, 0), ids)
    return None if at < 0 else at


@kernel
def _locate(
    team: Team, indptr: Array, indices: Array, positions: Array, likely: Array, rows: Array, cols: Array
) -> None:
    row = guess = 0
    for k in range(len(positions)):
        while guess < len(likely) and not indptr[row] <= positions[k] < indptr[row + 1]:
            prefetch(indptr, upcoming(likely, guess, 16))
            row, guess = likely[guess], guess + 1
        if not indptr[row] <= positions[k] < indptr[row + 1]:
            row, count = 0, len(indptr) - 1
            while count > 1:
                row += count // 2 * (indptr[row + count // 2] <= positions[k])
                count -= count // 2
        rows[k] = row
    for task, _ in parallel(team, -(-len(positions) // TASK_WORK)):
        for k in range(task * TASK_WORK, min((task + 1) * TASK_WORK, len(positions))):
            prefetch(indices, upcoming(positions, k, 64))
            cols[k] = indices[positions[k]]


def locate(csr: Csr, positions: Array, likely: Array) -> tuple[Array, Array]:
    """Each position's row and column. The binary search is skipped while positions follow the `likely` rows."""
    rows, cols = np.empty(len(positions), np.int64), np.empty(len(positions), np.int64)
    launch(_locate, len(positions) // TASK_WORK, csr.indptr, csr.indices, positions, likely, rows, cols)
    return rows, cols


@kernel
def _renumber(table: Table, count: int, row: Array, col: Array, new_row: Array, new_col: Array) -> tuple[int, int]:
    """Returns the count of ids in the table, and -1 or the first entry whose row is not among the first `count`."""
    for k in range(len(row)):
        new_row[k] = number = number_of(table, row[k])
        if number < 0:
            return count, k
    for k in range(len(col)):
        new_col[k] = number = add_id(table, col[k], count)
        count += number == count
    return count, -1


def to_block(row: Array, col: Array, rows: Array, bound: int) -> tuple[Array, Array, Array, int]:
    table = table_of(rows, len(col), bound, 0)
    new_row, new_col = np.empty(len(row), np.int32), np.empty(len(col), np.int32)
    count, stray = _renumber(table, len(rows), row, col, new_row, new_col)
    return new_row, new_col, table.ids[:count].copy(), stray


@kernel
def _find(team: Team, by_column: Compressed, rows: Array, cols: Array, found: Array) -> None:
    (indptr, indices, _), ids = by_column
    for task, _ in parallel(team, -(-len(rows) // TASK_WORK)):
        for k in range(task * TASK_WORK, min((task + 1) * TASK_WORK, len(rows))):
            first, end = indptr[rows[k]], indptr[rows[k] + 1]
            while first < end:
                middle = (first + end) // 2
                first, end = (middle + 1, end) if indices[middle] < cols[k] else (first, middle)
            found[k] = entry_at(ids, first) if first < indptr[rows[k] + 1] and indices[first] == cols[k] else -1


def find_entries(by_column: Compressed, rows: Array, cols: Array) -> Array:
    """The first entry at each (row, column), or -1, by binary search. Rows must be sorted by column."""
    found = np.empty(len(rows), np.int64)
    launch(_find, len(rows) // TASK_WORK, by_column, rows, cols, found)
    return found
