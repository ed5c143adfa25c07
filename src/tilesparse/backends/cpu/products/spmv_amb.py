"""SpMV in the AMB format (`formats/amb.py`). One thread sums a whole window, so no atomics are needed."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import flatten, gather
from tilesparse.backends.cpu.products.chunk_kernel import add_chunk, make_shape
from tilesparse.backends.cpu.simd.vectors import item, onward
from tilesparse.formats.amb import MOST_WINDOW, Amb
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.jit import helper, hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

SLOTS_PER_THREAD = 1 << 15  # some ten microseconds
_SCRATCH = MOST_WINDOW + 16  # a window's sums, one for its unused lanes, and the rest of that cache line
_SMALL_ROWS = 1 << 17
_VECTOR_BYTES = describe_host().vector_bytes


def chunk_height(itemsize: int) -> int:
    """Lanes in a chunk: a vector's worth, and at least 8, to keep the FMA units busy if each has its own vector."""
    return max(_VECTOR_BYTES // itemsize, 8)


def arrange(values: Array, cells: Array) -> Array:
    """Gather values from CSR order into the AMB cells, with -0.0 for padding."""
    padded = np.empty(len(values) + 1, values.dtype)
    np.add(values, 0, out=padded[:-1])  # This makes every zero positive.
    padded[-1] = -0.0
    return gather(padded, cells)


@helper
def spill_for(hubs: Array, like: Array) -> Array:
    """Allocate a spill slot for each piece of a hub."""
    return np.empty(hubs[-1, 1] + hubs[-1, 2] if len(hubs) else 0, like.dtype)


@hot
def merge_hubs(hubs: Array, spill: Array, result: Array) -> None:
    """Add up each hub's partial sums from `spill`, in a fixed order."""
    for hub in range(len(hubs)):
        result[hubs[hub, 0]] = 0
        for piece in range(hubs[hub, 1], hubs[hub, 1] + hubs[hub, 2]):
            result[hubs[hub, 0]] += spill[piece]


@hot
def _store(sums: Array, targets: Array, first: int, result: Array, spill: Array) -> None:
    if not len(targets):
        result = onward(result, first)
        for row in range(len(sums)):
            result[row] = sums[row]
        return
    for row in range(len(sums)):
        target = item(targets, first + row)
        if target < len(result):
            result[np.uint32(target)] = sums[row]
        else:
            spill[target - len(result)] = sums[row]


@hot
def _sum_window(
    window: int,
    worker: int,
    shape: Any,
    layout: Any,
    values: Array,
    x: Array,
    result: Array,
    spill: Array,
    scratch: Array,
) -> None:
    row_ptr, window_ptr, chunk_ptr, bases, lanes, indices, targets = layout[:7]
    count = row_ptr[window + 1] - row_ptr[window]
    sums = scratch[worker * _SCRATCH : worker * _SCRATCH + count + 1]
    for row in range(len(sums)):
        sums[row] = 0
    for chunk in range(window_ptr[window], window_ptr[window + 1]):
        steps = item(chunk_ptr, chunk), item(chunk_ptr, chunk + 1)
        add_chunk(shape, indices, values, onward(x, item(bases, chunk)), lanes, sums, chunk, steps)
    _store(sums[:count], targets, row_ptr[window], result, spill)


_sum_windows = parallel(_sum_window)


@functools.cache
def specialised(height: int, run: int, lanes: int) -> Callable[..., None]:
    """The kernel for one shape of chunk."""

    @kernel
    def multiply_vector(team: Team, layout: Any, values: Array, x: Array, result: Array) -> None:
        shape, spill = make_shape(height, run, lanes), spill_for(layout[7], x)
        scratch = np.empty(team[0] * _SCRATCH, x.dtype)
        _sum_windows(team, len(layout[0]) - 1, (shape, layout, values, x, result, spill, scratch))
        merge_hubs(layout[7], spill, result)

    return multiply_vector


def result_for(rows: int, x: Array) -> Array:
    """Allocate the result. A small one skips the pool of aligned memory, which would cost more than it gains."""
    return (np.empty if rows < _SMALL_ROWS else memory.empty)((rows, *x.shape[1:]), x.dtype)


def spmv(layout: Amb, values: Array, x: Array, out: Array | None = None) -> Array:
    """The product, for `values` that `arrange` gave."""
    result = result_for(layout.rows, x) if out is None else out
    multiply = specialised(layout.height, layout.run, min(_VECTOR_BYTES // x.itemsize, layout.height))
    threads = 1 + (len(layout.indices) + layout.rows) // SLOTS_PER_THREAD
    launch(multiply, threads, layout[:8], values, flatten(x), result.reshape(-1))
    return result
