"""The tile engine: a window's sums stay in registers, so one load of the operand serves up to four rows."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tilesparse.backends.cpu.sums import Sums, deposit, resume
from tilesparse.backends.cpu.vectors import fma, item, load, span
from tilesparse.formats.csr import Array
from tilesparse.formats.layout import FIRST_GROUP, FIRST_INDEX, FIRST_ITEM, FIRST_VALUE, ITEMS
from tilesparse.runtime.jit import hot, inline, intrinsic

# Four rows of four vectors fill half of 32 registers. Each further row would double the loops, one per mask.
WINDOW_ROWS = 4


@inline
def _sum_group(
    mask: int,
    strip: Any,
    tile: Any,
    indices: Array,
    k: int,
    end: int,
    values: Array,
    v: int,
    x: Array,
    width: int,
) -> Any:
    a, b, c, d = tile
    while k < end:
        loaded = load(strip, x, item(indices, k) * width)
        k += 1
        if mask & 1:
            a = fma(item(values, v), loaded, a)
            v += 1
        if mask & 2:
            b = fma(item(values, v), loaded, b)
            v += 1
        if mask & 4:
            c = fma(item(values, v), loaded, c)
            v += 1
        if mask & 8:
            d = fma(item(values, v), loaded, d)
            v += 1
    return (a, b, c, d), v


@intrinsic
def _sum_any_group(typing: Any, mask: Any, args: Any) -> Any:
    """`_sum_group(mask, *args)` as a jump to a copy for each mask, from which the mask's tests fold away."""
    function = typing.resolve_value_type(_sum_group)
    called = typing.resolve_function_type(function, (types.int64, *args), {})

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = cgutils.alloca_once(builder, context.get_value_type(called.return_type))
        impossible, done = builder.append_basic_block(), builder.append_basic_block()
        switch = builder.switch(values[0], impossible)
        for case in map(ir.IntType(64), range(1, 2**WINDOW_ROWS)):
            block = builder.append_basic_block()
            switch.add_case(case, block)
            builder.position_at_end(block)
            arguments = [case, *cgutils.unpack_tuple(builder, values[1])]
            builder.store(context.get_function(function, called)(builder, arguments), result)
            builder.branch(done)
        builder.position_at_end(impossible)
        builder.unreachable()
        builder.position_at_end(done)
        return builder.load(result)

    return called.return_type(types.int64, args), emit


@hot
def run_windows(
    strip: Any,
    parts: int,
    shift: int,
    run: Array,
    windows: Array,
    groups: Array,
    indices: Array,
    values: Array,
    x: Array,
    sums: Sums,
    slot_start: int,
    start: int,
) -> None:
    """Sum `parts` strips of a run's windows. They lie side by side, but for the last one's `shift`."""
    k, v, group = run[FIRST_INDEX], run[FIRST_VALUE], run[FIRST_GROUP]
    for window in range(run[FIRST_ITEM], run[FIRST_ITEM] + run[ITEMS]):
        at = window * (1 + 2 * WINDOW_ROWS)
        first_k, first_v, end_group = k, v, group + item(windows, at)
        for part in range(parts):
            slot = slot_start + part * span(strip)
            column = start + part * span(strip) - (shift if part == parts - 1 else 0)
            tile = (
                resume(strip, sums, item(windows, at + 1), slot),
                resume(strip, sums, item(windows, at + 3), slot),
                resume(strip, sums, item(windows, at + 5), slot),
                resume(strip, sums, item(windows, at + 7), slot),
            )
            k, v, operand = first_k, first_v, x[column:]
            for g in range(group, end_group):
                end = k + item(groups, 2 * g + 1)
                arguments = (strip, tile, indices, k, end, values, v, operand, sums.width)
                tile, v = _sum_any_group(item(groups, 2 * g), arguments)
                k = end
            deposit(strip, sums, item(windows, at + 2), slot, column, tile[0])
            deposit(strip, sums, item(windows, at + 4), slot, column, tile[1])
            deposit(strip, sums, item(windows, at + 6), slot, column, tile[2])
            deposit(strip, sums, item(windows, at + 8), slot, column, tile[3])
        group = end_group
