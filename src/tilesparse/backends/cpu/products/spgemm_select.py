"""SpGEMM that keeps only some of each row: its largest values, those above a threshold, or those under a mask.

A row is summed in an accumulator, and each sum is then offered to a heap of those that the row keeps.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.operands import concatenated, contiguous, contiguous_csr
from tilesparse.backends.cpu.products import column_sets as sets
from tilesparse.backends.cpu.products.column_sets import FLAG, NO_COLUMN, WORD, slot_of, table_size
from tilesparse.backends.cpu.products.spgemm_bins import HASH, ROW_WORK, SCAN, Bins
from tilesparse.backends.cpu.products.spgemm_numeric import add_row, value_at
from tilesparse.backends.cpu.structure.rows import pointers_to
from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, fill, inline, kernel, load, lowest_bit, parallel, store
from tilesparse.runtime.launch import launch, thread_count
from tilesparse.runtime.limits import check_fits

_APART = 64  # padding after each thread's scratch space, in items, against false sharing
_BATCH = 1 << 24  # The most entries that rows may be given room for at once. Only those that are kept take memory.
_LANES = 16


class Wrapping(NamedTuple):
    """How a sum in int64 becomes a *rank*, which is ordered as the result's own integer type is."""

    bits: int
    flip: int
    offset: int
    most: int

    @staticmethod
    def of(element: np.dtype[np.generic]) -> "Wrapping":
        """A rank is the value itself, except that uint64's are 2**63 lower."""
        size, largest = 8 * element.itemsize, 2**63 - 1
        if element.kind == "b":
            return Wrapping(-1, 0, 0, 1)
        if size == 64:
            return Wrapping(-1, -(2**63) if element.kind == "u" else 0, 0, largest)
        sign = 2 ** (size - 1) if element.kind == "i" else 0
        return Wrapping(2**size - 1, sign, sign, largest)


class Wanted(NamedTuple):
    """What to keep, where None is no limit. `threshold` is a vector of one number: a sum, or with `wrapping` a rank."""

    top_k: int | None
    threshold: Array | None
    mask: Csr | None
    wrapping: Wrapping | None


class _Factors(NamedTuple):
    """Values are by position, and None for a pattern."""

    left: Csr
    right: Csr
    a: Array | None
    b: Array | None


class _Scratch(NamedTuple):
    """Working arrays, with a row for each thread, or one thread's rows. Without a mask, the first two stay zero."""

    sums: Array
    flags: Array
    table: Array
    found: Array
    kept: Array  # columns: a heap with the worst first, once it is full
    best: Array  # their values
    buckets: Array


@inline
def _slot(scratch: _Scratch, size: int, low: int, column: int) -> int:
    """A column's place in the accumulator, which is a hash table if it has a `size`."""
    return slot_of(scratch.table, size, column) if size else column - low


@inline
def _accumulate(factors: _Factors, row: int, scratch: _Scratch, size: int, low: int, lists: bool) -> int:
    """Sum a row, and flag its columns. If it `lists` them in `found` too, it gives their number."""
    (left_ptr, inner, _), (right_ptr, indices, _), count = factors.left, factors.right, 0
    for k in range(left_ptr[row], left_ptr[row + 1]):
        weight = value_at(factors.a, k)
        for at in range(right_ptr[inner[k]], right_ptr[inner[k] + 1]):
            column = indices[at]
            slot = _slot(scratch, size, low, column)
            scratch.sums[slot] += weight * value_at(factors.b, at)
            if lists:
                scratch.found[count] = column
                count += scratch.flags[slot] == 0
                if size:
                    scratch.table[slot] = column
            scratch.flags[slot] = FLAG
    return count


@inline
def _is_worse(value: float, column: int, other: float, other_column: int) -> bool:
    """NaN counts as the largest value, and a tie goes to the lowest column."""
    is_tie = (value == other) | ((value != value) & (other != other))
    return (value < other) | ((value == value) & (other != other)) | (is_tie & (column > other_column))


@inline
def _sift_down(scratch: _Scratch, count: int, at: int, value: float, column: int) -> None:
    kept, best = scratch.kept, scratch.best
    while 2 * at + 1 < count:
        child, other = 2 * at + 1, min(2 * at + 2, count - 1)
        child += _is_worse(best[other], kept[other], best[child], kept[child])
        if _is_worse(value, column, best[child], kept[child]):
            break
        kept[at], best[at], at = kept[child], best[child], child
    kept[at], best[at] = column, value


