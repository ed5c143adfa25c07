"""The tile engine's innermost loops, in LLVM instructions: micro-kernels for rows that share their columns.

The fewer the rows, the more of each row's sum fits in registers. So each count of rows has loops of its own,
one for each part of the strip, and all of them have enough independent sums to keep the FMA units busy.
"""

from typing import Any

from llvmlite import ir
from numba import types

from tilesparse.backends.cpu.products.gathering import emit_operand, rolled_loop
from tilesparse.backends.cpu.simd.instructions import Typed
from tilesparse.backends.cpu.simd.vectors import emit_broadcast, emit_fma, emit_item, emit_prefetch, vector_pointers
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.jit import intrinsic
from tilesparse.runtime.numba_private import cgutils

# Four values and 24 accumulators fill 32 registers. More rows would share few columns, in ever shorter groups.
WINDOW_ROWS = 4

_I64 = ir.IntType(64)


def split_strip(count: int, rows: int, registers: int) -> list[range]:
    """Cut a strip of `count` vectors into the fewest even parts whose accumulators, for `rows` rows, fit in registers.

    The registers also hold either the rows' values and one loaded vector, or the loaded vectors and one value.
    """
    most = max((registers - rows - (rows > 1)) // rows, (registers - 1) // (rows + 1))
    parts = -(-count // most)
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


@intrinsic
def sum_group(
    typing: Any, strip: Any, mask: Any, tile: Any, indices: Any, values: Any, x: Any, width: Any, cursor: Any
) -> Any:
    """Add a group's columns to the sums in `tile`, which holds a strip for each row of the window.

    `cursor` is (first index, column count, first value, prefetch distance or None). Returns the offset of the next
    group's first value.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        typed = [Typed(*pair) for pair in zip(signature.args, args, strict=True)]
        _, columns, v, _ = cgutils.unpack_tuple(builder, args[7])
        rows = builder.ctpop(args[1])
        done = builder.append_basic_block()
        switch = builder.switch(rows, done)
        for count in range(1, WINDOW_ROWS + 1):
            block = builder.append_basic_block()
            switch.add_case(_I64(count), block)
            builder.position_at_end(block)
            _emit_rows(context, builder, count, *typed)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.add(v, builder.mul(rows, columns))

    return types.int64(strip, types.int64, tile, indices, values, x, types.int64, cursor), emit


def _emit_rows(
    context: Any,
    builder: Any,
    rows: int,
    strip: Typed,
    mask: Typed,
    tile: Typed,
    indices: Typed,
    values: Typed,
    x: Typed,
    width: Typed,
    cursor: Typed,
) -> None:
    k, columns, v, ahead = cgutils.unpack_tuple(builder, cursor.value)
    lanes, count = strip.type.lanes, strip.type.count
    homes, left = [], mask.value
    for _ in range(rows):
        start = builder.mul(builder.cttz(left, cgutils.true_bit), _I64(lanes * count))
        homes.append(vector_pointers(context, builder, strip.type, _I64(0), *tile, start))
        left = builder.and_(left, builder.sub(left, _I64(1)))

    def operand_row(index: Any) -> list[Any]:
        column = builder.sext(emit_item(context, builder, *indices, index), _I64)
        return vector_pointers(context, builder, *strip, *x, builder.mul(column, width.value))

    for part in split_strip(count, rows, describe_host().registers):
        sums = {
            (r, i): cgutils.alloca_once_value(builder, builder.load(homes[r][i], align=1))
            for r in range(rows)
            for i in part
        }
        with rolled_loop(builder, _I64(0), columns) as column:
            if cursor.type[3] != types.none:
                later = operand_row(builder.add(builder.add(k, ahead), column))
                emit_prefetch(context, builder, later, part, straddles=True)
            first, pointers = builder.add(v, builder.mul(column, _I64(rows))), operand_row(builder.add(k, column))
            factors, loaded = {}, {}
            # Whichever are fewer, the vectors or the values, stay in registers while the others stream through.
            for r, i in sorted(sums, key=lambda cell: cell if len(part) < rows else cell[::-1]):
                if r not in factors:
                    number = emit_item(context, builder, *values, builder.add(first, _I64(r)))
                    factors[r] = emit_broadcast(builder, number, lanes)
                if i not in loaded:
                    loaded[i] = emit_operand(builder, strip.type, pointers, i, x.type.dtype)
                builder.store(emit_fma(builder, factors[r], loaded[i], builder.load(sums[r, i])), sums[r, i])
        for (r, i), partial in sums.items():
            builder.store(builder.load(partial), homes[r][i], align=1)
