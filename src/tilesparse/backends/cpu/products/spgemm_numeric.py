"""SpGEMM's numeric pass and its gradient, given the result's columns. Terms add in the left operand's order."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.products.column_sets import NO_COLUMN, slot_of, table_size
from tilesparse.backends.cpu.products.spgemm_bins import HASH, Bins, arrays_of
from tilesparse.backends.cpu.simd.vectors import item, onward
from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, inline, kernel
from tilesparse.runtime.launch import Team, launch, thread_count
from tilesparse.runtime.parallel import parallel

_APART = 64  # padding after each thread's scratch space, in items, against false sharing


@inline
def _value(values: Array, at: int) -> Any:
    """`values[at]`, or 1 for a pattern, whose values are an empty array."""
    return item(values, at) if len(values) else values.dtype.type(1)


@inline
def _index(columns: Array, table: Array) -> int:
    """Build a hash table of a row's columns, and return its size."""
    size = table_size(len(columns))
    for at in range(size):
        table[at] = NO_COLUMN
    for k in range(len(columns)):
        table[np.uint64(slot_of(table, size, columns[k]))] = columns[k]
    return size


@hot
def _multiply_task(
    task: int, worker: int, structures: Any, bins: Any, spaces: Any, a: Array, b: Array, c: Array
) -> None:
    """Accumulate a task's output rows, each in a hash table or a dense accumulator."""
    (left_ptr, inner), (right_ptr, indices), (indptr, result) = structures
    task_ptr, lows, kinds, sums, table = bins[0], bins[2], bins[4], spaces[0][worker], spaces[1][worker]
    for row in range(task_ptr[task], task_ptr[task + 1]):
        columns, target = result[indptr[row] : indptr[row + 1]], onward(c, indptr[row])
        if kinds[row] == HASH:
            size = _index(columns, table)
            for k in range(left_ptr[row], left_ptr[row + 1]):
                factor = _value(a, k)
                for at in range(item(right_ptr, item(inner, k)), item(right_ptr, item(inner, k) + 1)):
                    sums[np.uint64(slot_of(table, size, item(indices, at)))] += factor * _value(b, at)
            for k in range(len(columns)):
                slot = np.uint64(slot_of(table, size, columns[k]))
                target[k], sums[slot] = sums[slot], 0
            continue
        dense = onward(sums, -np.int64(lows[row]))
        for k in range(left_ptr[row], left_ptr[row + 1]):
            factor, first, end = _value(a, k), item(right_ptr, item(inner, k)), item(right_ptr, item(inner, k) + 1)
            if len(b):
                for at in range(first, end):
                    dense[np.uint32(item(indices, at))] += factor * item(b, at)
            else:
                for at in range(first, end):
                    dense[np.uint32(item(indices, at))] += factor
        for k in range(len(columns)):
            column = np.uint32(columns[k])
            target[k], dense[column] = dense[column], 0


@hot
def _gradient_task(
    task: int, worker: int, structures: Any, bins: Any, spaces: Any, c: Array, b: Array, a: Array
) -> None:
    """For each row of a task, spread its gradient `c` into the accumulator, and take dot products with rows of `b`."""
    (left_ptr, inner), (right_ptr, indices), (indptr, result) = structures
    task_ptr, lows, kinds, held, table = bins[0], bins[2], bins[4], spaces[0][worker], spaces[1][worker]
    for row in range(task_ptr[task], task_ptr[task + 1]):
        columns, source, low = result[indptr[row] : indptr[row + 1]], onward(c, indptr[row]), np.int64(lows[row])
        size = _index(columns, table) if kinds[row] == HASH else 0
        for k in range(len(columns)):
            held[np.uint64(slot_of(table, size, columns[k]) if size else columns[k] - low)] = source[k]
        for k in range(left_ptr[row], left_ptr[row + 1]):
            total = a.dtype.type(0)
            for at in range(item(right_ptr, item(inner, k)), item(right_ptr, item(inner, k) + 1)):
                column = item(indices, at)
                total += item(held, slot_of(table, size, column) if size else column - low) * _value(b, at)
            a[k] = total


_multiply_tasks, _gradient_tasks = parallel(_multiply_task), parallel(_gradient_task)


@kernel
def multiply_kernel(team: Team, structures: Any, bins: Any, spaces: Any, a: Array, b: Array, c: Array) -> None:
    """Compute the result's values `c` from the operands' values `a` and `b`."""
    _multiply_tasks(team, len(bins[0]) - 1, (structures, bins, spaces, a, b, c))


@kernel
def gradient_kernel(team: Team, structures: Any, bins: Any, spaces: Any, c: Array, b: Array, a: Array) -> None:
    """Compute the left operand's gradient `a`: for its entry (i, k), the sum over j of `c[i, j] * b[k, j]`."""
    _gradient_tasks(team, len(bins[0]) - 1, (structures, bins, spaces, c, b, a))


def numeric_pass(function: Any, structures: tuple[Csr, ...], bins: Bins, first: Array, b: Array, count: int) -> Array:
    """Run `multiply_kernel` or `gradient_kernel` for `count` output values. A pattern's values are an empty array."""
    threads, slots = min(bins.threads, thread_count()), 4 * bins.most_hashed + _APART
    sums = np.zeros((threads, max(bins.dense_span + _APART, slots)), b.dtype)
    spaces, found = (sums, np.empty((threads, slots), np.int32)), memory.long_lived(count, b.dtype)
    launch(function, threads, tuple(map(arrays_of, structures)), bins[:5], spaces, flatten(first), flatten(b), found)
    return found