@inline
def _offer(wanted: Wanted, scratch: _Scratch, count: int, value: float, column: int) -> int:
    """Keep a sum if it is wanted, and give the new number of those that are kept."""
    if wanted.wrapping is not None:
        bits, flip, offset, most = wanted.wrapping
        value = min(((int(value) & bits) ^ flip) - offset, most)
    if wanted.threshold is not None and not value > wanted.threshold[0]:
        return count
    if wanted.top_k is None or count < wanted.top_k:
        scratch.kept[count], scratch.best[count], count = column, value, count + 1
        if wanted.top_k is not None and count == wanted.top_k:
            for k in range(count // 2):
                at = count // 2 - 1 - k
                _sift_down(scratch, count, at, scratch.best[at], scratch.kept[at])
        return count
    if not value < scratch.best[0] and _is_worse(scratch.best[0], scratch.kept[0], value, column):
        _sift_down(scratch, count, 0, value, column)
    return count


def _at_least(sums: Array, first: int, bar: float) -> int:
    """A bit for each of a word of sums that is not below `bar`."""
    below = 0
    for offset in range(0, WORD, _LANES):
        below |= (load(sums, first + offset, _LANES) < bar).bits() << offset
    return ~below


def _nonzero(sums: Array, first: int) -> int:
    """A bit for each of a word of sums that is not 0."""
    return sum((load(sums, first + offset, _LANES) != 0).bits() << offset for offset in range(0, WORD, _LANES))


@inline
def _by_scanning(wanted: Wanted, scratch: _Scratch, low: int, span: int, has_flags: bool) -> int:
    """Offer the flagged sums, or else those that are not 0, unless vectors can rule them out. Clear all."""
    sums, count = scratch.sums, 0
    for first in range(0, span, WORD):
        word = sets.take_flags(scratch.flags, first) if has_flags else _nonzero(sums, first)
        if word:
            if wanted.wrapping is None and wanted.top_k is not None and count == wanted.top_k:
                word &= _at_least(sums, first, scratch.best[0])
            elif wanted.wrapping is None and wanted.threshold is not None:
                word &= _at_least(sums, first, wanted.threshold[0])
            while word:
                slot, word = first + lowest_bit(word), word & (word - 1)
                count = _offer(wanted, scratch, count, sums[slot], low + slot)
            for offset in tuple(range(0, WORD, _LANES)):
                store(sums, first + offset, load(sums, first + offset, _LANES).filled(0))
    return count


@inline
def _from_list(wanted: Wanted, scratch: _Scratch, columns: Array, size: int, low: int, span: int) -> int:
    """Offer the flagged sums of some columns, each once, and clear those."""
    count = 0
    for column in columns:
        if wanted.mask is None or 0 <= column - low < span:
            slot = _slot(scratch, size, low, column)
            if wanted.mask is None or scratch.flags[slot]:
                count = _offer(wanted, scratch, count, scratch.sums[slot], column)
            scratch.sums[slot], scratch.flags[slot] = 0, 0
    return count


@inline
def _choose(factors: _Factors, bins: Bins, wanted: Wanted, row: int, scratch: _Scratch) -> tuple[int, int]:
    """Fill `kept` and `best`. Gives their length, and the size of the row's hash table or 0."""
    low, span, kind, size = bins.lows[row], bins.spans[row], bins.kinds[row], 0
    if wanted.mask is not None:  # The accumulator is cleared under the mask alone, and holds anything elsewhere.
        columns = wanted.mask.indices[wanted.mask.indptr[row] : wanted.mask.indptr[row + 1]]
        if kind == HASH:
            size = table_size(len(columns))
            fill(scratch.table[:size], NO_COLUMN)
        for column in columns:
            if 0 <= column - low < span:
                slot = _slot(scratch, size, low, column)
                scratch.sums[slot], scratch.flags[slot] = 0, 0
                if size:
                    scratch.table[slot] = column
        if size:
            _accumulate(factors, row, scratch, size, low, False)
        else:  # A constant leaves the test out of the loop.
            _accumulate(factors, row, scratch, 0, low, False)
        return _from_list(wanted, scratch, columns, size, low, span), size
    if kind == SCAN:
        # Flags tell a sum of 0 from no entry, and take a third of the time. They matter only if a 0 would be kept.
        refuses_zeros = wanted.threshold is not None and wanted.threshold[0] >= 0
        may_fill = wanted.top_k is not None and bins.work[row + 1] - bins.work[row] > 4 * wanted.top_k
        if wanted.wrapping is None and (refuses_zeros or may_fill):
            for k in range(factors.left.indptr[row], factors.left.indptr[row + 1]):
                add_row(factors.right, factors.left.indices[k], value_at(factors.a, k), factors.b, scratch.sums, low)
            count = _by_scanning(wanted, scratch, low, span, False)
            if refuses_zeros or (wanted.top_k is not None and count == wanted.top_k and scratch.best[0] > 0):
                return count, 0
        _accumulate(factors, row, scratch, 0, low, False)
        return _by_scanning(wanted, scratch, low, span, True), 0
    if kind == HASH:
        size = table_size(bins.work[row + 1] - bins.work[row] - ROW_WORK)
        fill(scratch.table[:size], NO_COLUMN)
        listed = _accumulate(factors, row, scratch, size, low, True)
    else:
        listed = _accumulate(factors, row, scratch, 0, low, True)
    return _from_list(wanted, scratch, scratch.found[:listed], size, low, span), size


@kernel
def _select(
    team: Team,
    factors: _Factors,
    bins: Bins,
    wanted: Wanted,
    spaces: _Scratch,
    cuts: Array,
    room: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """Each task packs its rows at the start of their `room` in `out`, which is lengths, columns and values."""
    lengths, columns, values = out
    for task, worker in parallel(team, len(cuts) - 1):
        scratch, at = _Scratch(*[space[worker] for space in spaces]), room[cuts[task]] - room[cuts[0]]
        for row in range(cuts[task], cuts[task + 1]):
            if room[row] < room[row + 1]:
                (count, size), low = _choose(factors, bins, wanted, row, scratch), bins.lows[row]
                for k in range(count):  # The accumulator holds the values while their columns are sorted.
                    scratch.sums[_slot(scratch, size, low, scratch.kept[k])] = scratch.best[k]
                sets.sort_into(scratch.kept, columns[at : at + count], low, bins.spans[row], scratch.buckets)
                for k in range(at, at + count):
                    slot = _slot(scratch, size, low, columns[k])
                    values[k], scratch.sums[slot] = scratch.sums[slot], 0
                lengths[row], at = count, at + count


def select(
    left: Csr,
    right: Csr,
    bins: Bins,
    values: tuple[Array | None, Array | None],
    wanted: Wanted,
    dtype: np.dtype[np.generic],
) -> tuple[Csr, Array]:
    """The kept entries, sorted by row and column, and their values. The operands' are by position, and of `dtype`."""
    most = np.diff(bins.work)
    most -= ROW_WORK
    np.minimum(np.minimum(most, bins.spans, out=most), right.cols if wanted.top_k is None else wanted.top_k, out=most)
    hashed = bins.most_hashed
    if wanted.mask is not None:
        masked, wanted = np.diff(wanted.mask.indptr), wanted._replace(mask=contiguous_csr(wanted.mask))
        most, hashed = np.minimum(most, masked), int(masked[bins.kinds == HASH].max(initial=0))
    room, lengths, threads = pointers_to(most), np.zeros(left.rows, np.int64), min(bins.threads, thread_count())
    spaces = _scratch(threads, bins, hashed, int(most.max(initial=0)), dtype)
    factors = _Factors(
        contiguous_csr(left), contiguous_csr(right), *(each if each is None else contiguous(each) for each in values)
    )
    columns, sums, first, total = list[Array](), list[Array](), 0, 0
    if not left.rows:
        return Csr(room, np.empty(0, np.int32), right.cols), np.empty(0, dtype)
    while first < left.rows:
        end = max(int(room.searchsorted(room[first] + _BATCH, "right")) - 1, first + 1)
        marks = np.linspace(bins.work[first], bins.work[end], 32 * threads, endpoint=False)
        cuts = np.unique(np.append(bins.work.searchsorted(marks.astype(np.int64)), end))
        size = int(room[end] - room[first])
        out = lengths, memory.long_lived(size, np.dtype(np.int32)), memory.long_lived(size, dtype)
        launch(_select, threads, factors, bins, wanted, spaces, cuts, room, out)
        starts, counts = room[cuts[:-1]] - room[first], np.add.reduceat(lengths[:end], cuts[:-1])
        total, first = total + int(counts.sum()), end
        check_fits(2 * total * (4 + dtype.itemsize), f"a product that keeps over {total:,} entries")
        for parts, array in zip((columns, sums), out[1:], strict=True):
            parts.append(concatenated([array[at : at + count] for at, count in zip(starts, counts, strict=True)]))
    indices, kept = (parts[0] if len(parts) == 1 else concatenated(parts) for parts in (columns, sums))
    if wanted.wrapping is not None:
        kept += wanted.wrapping.offset
        kept ^= wanted.wrapping.flip
    return Csr(pointers_to(lengths), indices, right.cols), kept


def _scratch(threads: int, bins: Bins, most_hashed: int, most_kept: int, dtype: np.dtype[np.generic]) -> _Scratch:
    slots, kept = max(bins.dense_span + WORD, 4 * most_hashed + 8) + _APART, most_kept + sets.SPARE + _APART
    return _Scratch(
        np.zeros((threads, slots), dtype),
        np.zeros((threads, slots), np.uint8),
        np.empty((threads, 4 * most_hashed + _APART), np.int32),
        np.empty((threads, bins.most_listed + _APART), np.int32),
        np.empty((threads, kept), np.int32),
        np.empty((threads, kept), dtype),
        np.empty((threads, sets.BUCKETS + _APART), np.int32),
    )
