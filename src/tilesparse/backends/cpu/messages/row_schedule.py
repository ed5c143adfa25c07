"""Build the CPU's row schedule, and the helpers that its kernels share for threads, prefetching and merging hubs."""

import numpy as np
from numpy.typing import DTypeLike

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.messages.bands import Band
from tilesparse.backends.cpu.operands import contiguous
from tilesparse.backends.cpu.traffic import aligned_if_worthwhile, prefetch_distance, should_stream
from tilesparse.formats.csr import Array
from tilesparse.formats.pieces import cut_hubs, even_tasks
from tilesparse.formats.row_schedule import OrderedRows, RowSchedule, RowTasks
from tilesparse.runtime.launch import thread_count

_TASK_WORK = 4096


def schedule_rows(rows: OrderedRows) -> RowSchedule:
    """Cut ordered rows into tasks. The schedule shares their column and entry id arrays, without copying."""
    csr, pieces = rows.csr, cut_hubs(rows.csr)
    order = np.arange(csr.rows, dtype=np.int32) if rows.order is None else rows.order
    whole = cut = RowTasks(even_tasks(csr.indptr, _TASK_WORK), csr.indptr, csr.indices, rows.entry_ids, order, order)
    hubs, indptr = pieces.hubs, pieces.csr.indptr
    if len(hubs):
        hubs[:, 0] = order[hubs[:, 0]]
        owners = np.concatenate([order, np.repeat(hubs[:, 0], hubs[:, 2])])[pieces.targets]
        targets = np.where(pieces.targets < csr.rows, owners, pieces.targets)
        cut = RowTasks(even_tasks(indptr, _TASK_WORK), indptr, csr.indices, rows.entry_ids, owners, targets)
    return RowSchedule(cut, whole, hubs, csr.rows, csr.cols, int(np.diff(indptr).max()), {})


def threads_for(schedule: RowSchedule, width: int) -> int:
    """The number of threads worth using, for `width` multiply-adds on each entry."""
    return min(1 + (schedule.nnz + 4 * schedule.rows) * max(width, 16) // traffic.WORK_PER_THREAD, thread_count())


def gathered(schedule: RowSchedule, array: Array, band: Band) -> tuple[Array, int]:
    """Prepare an operand that is gathered by column: flattened, realigned if that pays, and its prefetch distance."""
    rows = aligned_if_worthwhile(contiguous(array).reshape(len(array), -1), schedule.nnz)
    return rows.reshape(-1), prefetch_distance(rows, band.span * band.together)


def streams(result: Array, band: Band) -> bool:
    """Whether to write a result with non-temporal stores, which need every vector to be aligned."""
    return should_stream(result.reshape(len(result), -1)) and not band.is_ragged


def merged(schedule: RowSchedule, result: Array, merge: np.ufunc = np.add) -> Array:
    """Reduce each hub's spill rows into its own row, in place, and return the result without the spill rows."""
    if not len(schedule.hubs):
        return result
    with np.errstate(all="ignore"):
        result[schedule.hubs[:, 0]] = merge.reduceat(result[schedule.rows :], schedule.hubs[:, 1])
    return result[: schedule.rows]


def for_pieces(schedule: RowSchedule, result: Array) -> Array:
    """For each spill row, its hub's row of a merged result."""
    return result.take(np.repeat(schedule.hubs[:, 0], schedule.hubs[:, 2]), axis=0)


def entry_counts(schedule: RowSchedule, dtype: DTypeLike) -> Array:
    """The number of entries in each row."""
    lengths = np.empty(schedule.rows, dtype)
    lengths[schedule.whole.owners] = np.diff(schedule.whole.indptr)
    return lengths


def columns_by_entry(schedule: RowSchedule) -> Array:
    """Each entry's column."""
    indices, entry_ids = schedule.pieces.indices, schedule.pieces.entry_ids
    if entry_ids is not None and "columns" not in schedule.derived:
        columns = np.empty_like(indices)
        columns[entry_ids] = indices
        schedule.derived["columns"] = columns
    return schedule.derived.get("columns", indices)
