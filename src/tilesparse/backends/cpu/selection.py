"""Parts of a structure. Ids that come in are int64, and the work follows the rows that they name."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.tables import empty_table, number_all, number_of
from tilesparse.backends.cpu.templates import prefetch_row, slot, upcoming
from tilesparse.backends.cpu.vectors import item
from tilesparse.formats.csr import Array, Compressed, Csr, id_type
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_TASK_WORK = 1 << 14  # entries, plus four for each row
_NO_IDS = flatten(np.empty(0, np.int32))


def arrays_of(given: Compressed) -> tuple[Array, Array, Array]:
    """Compressed rows as kernels take them. Entry ids that count up from 0 are an empty array."""
    ids = _NO_IDS if given.entry_ids is None else flatten(given.entry_ids)
    return flatten(given.csr.indptr), flatten(given.csr.indices), ids


def row_lengths(given: Compressed, rows: Array) -> Array:
    """The entries in each of the rows."""
    return np.subtract(given.csr.indptr[1:].take(rows), given.csr.indptr.take(rows))


def pointers_to(lengths: Array) -> Array:
    """Where groups of these lengths start and end."""
    indptr = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


@kernel
def cut_tasks(indptr: Array) -> Array:
    """The first group of each task, and then the end."""
    cuts, count, groups = np.empty((indptr[-1] + 4 * len(indptr)) // _TASK_WORK + 3, np.int64), 0, len(indptr) - 1
    limit = 0
    for group in range(groups):
        if indptr[group] + 4 * group >= limit:
            cuts[count], count, limit = group, count + 1, indptr[group] + 4 * group + _TASK_WORK
    cuts[count] = groups
    return cuts[: count + 1]


@hot
def _take_task(task: int, worker: int, cuts: Array, source: Any, rows: Array, table: Any, results: Any) -> None:
    """Each row's entries go to its stretch of the results. With a table, only those in its columns, renumbered."""
    (indptr, indices, ids), (starts, lengths, columns, entries) = source, results
    for group in range(cuts[task], cuts[task + 1]):
        prefetch_row(indptr, upcoming(rows, group, 8), 1)
        prefetch_row(indices, min(item(indptr, upcoming(rows, group, 4)), len(indices) - 1), 1)
        first, end, at = item(indptr, item(rows, group)), item(indptr, item(rows, group) + 1), item(starts, group)
        if table is None:
            for k in range(end - first):
                columns[np.uint64(at + k)] = item(indices, first + k)
            for k in range(end - first):
                entries[np.uint64(at + k)] = slot(ids, first + k, 0)
        else:
            for k in range(first, end):
                number = number_of(table, item(indices, k))
                columns[np.uint64(at)], entries[np.uint64(at)] = number, slot(ids, k, 0)
                at += number >= 0
            lengths[group] = at - item(starts, group)


@hot
def _close_task(task: int, worker: int, cuts: Array, starts: Array, indptr: Array, loose: Any, tight: Any) -> None:
    for group in range(cuts[task], cuts[task + 1]):
        first, at = item(starts, group), item(indptr, group)
        for k in range(item(indptr, group + 1) - at):
            tight[0][np.uint64(at + k)], tight[1][np.uint64(at + k)] = (
                item(loose[0], first + k),
                item(loose[1], first + k),
            )


_take_tasks, _close_tasks = parallel(_take_task), parallel(_close_task)


@kernel
def _take(team: Team, cuts: Array, source: Any, rows: Array, table: Any, results: Any) -> None:
    _take_tasks(team, len(cuts) - 1, (cuts, source, rows, table, results))


@kernel
def _close_gaps(team: Team, cuts: Array, starts: Array, indptr: Array, loose: Any, tight: Any) -> None:
    _close_tasks(team, len(cuts) - 1, (cuts, starts, indptr, loose, tight))


