"""What the message-passing kernels share outside their loops: threads, traffic, and the merging of hubs."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.messages.bands import Band
from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.traffic import prefetch_distance, should_stream, well_placed
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import Walk
from tilesparse.runtime.launch import thread_count


def threads_for(walk: Walk, width: int) -> int:
    """The threads for so much work on each entry."""
    return min(1 + (walk.nnz + 4 * walk.rows) * max(width, 16) // traffic.WORK_PER_THREAD, thread_count())


def flat(array: Array | None) -> Any:
    """`flatten`, for an operand that may be absent."""
    return None if array is None else flatten(array)


def gathered(walk: Walk, array: Array | None, band: Band) -> tuple[Any, int]:
    """An operand that the entries' columns index, flat and well placed, and how far ahead to prefetch it."""
    if array is None:
        return None, 0
    rows = well_placed(flatten(array).reshape(len(array), -1), walk.nnz)
    return flatten(rows), prefetch_distance(rows, band.lanes * band.vectors * band.heads)


def streams(result: Array, band: Band) -> bool:
    """Whether to write a result past the caches, for which every vector must be aligned."""
    return not band.ragged and should_stream(result.reshape(len(result), -1))


def merged(walk: Walk, result: Array, merge: np.ufunc = np.add) -> Array:
    """The result's own rows, with each hub made from its spill rows."""
    if not len(walk.hubs):
        return result
    with np.errstate(all="ignore"):
        result[walk.hubs[:, 0]] = merge.reduceat(result[walk.rows :], walk.hubs[:, 1])
    return result[: walk.rows]


def for_pieces(walk: Walk, result: Array) -> Array:
    """For each spill row, its hub's row of a merged result."""
    return result.take(np.repeat(walk.hubs[:, 0], walk.hubs[:, 2]), axis=0)


def counts(walk: Walk, dtype: Any) -> Array:
    """The entries in each row."""
    lengths = np.empty(walk.rows, dtype)
    lengths[walk.whole.owners] = np.diff(walk.whole.indptr)
    return lengths


def columns_by_entry(walk: Walk) -> Array:
    """Each entry's column."""
    indices, entry_ids = walk.pieces.indices, walk.pieces.entry_ids
    if len(entry_ids) and "columns" not in walk.derived:
        columns = np.empty_like(indices)
        columns[entry_ids] = indices
        walk.derived["columns"] = columns
    return walk.derived.get("columns", indices)
