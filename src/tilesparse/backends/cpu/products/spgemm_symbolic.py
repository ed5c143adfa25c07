"""SpGEMM's symbolic passes: count each row's columns, and then write them."""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.operands import contiguous_csr
from tilesparse.backends.cpu.products import column_sets as sets
from tilesparse.backends.cpu.products.column_sets import (
    FEW,
    FLAG,
    NO_COLUMN,
    UNROLLED,
    WORD,
    list_bits,
    slot_of,
    table_size,
)
from tilesparse.backends.cpu.products.spgemm_bins import COPY, DISTINCT, HASH, HIGH, LOW, ROW_WORK, SCAN, Bins, Survey
from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime.generator import (
    Team,
    copy_items,
    count_bits,
    fill,
    in_vectors,
    inline,
    kernel,
    load,
    parallel,
    store,
)
from tilesparse.runtime.launch import launch, thread_count
from tilesparse.runtime.limits import memory_bytes

_USES_FOR_BITS = 8  # Bitmaps repay their packing from this many products per entry of the right operand.
_FEWEST_FOR_BITS = 16  # A row gets a bitmap if it has this many entries, plus one for every two words.
_LOOK_AFTER = 4  # After this many products per column of its span, test whether a row is full and can stop early.
_APART = 64  # padding after each thread's scratch space, in items, against false sharing

# Bitmaps of the right operand's densest rows, as (pointers, words). Each starts at the word with its lowest column.
BitRows = tuple[Array, Array]


class _Right(NamedTuple):
    """The right operand, with its `Survey.rows` and its `BitRows`."""

    indptr: Array
    indices: Array
    rows: Array
    bit_ptr: Array
    bits: Array


class _Scratch(NamedTuple):
    """Working arrays, with a row for each thread, or one thread's rows. The first two are zero between rows."""

    flags: Array
    words: Array
    found: Array
    table: Array
    buckets: Array


