"""Select rows and columns of a CSR structure. Ids are int64, and the work depends only on the rows selected."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.messages.templates import prefetch_row, slot, upcoming
from tilesparse.backends.cpu.simd.vectors import item, load, make_strip, store
from tilesparse.backends.cpu.structure.rows import NO_IDS, TASK_WORK, arrays_of, cut_tasks, pointers_to, row_lengths
from tilesparse.backends.cpu.structure.tables import number_of, table_of
from tilesparse.formats.csr import Array, Compressed, Csr, id_type
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, inline, kernel, kernel_of_arrays
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_TASKS_PER_THREAD = 4


@inline
def _copy(source: Array, first: int, target: Array, at: int, count: int) -> None:
    """Copy `count` items in whole vectors, the last of which may overlap its neighbour."""
    strip = make_strip(source, 8, 1, 0)
    if count < 8:
        for k in range(count):
            target[np.uint64(at + k)] = item(source, first + k)
    else:
        for k in range(0, count, 8):
            within = min(k, count - 8)
            store(strip, target, at + within, load(strip, source, first + within))


@inline
def _prefetch_rows(source: Any, values: Array, rows: Array, group: int) -> None:
    indptr, indices, ids = source
    first = min(item(indptr, upcoming(rows, group, 6)), len(indices) - 1)
    prefetch_row(indptr, upcoming(rows, group, 12), 1)
    prefetch_row(indices, first, 1)
    if len(ids):
        prefetch_row(ids, first, 1)
    elif len(values):
        prefetch_row(values, first, 1)


@hot
def _take_task(
    task: int, worker: int, cuts: Array, source: Any, values: Array, rows: Array, starts: Array, results: Any
) -> None:
    (indptr, indices, ids), (columns, entries, taken) = source, results
    for group in range(cuts[task], cuts[task + 1]):
        _prefetch_rows(source, values, rows, group)
        first, at, count = (
            item(indptr, item(rows, group)),
            item(starts, group),
            item(starts, group + 1) - item(starts, group),
        )
        _copy(indices, first, columns, at, count)
        if len(ids):
            for k in range(count):
                entries[np.uint64(at + k)] = item(ids, first + k)
            for k in range(count if len(values) else 0):
                taken[np.uint64(at + k)] = item(values, item(ids, first + k))
        else:
            for k in range(count):
                entries[np.uint64(at + k)] = first + k
            _copy(values, first, taken, at, count if len(values) else 0)


@hot
def _sift_task(
    task: int,
    worker: int,
    cuts: Array,
    source: Any,
    rows: Array,
    table: Any,
    starts: Array,
    lengths: Array,
    kept: Array,
) -> None:
    """Filter by column: pack the positions whose column is in `table` at the start of this task's range of `kept`."""
    (indptr, indices, _), at = source, item(starts, cuts[task])
    for group in range(cuts[task], cuts[task + 1]):
        _prefetch_rows(source, indices, rows, group)
        before = at
        for k in range(item(indptr, item(rows, group)), item(indptr, item(rows, group) + 1)):
            kept[np.uint64(at)] = k
            at += number_of(table, item(indices, k)) >= 0
        lengths[group] = at - before


@hot
def _close_task(
    task: int,
    worker: int,
    cuts: Array,
    source: Any,
    values: Array,
    table: Any,
    pointers: Any,
    kept: Array,
    results: Any,
) -> None:
    """Copy the entries that `_sift_task` kept into the result, with their columns renumbered."""
    (_, indices, ids), (starts, indptr), (columns, entries, taken) = source, pointers, results
    offset = item(starts, cuts[task]) - item(indptr, cuts[task])
    for at in range(item(indptr, cuts[task]), item(indptr, cuts[task + 1])):
        position, place = item(kept, at + offset), np.uint64(at)
        entry = slot(ids, position, 0)
        columns[place], entries[place] = number_of(table, item(indices, position)), entry
        if len(values):
            taken[place] = item(values, entry)


_take_tasks, _sift_tasks, _close_tasks = parallel(_take_task), parallel(_sift_task), parallel(_close_task)


@kernel
def _take(team: Team, source: Any, values: Array, rows: Array, starts: Array, results: Any) -> None:
    cuts = cut_tasks(starts)
    _take_tasks(team, len(cuts) - 1, (cuts, source, values, rows, starts, results))


@kernel_of_arrays
def _sift(team: Team, source: Any, rows: Array, cols: Array, bound: int, starts: Array, kept: Array) -> Any:
    cuts, table, lengths = cut_tasks(starts), table_of(cols, 0, bound, len(kept)), np.zeros(len(rows), np.int64)
    _sift_tasks(team, len(cuts) - 1 if len(kept) else 0, (cuts, source, rows, table, starts, lengths, kept))
    return cuts, table, pointers_to(lengths)


@kernel
def _close(
    team: Team, cuts: Array, source: Any, values: Array, table: Any, pointers: Any, kept: Array, results: Any
) -> None:
    _close_tasks(team, len(cuts) - 1, (cuts, source, values, table, pointers, kept, results))


def take_with_values(
    given: Compressed, rows: Array, cols: Array | None, values: Array, id_name: str
) -> tuple[Compressed, Array]:
    """`take_rows` with entry ids of type `id_name`. It also gathers any `values`, passed as integers of their size."""
    source, indptr = arrays_of(given), pointers_to(row_lengths(given, rows))
    starts, count = indptr, int(indptr[-1])
    threads = (count + 4 * len(rows)) // (_TASKS_PER_THREAD * TASK_WORK)
    if cols is not None:
        kept = memory.long_lived(count, np.dtype(id_type(given.csr.nnz)))
        cuts, table, indptr = launch(_sift, threads, source, rows, cols, given.csr.cols, starts, kept)
        count = int(indptr[-1])
    results = (
        memory.long_lived(count, NO_IDS.dtype),
        memory.long_lived(count, np.dtype(id_name)),
        memory.long_lived(count * bool(len(values)), values.dtype),
    )
    if cols is not None:
        launch(_close, threads, cuts, source, values, table, (starts, indptr), kept, results)
    elif count:
        launch(_take, threads, source, values, rows, starts, results)
    return Compressed(Csr(indptr, results[0], given.csr.cols if cols is None else len(cols)), results[1]), results[2]


def take_rows(given: Compressed, rows: Array, cols: Array | None = None) -> Compressed:
    return take_with_values(given, rows, cols, NO_IDS, id_type(given.csr.nnz).__name__)[0]
