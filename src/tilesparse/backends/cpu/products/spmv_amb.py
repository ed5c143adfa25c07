"""SpMV in the AMB format (`formats/amb.py`). One thread sums a whole window, so no atomics are needed."""

from collections.abc import Callable

import numpy as np

from tilesparse.backends.cpu.operands import contiguous, gather
from tilesparse.backends.cpu.products.chunk_kernel import ChunkShape, add_chunk
from tilesparse.backends.cpu.products.spmm import spill_rows
from tilesparse.formats.amb import MOST_WINDOW, Amb
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, copy_items, fill, inline, kernel, parallel
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.launch import ALONE, launch

SLOTS_PER_THREAD = 1 << 15  # some ten microseconds
_SCRATCH = MOST_WINDOW + 16  # a window's sums, one for its unused lanes, and the rest of that cache line
SMALL_ROWS = 1 << 17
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


@inline
def merge_hubs(hubs: Array, spill: Array, result: Array) -> None:
    """Add up each hub's partial sums from `spill`, in a fixed order."""
    for hub in range(len(hubs)):
        result[hubs[hub, 0]] = 0
        for piece in range(hubs[hub, 1], hubs[hub, 1] + hubs[hub, 2]):
            result[hubs[hub, 0]] += spill[piece]


@inline
def _store(sums: Array, targets: Array, first: int, result: Array, spill: Array) -> None:
    if not len(targets):
        copy_items(sums, result[first : first + len(sums)])
        return
    for row in range(len(sums)):
        target = targets[first + row]
        if target < len(result):
            result[target] = sums[row]
        else:
            spill[target - len(result)] = sums[row]


@kernel
def _multiply_vector(team: Team, layout: Amb, values: Array, x: Array, result: Array, *, shape: ChunkShape) -> None:
    x, result = x.reshape(-1), result.reshape(-1)
    spill, scratch = np.empty(spill_rows(layout.hubs), x.dtype), np.empty((team.threads, _SCRATCH), x.dtype)
    for window, worker in parallel(team, len(layout.row_ptr) - 1):
        count = layout.row_ptr[window + 1] - layout.row_ptr[window]
        sums = scratch[worker][: count + 1]
        fill(sums, 0)
        for chunk in range(layout.window_ptr[window], layout.window_ptr[window + 1]):
            first, end = layout.chunk_ptr[chunk], layout.chunk_ptr[chunk + 1]
            rows = layout.lanes[chunk * shape.height :]
            add_chunk(shape, layout.indices, values, x[layout.bases[chunk] :], first, end, rows, sums)
        _store(sums[:count], layout.targets, layout.row_ptr[window], result, spill)
    merge_hubs(layout.hubs, spill, result)


def result_for(rows: int, x: Array) -> Array:
    """Allocate the result. A small one skips the pool of aligned memory, which would cost more than it gains."""
    return (np.empty if rows < SMALL_ROWS else memory.empty)((rows, *x.shape[1:]), x.dtype)


def spmv(layout: Amb, values: Array, x: Array, out: Array | None = None) -> Array:
    """The product, for `values` that `arrange` gave."""
    result = result_for(layout.rows, x) if out is None else out
    launch(_multiply_vector, _threads(layout), layout, values, contiguous(x), result, shape=_shape(layout, x))
    return result


def repeated_product(layout: Amb, values: Array, x: Array) -> Callable[[Array, Array], object]:
    """A function of a contiguous operand like `x` and its result."""
    return bound(_multiply_vector.with_constants(shape=_shape(layout, x)), _threads(layout), layout, values)


def bound(
    run: Callable[[tuple[object, ...]], object], threads: int, layout: object, values: Array | None
) -> Callable[[Array, Array], object]:
    """A kernel of SpMV that has its constants, as a function of the operand and the result."""
    if threads == 1:
        return lambda x, result: run((ALONE, layout, values, x, result))
    return lambda x, result: launch(lambda team, /: run((team, layout, values, x, result)), threads)


def _shape(layout: Amb, x: Array) -> ChunkShape:
    return ChunkShape(layout.height, layout.run, min(_VECTOR_BYTES // x.itemsize, layout.height))


def _threads(layout: Amb) -> int:
    return 1 + (len(layout.indices) + layout.rows) // SLOTS_PER_THREAD