def take_rows(given: Compressed, rows: Array, cols: Array | None = None) -> Compressed:
    """Those rows in that order, with the entry ids that they had. Distinct `cols` keep and renumber some columns."""
    lengths, types = row_lengths(given, rows), (np.dtype(np.int32), np.dtype(id_type(given.csr.nnz)))
    starts = pointers_to(lengths)
    cuts, loose = cut_tasks(starts), tuple(memory.kept(int(starts[-1]), dtype) for dtype in types)
    table = None
    if cols is not None:
        table, spare = empty_table(len(cols), given.csr.cols, len(loose[0])), np.empty(len(cols), np.int32)
        number_all(table, flatten(cols), 0, spare, np.empty(len(cols), np.int64))
    if len(loose[0]):
        launch(_take, len(cuts) // 2, cuts, arrays_of(given), flatten(rows), table, (starts, lengths, *loose))
    if cols is None:
        return Compressed(Csr(starts, loose[0], given.csr.cols), loose[1])
    indptr = pointers_to(lengths)
    tight = tuple(memory.kept(int(indptr[-1]), dtype) for dtype in types)
    launch(_close_gaps, len(cuts) // 2, cuts, starts, indptr, loose, tight)
    return Compressed(Csr(indptr, tight[0], len(cols)), tight[1])


def first_repeat(ids: Array, bound: int) -> int | None:
    """Where an id first comes again."""
    numbers, firsts = np.empty(len(ids), np.int32), np.empty(len(ids), np.int64)
    if number_all(empty_table(len(ids), bound), flatten(ids), 0, numbers, firsts) == len(ids):
        return None
    return int(np.argmax(numbers != np.arange(len(ids))))


@kernel
def _rows_at(indptr: Array, positions: Array, rows: Array) -> None:
    row = 0
    for k in range(len(positions)):
        if not indptr[row] <= positions[k] < indptr[row + 1]:  # Sampled entries come row by row.
            row, end = 0, len(indptr) - 1
            while end - row > 1:
                middle = (row + end) // 2
                row, end = (middle, end) if indptr[middle] <= positions[k] else (row, middle)
        rows[k] = row


def rows_at(csr: Csr, positions: Array) -> Array:
    """The row of each position."""
    rows = np.empty(len(positions), np.int64)
    _rows_at(flatten(csr.indptr), flatten(positions), rows)
    return rows


def to_block(row: Array, col: Array, rows: Array, bound: int) -> tuple[Array, Array, Array]:
    """Coordinates renumbered by the distinct `rows`, and the new columns' ids. A stray row is numbered past them."""
    numbers, firsts = (
        [np.empty(len(each), np.int32) for each in (rows, row, col)],
        np.empty(len(rows) + 2 * len(col), np.int64),
    )
    table = empty_table(len(rows) + len(col), bound)
    count = number_all(table, flatten(rows), 0, numbers[0], firsts)
    if number_all(table, flatten(row), count, numbers[1], firsts) == count:
        count = number_all(table, flatten(col), count, numbers[2], firsts)
    return numbers[1], numbers[2], firsts[:count].copy()


@hot
def _find_task(task: int, worker: int, source: Any, rows: Array, cols: Array, found: Array) -> None:
    indptr, indices, ids = source
    for k in range(task * _TASK_WORK // 8, min((task + 1) * _TASK_WORK // 8, len(rows))):
        first, end = indptr[rows[k]], indptr[rows[k] + 1]
        while first < end:
            middle = (first + end) // 2
            first, end = (middle + 1, end) if indices[middle] < cols[k] else (first, middle)
        found[k] = slot(ids, first, 0) if first < indptr[rows[k] + 1] and indices[first] == cols[k] else -1


_find_tasks = parallel(_find_task)


@kernel
def _find(team: Team, source: Any, rows: Array, cols: Array, found: Array) -> None:
    _find_tasks(team, -(-8 * len(rows) // _TASK_WORK), (source, rows, cols, found))


def find_entries(by_column: Compressed, rows: Array, cols: Array) -> Array:
    """The first entry of each pair, or -1, in rows that are sorted by column."""
    found = np.empty(len(rows), np.int64)
    launch(_find, 4 * len(rows) // _TASK_WORK, arrays_of(by_column), flatten(rows), flatten(cols), found)
    return found
