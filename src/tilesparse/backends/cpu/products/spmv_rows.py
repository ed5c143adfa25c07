"""SpMV on plain CSR, with a vector of sums for each row."""

from collections.abc import Callable
from typing import TypedDict, cast

import numpy as np

from tilesparse.backends.cpu.operands import contiguous
from tilesparse.backends.cpu.products.chunk_kernel import load_indices
from tilesparse.backends.cpu.products.spmm import spill_rows
from tilesparse.backends.cpu.products.spmv_amb import SLOTS_PER_THREAD, bound, merge_hubs, result_for
from tilesparse.formats.cpu_tiles import BASE, FIRST_INDEX, FIRST_ITEM, FIRST_VALUE, ITEMS, CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import (
    Team,
    Vector,
    broadcast,
    concatenate,
    constant,
    inline,
    kernel,
    load,
    parallel,
    prefetch,
    shuffle,
    where,
)
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.launch import launch

_AHEAD = 512  # entries. Hardware prefetch stops at each page boundary.


def _terms(values: Array | None, indices: Array, x: Array, k: int, lanes: int) -> Vector:
    """The products of `lanes` entries."""
    numbers = concatenate([load(x, column, 1) for column in load_indices(indices, k, lanes)])
    return numbers if values is None else numbers * load(values, k, lanes)


def _total(sums: Vector) -> float:
    while sums.lanes > 1:
        half = sums.lanes // 2
        sums = shuffle(sums, sums, range(half)) + shuffle(sums, sums, range(half, 2 * half))
    return sums.lane(0)


@inline
def _row_sum(values: Array | None, indices: Array, x: Array, k: int, end: int, lanes: int, prefetches: bool) -> float:
    """The last vector reaches back over entries that it masks out, so that there is no second loop to mispredict."""
    if end < lanes:
        total = x.dtype.type(0)
        for at in range(k, end):
            total += x[indices[at]] if values is None else values[at] * x[indices[at]]
        return cast(float, total)
    sums = broadcast(0, x.dtype, lanes)
    while k + lanes < end:
        if prefetches:
            prefetch(indices, k + _AHEAD)
            if values is not None:
                prefetch(values, k + _AHEAD)
        sums, k = sums + _terms(values, indices, x, k, lanes), k + lanes
    is_own = constant(range(lanes), np.int32 if x.itemsize == 4 else np.int64) >= k - end + lanes
    return _total(sums + where(is_own, _terms(values, indices, x, end - lanes, lanes), 0))


@kernel
def _multiply(
    team: Team, layout: CpuTiles, values: Array | None, x: Array, result: Array, *, lanes: int, prefetches: bool
) -> None:
    x, result, spill = x.reshape(-1), result.reshape(-1), np.empty(spill_rows(layout.hubs), x.dtype)
    for task, _ in parallel(team, len(layout.tasks)):
        for run in layout.runs[layout.tasks[task, 0] : layout.tasks[task, 1]]:
            indices, own = layout.indices[run[FIRST_INDEX] :], None if values is None else values[run[FIRST_VALUE] :]
            k = 0
            for segment in layout.segments.reshape(-1, 3)[run[FIRST_ITEM] :][: run[ITEMS]]:
                end, target = k + segment[0], segment[2]
                total, k = _row_sum(own, indices, x[run[BASE] :], k, end, lanes, prefetches), end
                if target < len(result):
                    result[target] = total
                else:
                    spill[target - len(result)] = total
    merge_hubs(layout.hubs, spill, result)


def spmv(layout: CpuTiles, values: Array, x: Array, out: Array | None = None) -> Array:
    """The product, for a layout in which each piece of a row is one segment. A pattern's `values` are empty."""
    result = result_for(layout.rows, x) if out is None else out
    weights = values if len(values) else None
    launch(_multiply, _threads(layout), layout, weights, contiguous(x), result, **_constants(layout, x))
    return result


def repeated_product(layout: CpuTiles, values: Array, x: Array) -> Callable[[Array, Array], object]:
    """A function of a contiguous operand like `x` and its result."""
    run, weights = _multiply.with_constants(**_constants(layout, x)), values if len(values) else None
    return bound(run, _threads(layout), layout, weights)


class _Constants(TypedDict):
    lanes: int
    prefetches: bool


def _constants(layout: CpuTiles, x: Array) -> _Constants:
    """Short rows would leave most of a wide vector masked, and wide vectors of float64 take longer to fill."""
    entries = len(layout.indices)
    is_long = entries >= (8 if x.itemsize == 4 else 32) * layout.rows
    return {"lanes": 8 if is_long else 4, "prefetches": entries * (4 + x.itemsize) > describe_host().l3_bytes // 2}


def _threads(layout: CpuTiles) -> int:
    return 1 + (len(layout.indices) + 4 * layout.rows) // SLOTS_PER_THREAD