@kernel
def _pack(right: Csr, rows: Array, bit_ptr: Array, bits: Array) -> None:
    indptr, indices, _ = right
    for row in range(len(rows)):
        if bit_ptr[row] < bit_ptr[row + 1]:
            offset = bit_ptr[row] - rows[row, LOW] // WORD
            for k in range(indptr[row], indptr[row + 1]):
                column = indices[k]
                bits[offset + column // WORD] |= 1 << column % WORD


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
    _pack(right, rows, bit_ptr, bits)
    return bit_ptr, bits


@inline
def _is_full(flags: Array, words: Array, span: int) -> bool:
    count = 0
    for at in range(-(-span // WORD)):
        words[at] |= sets.take_flags(flags, at * WORD)
        count += count_bits(words[at])
    return count == span


@inline
def _by_scanning(inner: Array, right: _Right, low: int, span: int, scratch: _Scratch, wanted: bool) -> int:
    """Mark a row's columns by flags or by ORing bitmaps, then scan them in order. Only if `wanted` are they listed."""
    (indptr, indices, rows, bit_ptr, bits), (flags, words, found) = right, scratch[:3]
    count, marked, limit = 0, 0, _LOOK_AFTER * (span + WORD)
    for k in range(len(inner)):
        if marked > limit:
            if _is_full(flags, words, span):
                break
            limit *= 2
        row = inner[k]
        marked += indptr[row + 1] - indptr[row]
        if len(bits) and bit_ptr[row] < bit_ptr[row + 1]:
            source, target = bits[bit_ptr[row] :], words[(rows.reshape(-1, 3)[row, LOW] - low) // WORD :]
            for lanes, starts in in_vectors(bit_ptr[row + 1] - bit_ptr[row], 8):
                for at in starts:
                    store(target, at, load(target, at, lanes) | load(source, at, lanes))
        else:
            first = indptr[row]
            for some, starts in in_vectors(indptr[row + 1] - first, UNROLLED):
                for at in starts:
                    for column in [indices[first + at + step] for step in range(some)]:
                        flags[column - low] = FLAG
    for at in range(-(-span // WORD)):
        word, words[at] = sets.take_flags(flags, at * WORD) | words[at], 0
        if wanted and word:
            count = list_bits(word, low + at * WORD, found, count)
        else:
            count += count_bits(word)
    return count


@inline
def _by_listing(inner: Array, right: _Right, low: int, flags: Array, found: Array) -> int:
    """List a row's distinct columns in order of first appearance, with flags to spot repeats."""
    indptr, indices, count = right.indptr, right.indices, 0
    for k in range(len(inner)):
        for at in range(indptr[inner[k]], indptr[inner[k] + 1]):
            column = indices[at]
            found[count] = column
            count += flags[column - low] == 0
            flags[column - low] = FLAG
    for k in range(count):
        flags[found[k] - low] = 0
    return count


@inline
def _by_hashing(inner: Array, right: _Right, bound: int, table: Array, found: Array) -> int:
    indptr, indices, size, count = right.indptr, right.indices, table_size(bound), 0
    fill(table[:size], NO_COLUMN)
    for k in range(len(inner)):
        for at in range(indptr[inner[k]], indptr[inner[k] + 1]):
            column = indices[at]
            slot = slot_of(table, size, column)
            found[count] = column
            count += table[slot] == NO_COLUMN
            table[slot] = column
    return count


@inline
def _by_sorting(inner: Array, right: _Right, found: Array, wanted: bool) -> int:
    """For at most `FEW` products. It avoids branching on the right operand's row lengths, which are unpredictable."""
    indptr, indices, products, count = right.indptr, right.indices, 0, 0
    for k in range(len(inner)):
        first, end = indptr[inner[k]], indptr[inner[k] + 1]
        if first + FEW <= len(indices):
            sets.copy_few(indices, first, found, products)
        else:
            for at in range(first, end):
                found[products + at - first] = indices[at]
        products += end - first
    is_new = sets.sort_few(found, products)
    if wanted:
        for k in tuple(range(FEW)):
            found[count] = found[k]
            count += is_new >> k & 1
    return count_bits(is_new)


@kernel
def _visit(
    team: Team, left: Csr, right: _Right, bins: Bins, spaces: _Scratch, result: Csr, *, wanted: bool, sort: bool
) -> None:
    """Write each row's columns if they are `wanted`, and otherwise put its count in `result.indptr[row + 1]`."""
    indptr, indices, _ = result
    for task, worker in parallel(team, len(bins.task_ptr) - 1):
        scratch, end = _Scratch(*[space[worker] for space in spaces]), bins.task_ptr[task + 1]
        found = scratch.found
        for row in range(bins.task_ptr[task], end):
            inner, kind, low = left.indices[left.indptr[row] : left.indptr[row + 1]], bins.kinds[row], bins.lows[row]
            target = indices[indptr[row] : indptr[row + 1]] if wanted else indices
            products, is_sorted = bins.work[row + 1] - bins.work[row] - ROW_WORK, kind == SCAN
            if products <= FEW:
                count, is_sorted = _by_sorting(inner, right, found, wanted), True
            elif not wanted and len(inner) == 1 and right.rows[inner[0], DISTINCT] >= 0:
                count = right.rows[inner[0], DISTINCT]
            elif wanted and kind == COPY:
                copy_items(right.indices[right.indptr[inner[0]] :], target)
                continue
            elif kind == SCAN:
                count = _by_scanning(inner, right, low, bins.spans[row], scratch, wanted)
            elif kind == HASH:
                count = _by_hashing(inner, right, len(target) or products, scratch.table, found)
            else:
                count = _by_listing(inner, right, low, scratch.flags, found)
            if not wanted:
                indptr[row + 1] = count
            elif sort and not is_sorted:
                sets.sort_into(found, target, low, bins.spans[row], scratch.buckets)
            elif count <= FEW <= indptr[end] - indptr[row]:  # This task's next rows overwrite the excess.
                sets.copy_few(found, 0, indices, indptr[row])
            else:
                copy_items(found, target)


def visit(left: Csr, right: Csr, survey: Survey, bins: Bins, packed: BitRows, result: Csr, *, sort: bool) -> None:
    """One symbolic pass: write the result's columns, or if its `indices` is empty, each row's count in `indptr[1:]`."""
    threads, words = min(bins.threads, thread_count()), -(-bins.dense_span // WORD)
    spaces = _Scratch(
        np.zeros((threads, words * WORD + _APART), np.uint8),
        np.zeros((threads, words + _APART), np.int64),
        np.empty((threads, bins.most_listed + sets.SPARE + _APART), np.int32),
        np.empty((threads, 4 * bins.most_hashed + _APART), np.int32),
        np.empty((threads, sets.BUCKETS + _APART), np.int32),
    )
    operands = contiguous_csr(left), _Right(*contiguous_csr(right)[:2], survey.rows, *packed)
    launch(_visit, threads, *operands, bins, spaces, result, wanted=result.nnz > 0, sort=sort)
