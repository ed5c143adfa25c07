"""SpGEMM's symbolic passes: count each row's columns, and then write them."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.products import column_sets as sets
from tilesparse.backends.cpu.products.column_sets import (
    FEW,
    FLAG,
    NO_COLUMN,
    WORD,
    count_bits,
    list_bits,
    slot_of,
    table_size,
)
from tilesparse.backends.cpu.products.spgemm_bins import (
    COPY,
    DISTINCT,
    HASH,
    HIGH,
    LOW,
    ROW_WORK,
    SCAN,
    Bins,
    Survey,
    arrays_of,
)
from tilesparse.backends.cpu.simd.vectors import item, onward
from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime.jit import hot, inline, kernel
from tilesparse.runtime.launch import Team, launch, thread_count
from tilesparse.runtime.limits import memory_bytes
from tilesparse.runtime.parallel import parallel

_USES_FOR_BITS = 8  # Bitmaps repay their packing from this many products per entry of the right operand.
_FEWEST_FOR_BITS = 16  # A row gets a bitmap if it has this many entries, plus one for every two words.
_LOOK_AFTER = 4  # After this many products per column of its span, test whether a row is full and can stop early.
_APART = 64  # padding after each thread's scratch space, in items, against false sharing

# Bitmaps of the right operand's densest rows, as (pointers, words). Each starts at the word with its lowest column.
BitRows = tuple[Array, Array]


@kernel
def _pack(right: Any, rows: Array, bit_ptr: Array, bits: Array) -> None:
    indptr, indices = right
    for row in range(len(rows)):
        if bit_ptr[row] < bit_ptr[row + 1]:
            offset = bit_ptr[row] - rows[row, LOW] // WORD
            for k in range(indptr[row], indptr[row + 1]):
                column = np.uint32(item(indices, k))
                bits[np.uint64(offset + column // WORD)] |= 1 << column % WORD


def bit_rows(right: Csr, survey: Survey, bins: Bins) -> BitRows:
    """Pack the bitmaps. They are no larger than the result's values, and are freed before those are allocated."""
    if bins.uncounted < _USES_FOR_BITS * right.nnz or not bins.least:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    rows, density = survey.rows, 0.5
    words, budget = rows[:, HIGH] // WORD - rows[:, LOW] // WORD + 1, min(4 * bins.least, memory_bytes() // 8)
    words[rows[:, DISTINCT] < _FEWEST_FOR_BITS] = 0
    while True:
        words[rows[:, DISTINCT] < _FEWEST_FOR_BITS + np.float32(density) * words] = 0
        if 8 * words.sum() <= budget:
            break
        density *= 1.25
    bit_ptr = np.zeros(right.rows + 1, np.int64)
    bits = np.zeros(np.cumsum(words, out=bit_ptr[1:])[-1], np.int64)
    _pack(arrays_of(right), rows, bit_ptr, bits)
    return bit_ptr, bits


