"""Sets of columns for SpGEMM's accumulators: byte flags, bitmaps, a hash table, and sorting."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from tilesparse.backends.cpu.simd.vectors import emit_broadcast, emit_item, item
from tilesparse.formats.csr import Array
from tilesparse.runtime.jit import hot, inline, intrinsic
from tilesparse.runtime.numba_private import cgutils

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
WORD = 64  # columns in a bitmap word
FLAG = 0x80  # A set flag. Vector instructions collect each byte's highest bit into a mask.
NO_COLUMN = 2**31 - 1

_GOLDEN = 0x9E3779B9
_RANKED_AT_ONCE = 16
_MOST_RANKED = 192  # Up to about this length, a vectorised rank sort, which compares all pairs, is quickest.
_DIGIT = 9  # bits in each pass of the radix sort
BUCKETS = 1 << _DIGIT
FEW = 16  # columns that are sorted in registers
SPARE = max(_RANKED_AT_ONCE, 2 * FEW)  # Extra room that a list of columns needs, for whole-vector accesses.


def _vector_at(context: Any, builder: Any, kind: Any, place: Any, count: int) -> Any:
    """A vector pointer to `count` items at `place`, which is an array and an index."""
    array, start = place
    if context.enable_boundscheck:
        emit_item(context, builder, kind, array, builder.add(start, _I64(count - 1)))
    address = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(address, ir.VectorType(address.type.pointee, count).as_pointer())


@intrinsic
def take_flags(typing: Any, flags: Any, start: Any) -> Any:
    """Pack the `WORD` byte flags from `start` into the bits of a word, and clear them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, zeros = _vector_at(context, builder, flags, args, WORD), ir.VectorType(_I8, WORD)(None)
        found = builder.icmp_signed("<", builder.load(address, align=1), zeros)
        builder.store(zeros, address, align=1)
        return builder.bitcast(found, _I64)

    return types.int64(flags, types.int64), emit


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """Population count: the number of set bits."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The index of the lowest set bit, or 64 if there is none."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.false_bit)


@inline
def list_bits(word: int, first: int, found: Array, count: int) -> int:
    """Append a bitmap word's columns to `found[:count]`. It writes four at a time, past the end, to save branches."""
    end = count + count_bits(word)
    while True:
        for k in range(4):
            found[np.uint64(count + k)] = first + lowest_bit(word)
            word &= word - 1
        count += 4
        if count >= end:
            return end  # type: ignore[no-any-return]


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
    while item(table, at) != column and item(table, at) != NO_COLUMN:
        at = (at + 1) & (size - 1)
    return at


@intrinsic
def _place_by_rank(typing: Any, found: Any, first: Any, count: Any, target: Any) -> Any:
    """Rank sort: write a vector of columns to `target`, each at its count of smaller ones. Padding stays in `found`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        keys = builder.load(_vector_at(context, builder, found, args[:2], _RANKED_AT_ONCE), align=4)
        ranks = cgutils.alloca_once_value(builder, keys.type(None))
        with cgutils.for_range(builder, args[2]) as loop:
            other = emit_broadcast(builder, emit_item(context, builder, found, args[0], loop.index), _RANKED_AT_ONCE)
            builder.store(
                builder.sub(builder.load(ranks), builder.sext(builder.icmp_signed("<", other, keys), keys.type)), ranks
            )
        places = [context.make_array(kind)(context, builder, args[at]).data for kind, at in ((target, 3), (found, 0))]
        for lane in map(_I32, range(_RANKED_AT_ONCE)):
            rank = builder.zext(builder.extract_element(builder.load(ranks), lane), _I64)
            place = builder.select(builder.icmp_signed("<", rank, args[2]), *places)
            builder.store(builder.extract_element(keys, lane), builder.gep(place, [rank]))

    return types.void(found, types.int64, types.int64, target), emit


@intrinsic
def copy_few(typing: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy exactly `FEW` columns as one vector, even if fewer are needed."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        columns = builder.load(_vector_at(context, builder, source, args[:2], FEW), align=4)
        builder.store(columns, _vector_at(context, builder, target, args[2:], FEW), align=4)

    return types.void(source, types.int64, target, types.int64), emit


@intrinsic
def sort_few(typing: Any, found: Any, count: Any) -> Any:
    """Sort up to `FEW` columns by a bitonic network. Returns a mask with a bit for the first of each distinct one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, lanes = _vector_at(context, builder, found, (args[0], _I64(0)), FEW), range(FEW)
        kind = address.type.pointee
        is_used = builder.icmp_signed(
            "<", kind(list(lanes)), emit_broadcast(builder, builder.trunc(args[1], _I32), FEW)
        )
        keys = builder.select(is_used, builder.load(address, align=4), kind([NO_COLUMN] * FEW))
        for size in (2 << k for k in range(FEW.bit_length() - 1)):
            for step in (size >> k for k in range(1, size.bit_length())):
                others = builder.shuffle_vector(keys, keys, kind([k ^ step for k in lanes]))
                ends = (builder.select(builder.icmp_signed(order, keys, others), keys, others) for order in "<>")
                keys = builder.shuffle_vector(
                    *ends, kind([k + FEW * (bool(k & step) != bool(k & size)) for k in lanes])
                )
        builder.store(keys, address, align=4)
        before = builder.shuffle_vector(keys, kind([-1] * FEW), kind([FEW, *lanes[:-1]]))
        is_new = builder.and_(is_used, builder.icmp_signed("!=", keys, before))
        return builder.zext(builder.bitcast(is_new, ir.IntType(FEW)), _I64)

    return types.int64(found, types.int64), emit


@inline
def copy_columns(source: Array, target: Array) -> None:
    """Fill `target` from the start of `source`."""
    for k in range(len(target)):
        target[k] = source[k]


@hot
def sort_into(found: Array, target: Array, low: int, span: int, buckets: Array) -> None:
    """Sort distinct columns from `found` into `target`, by rank or radix sort. They lie within `span` of `low`."""
    count = len(target)
    if count <= _MOST_RANKED:
        for k in range(SPARE):
            found[np.uint64(count + k)] = NO_COLUMN
        for first in range(0, count, _RANKED_AT_ONCE):
            _place_by_rank(found, first, count, target)
        return
    source, sink, shift = found[:count], target, 0
    while (span - 1) >> shift:
        for digit in range(BUCKETS):
            buckets[digit] = 0
        for k in range(count):
            buckets[np.uint64((source[k] - low) >> shift & (BUCKETS - 1))] += 1
        total = 0
        for digit in range(BUCKETS):
            buckets[digit], total = total, total + buckets[digit]
        for k in range(count):
            at = np.uint64((source[k] - low) >> shift & (BUCKETS - 1))
            sink[np.uint32(buckets[at])] = source[k]
            buckets[at] += 1
        source, sink, shift = sink, source, shift + _DIGIT
    if not shift // _DIGIT % 2:
        copy_columns(source, target)
