"""CSR helpers for the structure kernels: row lengths, prefix sums, and cutting rows into tasks."""

import numpy as np

from tilesparse.formats.csr import Array, Compressed
from tilesparse.runtime.generator import kernel

TASK_WORK = 1 << 12  # entries, plus four for each row


@kernel
def _measure(indptr: Array, rows: Array, lengths: Array) -> None:
    for k in range(len(rows)):
        lengths[k] = indptr[rows[k] + 1] - indptr[rows[k]]


def row_lengths(given: Compressed, rows: Array) -> Array:
    lengths = np.empty(len(rows), np.int64)
    _measure(given.csr.indptr, rows, lengths)
    return lengths


@kernel
def _accumulate(lengths: Array, indptr: Array) -> None:
    total = indptr[0] = 0
    for k in range(len(lengths)):
        total = indptr[k + 1] = total + lengths[k]


def pointers_to(lengths: Array) -> Array:
    """The prefix sum of `lengths`, starting at 0."""
    indptr = np.empty(len(lengths) + 1, np.int64)
    _accumulate(lengths, indptr)
    return indptr


@kernel
def _cut(indptr: Array, cuts: Array) -> int:
    count, limit, groups = 0, 0, len(indptr) - 1
    for group in range(groups):
        if indptr[group] + 4 * group >= limit:
            cuts[count], count, limit = group, count + 1, indptr[group] + 4 * group + TASK_WORK
    cuts[count] = groups
    return count


def cut_tasks(indptr: Array) -> Array:
    """Pointers that cut the groups of `indptr` into tasks of about `TASK_WORK`."""
    cuts = np.empty((int(indptr[-1]) + 4 * len(indptr)) // TASK_WORK + 3, np.int64)
    return cuts[: _cut(indptr, cuts) + 1]
