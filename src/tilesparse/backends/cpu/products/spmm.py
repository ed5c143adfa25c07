"""SpMM, Y = A X: run a layout's tasks on the row engine and the tile engine, then merge the hubs."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.products.row_engine import run_segments
from tilesparse.backends.cpu.products.sums import Sums, finished, make_sums
from tilesparse.backends.cpu.products.tile_engine import run_windows
from tilesparse.backends.cpu.products.tile_kernel import WINDOW_ROWS
from tilesparse.backends.cpu.simd.halves import converts_float16
from tilesparse.backends.cpu.simd.strips import host_cover
from tilesparse.backends.cpu.simd.vectors import fence, fma, load, make_strip, span, store, turned_if, zeros
from tilesparse.backends.cpu.traffic import aligned_if_worthwhile, prefetching, should_stream, should_turn
from tilesparse.formats.cpu_tiles import LABEL, CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.formats.schedule import FAR, TILE
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import ALONE, Team, launch
from tilesparse.runtime.parallel import parallel


@hot
def _run_task(
    task: int,
    worker: int,
    strip: Any,
    tiles: Any,
    shift: int,
    layout: Any,
    weights: Any,
    x: Array,
    sums: Sums,
    ahead: int,
    is_far: bool,
) -> None:
    task_ptr, runs, segments, windows, groups, indices = layout[:6]
    slot_start = worker * sums.worker_size + (0 if tiles is None else WINDOW_ROWS * span(strip))
    covered = span(strip) - shift
    for first in range(0, sums.width, covered):
        start = min(first, sums.width - covered)
        for r in range(task_ptr[task], task_ptr[task + 1]):
            run = runs[r]
            distance = ahead if run[LABEL] & FAR else 0
            if tiles is not None and run[LABEL] & TILE:
                distance >>= is_far  # The tile engine always prefetches into the L1 cache, which holds less.
                run_windows(
                    strip, run, windows, groups, indices, weights[0], weights[1], x, sums, slot_start, start, distance
                )
            else:
                run_segments(strip, run, segments, indices, weights[0], x, sums, slot_start, start, distance, is_far)
    if sums.streaming:
        fence()


_run_tasks = parallel(_run_task)


@hot
def _merge_hubs(strip: Any, shift: int, hubs: Array, sums: Sums) -> None:
    covered = span(strip) - shift
    for hub in range(len(hubs)):
        for first in range(0, sums.width, covered):
            start = min(first, sums.width - covered)
            vectors = zeros(strip)
            for piece in range(hubs[hub, 1], hubs[hub, 1] + hubs[hub, 2]):
                vectors = fma(1, load(strip, sums.spill, piece * sums.width + start), vectors)
            store(strip, sums.result, hubs[hub, 0] * sums.width + start, finished(vectors, sums.divisors, hubs[hub, 0]))


@functools.cache
def specialised(
    lanes: int, count: int, tiles: bool, pattern: bool = False, turned: bool = False
) -> Callable[..., None]:
    """The kernel for one strip shape. Without `tiles` it leaves the tile engine out, and compiles much sooner."""

    @kernel
    def multiply(
        team: Team,
        layout: Any,
        values: Array,
        x: Array,
        result: Array,
        width: int,
        streaming: bool,
        ahead: int,
        is_far: bool,
        divisors: Any,
    ) -> None:
        task_ptr, hubs, rows, slots = layout[0], layout[6], layout[7], layout[8]
        shift = max(lanes * count - width, 0)
        strip = turned_if(make_strip(values, lanes, count, shift), turned)
        slots += WINDOW_ROWS * tiles
        sums = make_sums(strip, values, result, hubs, rows, width, team[0], slots, streaming, divisors)
        if pattern:
            weights: Any = None, values
        else:
            weights = values, None
        if tiles:
            _run_tasks(team, len(task_ptr) - 1, (strip, tiles, shift, layout, weights, x, sums, ahead, is_far))
        else:
            _run_tasks(team, len(task_ptr) - 1, (strip, None, shift, layout, weights, x, sums, ahead, is_far))
        _merge_hubs(strip, shift, hubs, sums)

    return multiply


def spmm(layout: CpuTiles, values: Array, x: Array, out: Array | None = None, divisors: Array | None = None) -> Array:
    """The product with a 2-D `x`. `values` are in the layout's order and in `x`'s accumulation type.

    A pattern's are empty. With `divisors`, of that type too, row `i` of the result is divided by `divisors[i]`.
    """
    dtype, width = x.dtype, x.shape[1]
    if dtype.char == "H" and not converts_float16():
        wide = spmm(layout, values, x.view(np.float16).astype(np.float32), None, divisors)
        return np.positive(wide.astype(np.float16).view(np.uint16), out=out)
    result = memory.empty((layout.rows, width), dtype) if out is None else out
    if not result.size:
        return result
    cover = host_cover(width, values.itemsize)
    kind = (*cover, len(layout.windows) > 0, not len(values))
    threads = 1 + (max(len(values), len(layout.indices)) + 4 * layout.rows) * max(width, 16) // traffic.WORK_PER_THREAD
    fields = tuple(layout)  # Numba dispatches on a plain tuple in C, but on a named one in slower Python.
    if threads == 1:  # So little work gains nothing from the choices below.
        arrays = flatten(values), flatten(x), result.reshape(-1)
        specialised(*kind, False)(ALONE, fields, *arrays, width, False, 0, False, divisors)
        return result
    x = aligned_if_worthwhile(x, len(layout.indices))
    arrays = flatten(values), flatten(x), result.reshape(-1)
    multiply = specialised(*kind, should_turn(x, cover))
    launch(multiply, threads, fields, *arrays, width, should_stream(result), *prefetching(x, cover), divisors)
    return result
