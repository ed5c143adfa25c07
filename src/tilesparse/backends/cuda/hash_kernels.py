"""Hash SpGEMM kernels: a *team* of threads computes an output row, in its own hash table of a power-of-two size.

The team splits into groups of `across` threads. A group takes an entry of the left operand, and its threads share the
matching row of the right one. Every thread of a block reaches every barrier, even if it has no row. The grid may be
larger than the `blocks` that have work.
"""

from typing import Any

import numpy as np
from numba import cuda, int32

NO_COLUMN = 2**31 - 1
OVERFLOWED = -(2**40)  # Added to a row's count when its table is full, which makes the count negative.
_GOLDEN = 0x9E3779B9


@cuda.jit(device=True)
def _claim(keys: Any, first: int, size: int, column: int, patience: int) -> tuple[int, bool]:
    """Find or insert a column by linear probing: its slot, or -1 after `patience` probes, and whether it is new."""
    at = np.int64(np.uint64(np.int64(column) * _GOLDEN & 0xFFFFFFFF) * np.uint64(size) >> np.uint64(32))
    for _ in range(patience):
        held = keys[first + at]
        if held == NO_COLUMN:
            held = cuda.atomic.cas(keys, first + at, NO_COLUMN, column)
        if held == NO_COLUMN or held == column:  # noqa: SIM109
            return int(at), held == NO_COLUMN
        at = (at + 1) & (size - 1)
    return -1, False


@cuda.jit(device=True)
def _sort(keys: Any, first: int, size: int, member: int, team: int) -> None:
    """Sort a table by a bitonic network. Free slots go to the end."""
    length = 2
    while length <= size:
        step = length // 2
        while step:
            for pair in range(member, size // 2, team):
                low = 2 * pair - (pair & (step - 1))
                left, right = keys[first + low], keys[first + low + step]
                if (left > right) == (low & length == 0):
                    keys[first + low], keys[first + low + step] = right, left
            cuda.syncthreads()
            step //= 2
        length *= 2


@cuda.jit(device=True)
def _find_columns(keys: Any, offset: int, job: Any, operands: Any, indptr: Any, indices: Any) -> None:
    """Write each row's sorted columns, or if `indices` is empty, add its count to `indptr[row + 1]`."""
    (rows, size, team, across, patience, blocks), (left_ptr, inner, right_ptr, columns) = job, operands
    teams, member = cuda.blockDim.x // team, cuda.threadIdx.x % team
    first = offset + cuda.threadIdx.x // team * size
    for lead in range(cuda.blockIdx.x * teams, len(rows) if cuda.blockIdx.x < blocks else 0, blocks * teams):
        item = lead + cuda.threadIdx.x // team
        for slot in range(member, size, team):
            keys[first + slot] = NO_COLUMN
        cuda.syncthreads()
        if item < len(rows):
            row, count = rows[item], 0
            for k in range(left_ptr[row] + member // across, left_ptr[row + 1], team // across):
                for at in range(right_ptr[inner[k]] + member % across, right_ptr[inner[k] + 1], across):
                    if count < 0:
                        break
                    slot, is_new = _claim(keys, first, size, columns[at], patience)
                    count += OVERFLOWED if slot < 0 else int(is_new)
            if count and not len(indices):
                cuda.atomic.add(indptr, row + 1, count)
        cuda.syncthreads()
        if len(indices):
            _sort(keys, first, size, member, team)
            if item < len(rows):
                start = indptr[rows[item]]
                for slot in range(member, indptr[rows[item] + 1] - start, team):
                    indices[start + slot] = keys[first + slot]
            cuda.syncthreads()


@cuda.jit(device=True)
def _numeric_pass(
    keys: Any, sums: Any, offsets: Any, job: Any, operands: Any, result: Any, values: Any, is_gradient: bool
) -> None:
    """Accumulate the products of `a` and `b` in `c`, or if `is_gradient`, those of `c` and `b` in `a`."""
    (rows, size, team, across, _, blocks), (left_ptr, inner, right_ptr, columns) = job, operands
    (indptr, indices), (a, b, c) = result, values
    teams, member, own = cuda.blockDim.x // team, cuda.threadIdx.x % team, cuda.threadIdx.x // team * size
    first, first_sum = offsets[0] + own, offsets[1] + own
    for lead in range(cuda.blockIdx.x * teams, len(rows) if cuda.blockIdx.x < blocks else 0, blocks * teams):
        item = lead + cuda.threadIdx.x // team
        row, is_busy = rows[min(item, len(rows) - 1)], item < len(rows)
        for slot in range(member, size, team):
            keys[first + slot], sums[first_sum + slot] = NO_COLUMN, 0
        cuda.syncthreads()
        if is_busy and is_gradient:
            for at in range(indptr[row] + member, indptr[row + 1], team):
                sums[first_sum + _claim(keys, first, size, indices[at], size)[0]] = c[at]
        cuda.syncthreads()
        if is_busy:
            for k in range(left_ptr[row] + member // across, left_ptr[row + 1], team // across):
                total = a.dtype.type(0)
                for at in range(right_ptr[inner[k]] + member % across, right_ptr[inner[k] + 1], across):
                    slot = first_sum + _claim(keys, first, size, columns[at], size)[0]
                    if is_gradient:
                        total += sums[slot] * b[at]
                    else:
                        cuda.atomic.add(sums, slot, a[k] * b[at])
                if is_gradient:
                    cuda.atomic.add(a, k, total)
        cuda.syncthreads()
        if is_busy and not is_gradient:
            for at in range(indptr[row] + member, indptr[row + 1], team):
                c[at] = sums[first_sum + _claim(keys, first, size, indices[at], size)[0]]
        cuda.syncthreads()


@cuda.jit
def find_in_shared(job: Any, operands: Any, indptr: Any, indices: Any) -> None:
    """The symbolic pass, with the tables in shared memory."""
    _find_columns(cuda.shared.array(0, int32), 0, job, operands, indptr, indices)


@cuda.jit
def find_in_global(job: Any, operands: Any, indptr: Any, indices: Any, keys: Any) -> None:
    """The symbolic pass, with a table in global memory, in `keys`, for each block."""
    _find_columns(keys, cuda.blockIdx.x * job[1], job, operands, indptr, indices)


@cuda.jit
def numeric_in_shared(job: Any, operands: Any, result: Any, values: Any, is_gradient: bool) -> None:
    """The numeric pass in shared memory. Both dynamic arrays alias its start, so the keys are offset past the sums."""
    keys, sums = cuda.shared.array(0, int32), cuda.shared.array(0, values[0].dtype)
    offset = cuda.blockDim.x // job[2] * job[1] * (values[0].itemsize // 4)
    _numeric_pass(keys, sums, (offset, 0), job, operands, result, values, is_gradient)


@cuda.jit
def numeric_in_global(
    job: Any, operands: Any, result: Any, values: Any, is_gradient: bool, keys: Any, sums: Any
) -> None:
    """The numeric pass, with a table in global memory, in `keys` and `sums`, for each block."""
    offset = cuda.blockIdx.x * job[1]
    _numeric_pass(keys, sums, (offset, offset), job, operands, result, values, is_gradient)
