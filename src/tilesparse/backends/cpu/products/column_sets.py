"""Sets of columns for SpGEMM's accumulators: byte flags, bitmaps, a hash table, and sorting."""

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import (
    broadcast,
    constant,
    copy_items,
    count_bits,
    fill,
    inline,
    load,
    lowest_bit,
    shuffle,
    store,
    where,
)

WORD = 64  # columns in a bitmap word
FLAG = 0x80  # A set flag. Vector instructions collect each byte's highest bit into a mask.
NO_COLUMN = 2**31 - 1
UNROLLED = 4  # products in a step of the innermost loops

_GOLDEN = 0x9E3779B9
_RANKED_AT_ONCE = 16
_MOST_RANKED = 192  # Up to about this length, a vectorised rank sort, which compares all pairs, is quickest.
_DIGIT = 9  # bits in each pass of the radix sort
BUCKETS = 1 << _DIGIT
FEW = 16  # columns that are sorted in registers
SPARE = max(_RANKED_AT_ONCE, 2 * FEW)  # Extra room that a list of columns needs, for whole-vector accesses.


def take_flags(flags: Array, start: int) -> int:
    """Pack the `WORD` byte flags from `start` into the bits of a word, and clear them."""
    found = load(flags, start, WORD)
    store(flags, start, found.filled(0))
    return (found.view(np.int8) < 0).bits()


@inline
def list_bits(word: int, first: int, found: Array, count: int) -> int:
    """Append a bitmap word's columns to `found[:count]`. It writes four at a time, past the end, to save branches."""
    end = count + count_bits(word)
    while True:
        for k in tuple(range(4)):
            found[count + k] = first + lowest_bit(word)
            word &= word - 1
        count += 4
        if count >= end:
            return end


@inline
def table_size(columns: int) -> int:
    """The size of a hash table for this many columns: a power of two, with a load factor of at most one half."""
    size = 8
    while size < 2 * columns:
        size *= 2
    return size


@inline
def slot_of(table: Array, size: int, column: int) -> int:
    """Linear probing: the slot of the hash table that holds a column, or the free one where it would go."""
    at = (column * _GOLDEN & 0xFFFFFFFF) * size >> 32
    while table[at] != column and table[at] != NO_COLUMN:
        at = (at + 1) & (size - 1)
    return at


@inline
def _place_by_rank(found: Array, first: int, target: Array) -> None:
    """Rank sort: write a vector of columns to `target`, each at its count of smaller ones. Padding stays in `found`."""
    keys, count = load(found, first, _RANKED_AT_ONCE), len(target)
    ranks = keys.filled(0)
    for k in range(count):
        ranks += (keys > found[k]).astype(ranks.dtype)
    for lane in tuple(range(_RANKED_AT_ONCE)):
        rank = int(ranks.lane(lane))
        (target if rank < count else found)[rank] = keys.lane(lane)


def copy_few(source: Array, start: int, target: Array, place: int) -> None:
    """Copy exactly `FEW` columns as one vector, even if fewer are needed."""
    store(target, place, load(source, start, FEW))


def sort_few(found: Array, count: int) -> int:
    """Sort up to `FEW` columns by a bitonic network. Returns a mask with a bit for the first of each distinct one."""
    lanes = range(FEW)
    is_used = constant(lanes, found.dtype) < count
    keys = where(is_used, load(found, 0, FEW), NO_COLUMN)
    for size in (2 << k for k in range(FEW.bit_length() - 1)):
        for step in (size >> k for k in range(1, size.bit_length())):
            others = shuffle(keys, keys, [k ^ step for k in lanes])
            low, high = where(keys < others, keys, others), where(keys > others, keys, others)
            keys = shuffle(low, high, [k + FEW * (bool(k & step) != bool(k & size)) for k in lanes])
    store(found, 0, keys)
    return (is_used & (keys != shuffle(keys, keys.filled(-1), [FEW, *lanes[:-1]]))).bits()


@inline
def sort_into(found: Array, target: Array, low: int, span: int, buckets: Array) -> None:
    """Sort distinct columns from `found` into `target`, by rank or radix sort. They lie within `span` of `low`."""
    count = len(target)
    if count <= _MOST_RANKED:
        store(found, count, broadcast(NO_COLUMN, found.dtype, SPARE))
        for first in range(0, count, _RANKED_AT_ONCE):
            _place_by_rank(found, first, target)
        return
    source, sink, shift = found[:count], target, 0
    while (span - 1) >> shift:
        fill(buckets[:BUCKETS], 0)
        for k in range(count):
            buckets[(source[k] - low) >> shift & (BUCKETS - 1)] += 1
        total = 0
        for digit in range(BUCKETS):
            buckets[digit], total = total, total + buckets[digit]
        for k in range(count):
            at = (source[k] - low) >> shift & (BUCKETS - 1)
            sink[buckets[at]] = source[k]
            buckets[at] += 1
        source, sink, shift = sink, source, shift + _DIGIT
    if not shift // _DIGIT % 2:
        copy_items(source, target)
