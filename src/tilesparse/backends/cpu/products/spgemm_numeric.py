"""SpGEMM's numeric pass and its gradient, given the result's columns. Terms add in the left operand's order."""

from collections.abc import Callable
from typing import cast

import numpy as np

from tilesparse.backends.cpu.operands import contiguous, contiguous_csr
from tilesparse.backends.cpu.products.column_sets import NO_COLUMN, UNROLLED, slot_of, table_size
from tilesparse.backends.cpu.products.spgemm_bins import HASH, Bins
from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, fill, in_vectors, inline, kernel, parallel
from tilesparse.runtime.launch import launch, thread_count

_APART = 64  # padding after each thread's scratch space, in items, against false sharing


Structures = tuple[Csr, Csr, Csr]  # of the left operand, the right one and the result


def value_at(values: Array | None, at: int) -> float:
    """`values[at]`, or 1 for a pattern."""
    return 1 if values is None else cast(float, values[at])


@inline
def add_row(right: Csr, row: int, factor: float, b: Array | None, sums: Array, low: int) -> None:
    """Add a multiple of a row of the right operand to a dense accumulator that begins at column `low`."""
    first = right.indptr[row]
    for some, starts in in_vectors(right.indptr[row + 1] - first, UNROLLED):
        for start in starts:
            at = first + start
            for slot, term in [(right.indices[at + k] - low, factor * value_at(b, at + k)) for k in range(some)]:
                sums[slot] += term


@inline
def _index(columns: Array, table: Array) -> int:
    """Build a hash table of a row's columns, and return its size."""
    size = table_size(len(columns))
    fill(table[:size], NO_COLUMN)
    for k in range(len(columns)):
        table[slot_of(table, size, columns[k])] = columns[k]
    return size


@kernel
def multiply_kernel(
    team: Team,
    structures: Structures,
    bins: Bins,
    spaces: tuple[Array, Array],
    a: Array | None,
    b: Array | None,
    c: Array,
    *,
    is_partial: bool,
) -> None:
    """Compute the result's values `c` from the operands' `a` and `b`, each row in a hash table or a dense array.

    A result that `is_partial` lacks some columns. Their sums stay in the accumulator, so each row first clears its own.
    """
    (left_ptr, inner, _), (right_ptr, indices, _), (indptr, result, _) = structures
    for task, worker in parallel(team, len(bins.task_ptr) - 1):
        sums, table = spaces[0][worker], spaces[1][worker]
        for row in range(bins.task_ptr[task], bins.task_ptr[task + 1]):
            columns, target, low = result[indptr[row] : indptr[row + 1]], c[indptr[row] :], bins.lows[row]
            if bins.kinds[row] == HASH:
                size = _index(columns, table)
                if is_partial:
                    fill(sums[:size], 0)
                for k in range(left_ptr[row], left_ptr[row + 1]):
                    factor = value_at(a, k)
                    for at in range(right_ptr[inner[k]], right_ptr[inner[k] + 1]):
                        sums[slot_of(table, size, indices[at])] += factor * value_at(b, at)
                for k in range(len(columns)):
                    slot = slot_of(table, size, columns[k])
                    target[k], sums[slot] = sums[slot], 0
                continue
            for k in range(len(columns) if is_partial else 0):
                sums[columns[k] - low] = 0
            for k in range(left_ptr[row], left_ptr[row + 1]):
                add_row(structures[1], inner[k], value_at(a, k), b, sums, low)
            for k in range(len(columns)):
                slot = columns[k] - low
                target[k], sums[slot] = sums[slot], 0


@kernel
def gradient_kernel(
    team: Team,
    structures: Structures,
    bins: Bins,
    spaces: tuple[Array, Array],
    c: Array,
    b: Array | None,
    a: Array,
    *,
    is_partial: bool,
) -> None:
    """Compute the left operand's gradient `a`: for its entry (i, k), the sum over j of `c[i, j] * b[k, j]`.

    Each row of `c` is spread into the accumulator, for dot products with rows of `b`.
    """
    (left_ptr, inner, _), (right_ptr, indices, _), (indptr, result, _) = structures
    for task, worker in parallel(team, len(bins.task_ptr) - 1):
        held, table = spaces[0][worker], spaces[1][worker]
        for row in range(bins.task_ptr[task], bins.task_ptr[task + 1]):
            columns, source, low = result[indptr[row] : indptr[row + 1]], c[indptr[row] :], bins.lows[row]
            size = _index(columns, table) if bins.kinds[row] == HASH else 0
            for k in range(len(columns)):
                held[slot_of(table, size, columns[k]) if size else columns[k] - low] = source[k]
            for k in range(left_ptr[row], left_ptr[row + 1]):
                total = a.dtype.type(0)
                for at in range(right_ptr[inner[k]], right_ptr[inner[k] + 1]):
                    slope = held[slot_of(table, size, indices[at]) if size else indices[at] - low]
                    if not is_partial or slope != 0:  # A column that was left out must not meet an infinity.
                        total += slope * value_at(b, at)
                a[k] = total
            for k in range(len(columns) if is_partial else 0):
                held[slot_of(table, size, columns[k]) if size else columns[k] - low] = 0


def numeric_pass(
    function: Callable[..., None],
    structures: Structures,
    bins: Bins,
    first: Array,
    b: Array,
    count: int,
    is_partial: bool,
) -> Array:
    """Run `multiply_kernel` or `gradient_kernel` for `count` output values. A pattern's values are an empty array."""
    threads, slots = min(bins.threads, thread_count()), 4 * bins.most_hashed + _APART
    sums = np.zeros((threads, max(bins.dense_span + _APART, slots)), b.dtype)
    spaces, found = (sums, np.empty((threads, slots), np.int32)), memory.long_lived(count, b.dtype)
    values = (contiguous(each) if len(each) else None for each in (first, b))
    launch(
        function, threads, tuple(map(contiguous_csr, structures)), bins, spaces, *values, found, is_partial=is_partial
    )
    return found
