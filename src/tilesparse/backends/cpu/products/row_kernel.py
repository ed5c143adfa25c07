"""The row engine's innermost loop, in LLVM instructions."""

from typing import Any

from llvmlite import ir
from numba import types

from tilesparse.backends.cpu.products.gathering import emit_operand, rolled_loop
from tilesparse.backends.cpu.simd.vectors import emit_broadcast, emit_fma, emit_item, emit_prefetch, vector_pointers
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.jit import intrinsic
from tilesparse.runtime.numba_private import cgutils

_I64 = ir.IntType(64)


def _sums_in_registers(strip: Any, values: Any, x: Any) -> int:
    """How many accumulators fit in registers. The value takes one; turning and widening one each, shared by spills."""
    free = describe_host().registers - (values != types.none)
    spare = strip.turned + (x.dtype != strip.element)
    return int(strip.count if strip.count + spare <= free else free - max(spare, 1))


def _pin(builder: Any, cell: Any) -> None:
    """Force a variable into memory. Left to choose what to spill, LLVM often moves every other accumulator as well."""
    builder.asm(ir.FunctionType(ir.VoidType(), [cell.type]), "", "r,~{memory}", [cell], side_effect=True)


@intrinsic
def sum_entries(
    typing: Any, strip: Any, sums: Any, indices: Any, values: Any, x: Any, width: Any, cursor: Any, level: Any
) -> Any:
    """Add a range of a row's entries to the accumulators `sums`. A pattern's `values` are None.

    `cursor` is (first position, end, prefetch distance). `level` is a compile-time constant: the cache level to
    prefetch into, or 0 for no prefetching.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, end, ahead = cgutils.unpack_tuple(builder, args[6])

        def operand_row(k: Any) -> list[Any]:
            column = builder.sext(emit_item(context, builder, indices, args[2], k), _I64)
            return vector_pointers(context, builder, strip, args[0], x, args[4], builder.mul(column, args[5]))

        cells = [cgutils.alloca_once_value(builder, vector) for vector in cgutils.unpack_tuple(builder, args[1])]
        pinned = cells[_sums_in_registers(strip, values, x) :]
        with builder.if_then(builder.icmp_signed("<", first, end)), rolled_loop(builder, first, end) as k:
            if level.literal_value:
                later, whole = operand_row(builder.add(k, ahead)), range(strip.count)
                emit_prefetch(context, builder, later, whole, straddles=True, level=level.literal_value)
            if values == types.none:  # LLVM leaves out a multiplication by one.
                weight = context.get_constant(strip.element, 1)
            else:
                weight = emit_item(context, builder, values, args[3], k)
            factor, pointers = emit_broadcast(builder, weight, strip.lanes), operand_row(k)
            for i, cell in enumerate(cells):
                loaded = emit_operand(builder, strip, pointers, i, x.dtype)
                builder.store(emit_fma(builder, factor, loaded, builder.load(cell)), cell)
            for cell in pinned:
                _pin(builder, cell)
        return cgutils.pack_array(builder, [builder.load(cell) for cell in cells])

    return sums(strip, sums, indices, values, x, types.int64, types.UniTuple(types.int64, 3), level), emit
