"""Select rows and columns of a CSR structure. Ids are int64, and the work depends only on the rows selected."""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.operands import contiguous
from tilesparse.backends.cpu.simd.lookahead import upcoming
from tilesparse.backends.cpu.structure.rows import TASK_WORK, cut_tasks, pointers_to, row_lengths
from tilesparse.backends.cpu.structure.tables import Table, number_of, table_of
from tilesparse.formats.csr import Array, Compressed, Csr, entry_at, id_type
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, constant, inline, kernel, load, parallel, prefetch, store
from tilesparse.runtime.launch import launch

_TASKS_PER_THREAD = 4
_LANES = 8


class _Taken(NamedTuple):
    """For each selected entry: its column, its id if that is wanted, and its value if values were given."""

    columns: Array
    entries: Array | None
    values: Array


@inline
def _copy(source: Array | None, first: int, target: Array, at: int, count: int) -> None:
    """Copy `count` items in whole vectors, the last of which may overlap its neighbour. None is the identity."""
    if count < _LANES:
        for k in range(count):
            target[at + k] = entry_at(source, first + k)
        return
    for k in range(0, count, _LANES):
        within = min(k, count - _LANES)
        if source is None:
            store(target, at + within, constant(range(_LANES), target.dtype) + (first + within))
        else:
            store(target, at + within, load(source, first + within, _LANES).astype(target.dtype))


def _prefetch_rows(given: Compressed, values: Array | None, rows: Array, group: int) -> None:
    (indptr, indices, _), ids = given
    first = indptr[upcoming(rows, group, 6)]
    prefetch(indptr, upcoming(rows, group, 12))
    prefetch(indices, first)
    if (beside := values if ids is None else ids) is not None:
        prefetch(beside, first)


@kernel
def _take(
    team: Team, cuts: Array, given: Compressed, values: Array | None, rows: Array, starts: Array, taken: _Taken
) -> None:
    (indptr, indices, _), ids = given
    for task, _ in parallel(team, len(cuts) - 1):
        for group in range(cuts[task], cuts[task + 1]):
            _prefetch_rows(given, values, rows, group)
            first, at, count = indptr[rows[group]], starts[group], starts[group + 1] - starts[group]
            _copy(indices, first, taken.columns, at, count)
            if taken.entries is not None:
                _copy(ids, first, taken.entries, at, count)
            if values is not None and ids is None:
                _copy(values, first, taken.values, at, count)
            if values is not None and ids is not None:
                for k in range(count):
                    taken.values[at + k] = values[ids[first + k]]


@kernel
def _sift(
    team: Team, cuts: Array, given: Compressed, rows: Array, table: Table, starts: Array, lengths: Array, kept: Array
) -> None:
    """Filter by column: each task packs the positions whose column is in `table` at the start of its part of `kept`."""
    indptr, indices, _ = given.csr
    for task, _ in parallel(team, len(cuts) - 1 if len(kept) else 0):
        at = starts[cuts[task]]
        for group in range(cuts[task], cuts[task + 1]):
            _prefetch_rows(given, None, rows, group)
            before = at
            for k in range(indptr[rows[group]], indptr[rows[group] + 1]):
                kept[at] = k
                at += number_of(table, indices[k]) >= 0
            lengths[group] = at - before


@kernel
def _close(
    team: Team,
    cuts: Array,
    given: Compressed,
    values: Array | None,
    table: Table,
    starts: Array,
    indptr: Array,
    kept: Array,
    taken: _Taken,
) -> None:
    """Copy the entries that `_sift` kept into the result, with their columns renumbered."""
    for task, _ in parallel(team, len(cuts) - 1):
        offset = starts[cuts[task]] - indptr[cuts[task]]
        for at in range(indptr[cuts[task]], indptr[cuts[task + 1]]):
            position = kept[at + offset]
            entry = entry_at(given.entry_ids, position)
            taken.columns[at] = number_of(table, given.csr.indices[position])
            if taken.entries is not None:
                taken.entries[at] = entry
            if values is not None:
                taken.values[at] = values[entry]


def take_with_values(
    given: Compressed, rows: Array, cols: Array | None, values: Array, id_name: str | None
) -> tuple[Compressed, Array]:
    """`take_rows` with entry ids of type `id_name`, if any. It gathers `values` too, as integers of their size."""
    starts = indptr = pointers_to(row_lengths(given, rows))
    count, cuts, numbers = int(starts[-1]), cut_tasks(starts), contiguous(values) if len(values) else None
    threads = (count + 4 * len(rows)) // (_TASKS_PER_THREAD * TASK_WORK)
    if cols is not None:
        kept, lengths = memory.long_lived(count, np.dtype(id_type(given.csr.nnz))), np.zeros(len(rows), np.int64)
        table = table_of(cols, 0, given.csr.cols, count)
        launch(_sift, threads, cuts, given, rows, table, starts, lengths, kept)
        indptr = pointers_to(lengths)
        count = int(indptr[-1])
    taken = _Taken(
        memory.long_lived(count, given.csr.indices.dtype),
        memory.long_lived(count, np.dtype(id_name)) if id_name else None,
        memory.long_lived(0 if numbers is None else count, values.dtype),
    )
    if cols is not None:
        launch(_close, threads, cuts, given, numbers, table, starts, indptr, kept, taken)
    elif count:
        launch(_take, threads, cuts, given, numbers, rows, starts, taken)
    width = given.csr.cols if cols is None else len(cols)
    return Compressed(Csr(indptr, taken.columns, width), taken.entries), taken.values


def take_rows(given: Compressed, rows: Array, cols: Array | None = None) -> Compressed:
    return take_with_values(given, rows, cols, np.empty(0), id_type(given.csr.nnz).__name__)[0]