@hot
def _is_full(flags: Array, words: Array, span: int) -> bool:
    count = 0
    for at in range(-(-span // WORD)):
        words[at] |= sets.take_flags(flags, at * WORD)
        count += count_bits(words[at])
    return count == span


@inline
def _by_scanning(inner: Array, right: Any, low: int, span: int, scratch: Any, wanted: bool) -> int:
    """Mark a row's columns by flags or by ORing bitmaps, then scan them in order. Only if `wanted` are they listed."""
    (indptr, indices, rows, bit_ptr, bits), (flags, words, found) = right, scratch[:3]
    own, count, marked, limit = onward(flags, -low), 0, 0, _LOOK_AFTER * (span + WORD)
    for k in range(len(inner)):
        if marked > limit:
            if _is_full(flags, words, span):
                break
            limit *= 2
        row = np.int64(inner[k])
        marked += item(indptr, row + 1) - item(indptr, row)
        if len(bits) and item(bit_ptr, row) < item(bit_ptr, row + 1):
            source, target = onward(bits, item(bit_ptr, row)), onward(words, (item(rows, 3 * row + LOW) - low) // WORD)
            for word in range(item(bit_ptr, row + 1) - item(bit_ptr, row)):
                target[word] |= source[word]
        else:
            for at in range(item(indptr, row), item(indptr, row + 1)):
                own[np.uint32(item(indices, at))] = FLAG
    for at in range(-(-span // WORD)):
        word, words[at] = sets.take_flags(flags, at * WORD) | words[at], 0
        if wanted and word:
            count = list_bits(word, low + at * WORD, found, count)
        else:
            count += count_bits(word)
    return count


@inline
def _by_listing(inner: Array, right: Any, low: int, flags: Array, found: Array) -> int:
    """List a row's distinct columns in order of first appearance, with flags to spot repeats."""
    indptr, indices, own, count = right[0], right[1], onward(flags, -low), 0
    for k in range(len(inner)):
        for at in range(item(indptr, inner[k]), item(indptr, inner[k] + 1)):
            column = item(indices, at)
            found[np.uint64(count)] = column
            count += item(own, column) == 0
            own[np.uint32(column)] = FLAG
    for k in range(count):
        own[np.uint32(found[k])] = 0
    return count


@inline
def _by_hashing(inner: Array, right: Any, bound: int, table: Array, found: Array) -> int:
    indptr, indices, size, count = right[0], right[1], table_size(bound), 0
    for at in range(size):
        table[at] = NO_COLUMN
    for k in range(len(inner)):
        for at in range(item(indptr, inner[k]), item(indptr, inner[k] + 1)):
            column = item(indices, at)
            slot = slot_of(table, size, column)
            found[np.uint64(count)] = column
            count += item(table, slot) == NO_COLUMN
            table[np.uint64(slot)] = column
    return count


@inline
def _by_sorting(inner: Array, right: Any, found: Array, wanted: bool) -> int:
    """For at most `FEW` products. It avoids branching on the right operand's row lengths, which are unpredictable."""
    indptr, indices, products, count = right[0], right[1], 0, 0
    for k in range(len(inner)):
        first, end = item(indptr, inner[k]), item(indptr, inner[k] + 1)
        if first + FEW <= len(indices):
            sets.copy_few(indices, first, found, products)
        else:
            sets.copy_columns(indices[first:], found[products : products + end - first])
        products += end - first
    is_new = sets.sort_few(found, products)
    if wanted:
        for k in range(FEW):
            found[np.uint64(count)] = found[k]
            count += is_new >> k & 1
    return count_bits(is_new)  # type: ignore[no-any-return]


@hot
def _visit_task(
    task: int, worker: int, left: Any, right: Any, bins: Any, spaces: Any, indptr: Array, indices: Array, sort: bool
) -> None:
    """Write the columns of a task's rows, or if `indices` is empty, put each row's count in `indptr[row + 1]`."""
    (task_ptr, work, lows, spans, kinds), wanted = bins, len(indices) > 0
    flags, found, table = spaces[0][worker], spaces[2][worker], spaces[3][worker]
    for row in range(task_ptr[task], task_ptr[task + 1]):
        inner, kind, low = left[1][left[0][row] : left[0][row + 1]], kinds[row], lows[row]
        target = indices[indptr[row] : indptr[row + 1]] if wanted else indices
        products, is_sorted = work[row + 1] - work[row] - ROW_WORK, kind == SCAN
        if products <= FEW:
            count, is_sorted = _by_sorting(inner, right, found, wanted), True
        elif not wanted and len(inner) == 1 and right[2][inner[0], DISTINCT] >= 0:
            count = right[2][inner[0], DISTINCT]
        elif kind == COPY:
            sets.copy_columns(right[1][right[0][inner[0]] :], target)
            continue
        elif kind == SCAN:
            count = _by_scanning(inner, right, low, spans[row], (flags, spaces[1][worker], found), wanted)
        elif kind == HASH:
            count = _by_hashing(inner, right, len(target) or products, table, found)
        else:
            count = _by_listing(inner, right, low, flags, found)
        if not wanted:
            indptr[row + 1] = count
        elif sort and not is_sorted:
            sets.sort_into(found, target, low, spans[row], spaces[4][worker])
        elif count <= FEW <= indptr[task_ptr[task + 1]] - indptr[row]:  # This task's next rows overwrite the excess.
            sets.copy_few(found, 0, indices, indptr[row])
        else:
            sets.copy_columns(found, target)


_visit_tasks = parallel(_visit_task)


@kernel
def _visit(
    team: Team, left: Any, right: Any, bins: Any, spaces: Any, indptr: Array, indices: Array, sort: bool
) -> None:
    _visit_tasks(team, len(bins[0]) - 1, (left, right, bins, spaces, indptr, indices, sort))


def visit(left: Csr, right: Csr, survey: Survey, bins: Bins, packed: BitRows, result: Csr, *, sort: bool) -> None:
    """One symbolic pass: write the result's columns, or if its `indices` is empty, each row's count in `indptr[1:]`."""
    threads, words = min(bins.threads, thread_count()), -(-bins.dense_span // WORD)
    spaces = (
        np.zeros((threads, words * WORD + _APART), np.uint8),
        np.zeros((threads, words + _APART), np.int64),
        np.empty((threads, bins.most_listed + sets.SPARE + _APART), np.int32),
        np.empty((threads, 4 * bins.most_hashed + _APART), np.int32),
        np.empty((threads, sets.BUCKETS + _APART), np.int32),
    )
    operands = arrays_of(left), (*arrays_of(right), survey.rows, *packed)
    launch(_visit, threads, *operands, bins[:5], spaces, result.indptr, result.indices, sort)
