"""CSR helpers for the structure kernels: row lengths, prefix sums, and cutting rows into tasks."""

import numpy as np

from tilesparse.backends.cpu.simd.vectors import item
from tilesparse.formats.csr import Array, Compressed
from tilesparse.runtime.jit import kernel

TASK_WORK = 1 << 12  # entries, plus four for each row
NO_IDS = np.empty(0, np.int32)


def arrays_of(given: Compressed) -> tuple[Array, Array, Array]:
    """The pointers, indices and entry ids as a tuple for kernels. Empty entry ids stand for the identity."""
    return given.csr.indptr, given.csr.indices, NO_IDS if given.entry_ids is None else given.entry_ids


@kernel
def _measure(indptr: Array, rows: Array) -> Array:
    lengths = np.empty(len(rows), np.int64)
    for k in range(len(rows)):
        lengths[k] = item(indptr, rows[k] + 1) - item(indptr, rows[k])
    return lengths


def row_lengths(given: Compressed, rows: Array) -> Array:
    return _measure(given.csr.indptr, rows)


@kernel
def pointers_to(lengths: Array) -> Array:
    """The prefix sum of `lengths`, starting at 0."""
    indptr = np.zeros(len(lengths) + 1, np.int64)
    for k in range(len(lengths)):
        indptr[k + 1] = indptr[k] + lengths[k]
    return indptr


@kernel
def cut_tasks(indptr: Array) -> Array:
    """Pointers that cut the groups of `indptr` into tasks of about `TASK_WORK`."""
    cuts, count, groups = np.empty((indptr[-1] + 4 * len(indptr)) // TASK_WORK + 3, np.int64), 0, len(indptr) - 1
    limit = 0
    for group in range(groups):
        if indptr[group] + 4 * group >= limit:
            cuts[count], count, limit = group, count + 1, indptr[group] + 4 * group + TASK_WORK
    cuts[count] = groups
    return cuts[: count + 1]
