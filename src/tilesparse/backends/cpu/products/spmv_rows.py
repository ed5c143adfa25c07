"""SpMV on plain CSR. Each row uses four accumulators, to hide the latency of addition."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.products.spmv_amb import SLOTS_PER_THREAD, merge_hubs, result_for, spill_for
from tilesparse.backends.cpu.simd.vectors import item, onward
from tilesparse.formats.cpu_tiles import FIRST_INDEX, FIRST_ITEM, FIRST_VALUE, ITEMS, CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.runtime.jit import hot, inline, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel


@inline
def _term(values: Any, indices: Array, x: Array, k: int) -> Any:
    if values is None:
        return item(x, item(indices, k))
    return item(values, k) * item(x, item(indices, k))


@hot
def _sum_task(task: int, worker: int, layout: Any, values: Any, x: Array, result: Array, spill: Array) -> None:
    task_ptr, runs, segments, zero = layout[0], layout[1], layout[2], x.dtype.type(0)
    for r in range(task_ptr[task], task_ptr[task + 1]):
        indices, own, k = onward(layout[3], runs[r, FIRST_INDEX]), onward(values, runs[r, FIRST_VALUE]), 0
        for segment in range(runs[r, FIRST_ITEM], runs[r, FIRST_ITEM] + runs[r, ITEMS]):
            end, target = k + item(segments, 3 * segment), item(segments, 3 * segment + 2)
            first = second = third = fourth = zero
            while k + 4 <= end:
                first, second = first + _term(own, indices, x, k), second + _term(own, indices, x, k + 1)
                third, fourth = third + _term(own, indices, x, k + 2), fourth + _term(own, indices, x, k + 3)
                k += 4
            while k < end:
                first, k = first + _term(own, indices, x, k), k + 1
            if target < len(result):
                result[np.uint32(target)] = (first + second) + (third + fourth)
            else:
                spill[target - len(result)] = (first + second) + (third + fourth)


_sum_tasks = parallel(_sum_task)


@kernel
def _multiply(team: Team, layout: Any, hubs: Array, values: Any, x: Array, result: Array) -> None:
    spill = spill_for(hubs, x)
    _sum_tasks(team, len(layout[0]) - 1, (layout, values, x, result, spill))
    merge_hubs(hubs, spill, result)


def spmv(layout: CpuTiles, values: Array, x: Array, out: Array | None = None) -> Array:
    """The product, for a layout in which each piece of a row is one segment. A pattern's `values` are empty."""
    result = result_for(layout.rows, x) if out is None else out
    arrays = flatten(values) if len(values) else None, flatten(x), result.reshape(-1)
    threads = 1 + (len(layout.indices) + 4 * layout.rows) // SLOTS_PER_THREAD
    launch(_multiply, threads, (*layout[:3], layout.indices), layout.hubs, *arrays)
    return result
