"""SpMV on plain CSR. Each row uses four accumulators, to hide the latency of addition."""

from collections.abc import Callable
from typing import cast

import numpy as np

from tilesparse.backends.cpu.operands import contiguous
from tilesparse.backends.cpu.products.spmm import spill_rows
from tilesparse.backends.cpu.products.spmv_amb import SLOTS_PER_THREAD, merge_hubs, result_for
from tilesparse.formats.cpu_tiles import BASE, FIRST_INDEX, FIRST_ITEM, FIRST_VALUE, ITEMS, CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import Team, inline, kernel, parallel
from tilesparse.runtime.launch import ALONE, launch


def _term(values: Array | None, indices: Array, x: Array, k: int) -> float:
    return cast(float, x[indices[k]] if values is None else values[k] * x[indices[k]])


@inline
def _row_sum(values: Array | None, indices: Array, x: Array, k: int, end: int) -> float:
    first = second = third = fourth = x.dtype.type(0)
    while k + 4 <= end:
        first, second = first + _term(values, indices, x, k), second + _term(values, indices, x, k + 1)
        third, fourth = third + _term(values, indices, x, k + 2), fourth + _term(values, indices, x, k + 3)
        k += 4
    while k < end:
        first, k = first + _term(values, indices, x, k), k + 1
    return cast(float, (first + second) + (third + fourth))


@kernel
def _multiply(team: Team, layout: CpuTiles, values: Array | None, x: Array, result: Array) -> None:
    x, result, spill = x.reshape(-1), result.reshape(-1), np.empty(spill_rows(layout.hubs), x.dtype)
    for task, _ in parallel(team, len(layout.tasks)):
        for run in layout.runs[layout.tasks[task, 0] : layout.tasks[task, 1]]:
            indices, own = layout.indices[run[FIRST_INDEX] :], None if values is None else values[run[FIRST_VALUE] :]
            k = 0
            for segment in layout.segments.reshape(-1, 3)[run[FIRST_ITEM] :][: run[ITEMS]]:
                end, target = k + segment[0], segment[2]
                total, k = _row_sum(own, indices, x[run[BASE] :], k, end), end
                if target < len(result):
                    result[target] = total
                else:
                    spill[target - len(result)] = total
    merge_hubs(layout.hubs, spill, result)


def spmv(layout: CpuTiles, values: Array, x: Array, out: Array | None = None) -> Array:
    """The product, for a layout in which each piece of a row is one segment. A pattern's `values` are empty."""
    result = result_for(layout.rows, x) if out is None else out
    launch(_multiply, _threads(layout), layout, values if len(values) else None, contiguous(x), result)
    return result


def small_product(layout: CpuTiles, values: Array) -> Callable[[Array, Array], object] | None:
    """A function of a contiguous operand and its result, if the product is too small for threads."""
    run, weights = _multiply.with_constants(), values if len(values) else None
    return None if _threads(layout) > 1 else lambda x, result: run((ALONE, layout, weights, x, result))


def _threads(layout: CpuTiles) -> int:
    return 1 + (len(layout.indices) + 4 * layout.rows) // SLOTS_PER_THREAD
