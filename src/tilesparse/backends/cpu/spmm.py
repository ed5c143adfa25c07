"""Y = A X: the tasks of a layout, run on both engines."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.backends.cpu.halves import converts_float16
from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.row_engine import run_segments
from tilesparse.backends.cpu.strips import host_cover
from tilesparse.backends.cpu.sums import Sums
from tilesparse.backends.cpu.tile_engine import run_windows
from tilesparse.backends.cpu.tile_kernel import WINDOW_ROWS
from tilesparse.backends.cpu.traffic import prefetch_distance, should_stream, well_placed
from tilesparse.backends.cpu.vectors import fence, fma, load, make_strip, span, store, zeros
from tilesparse.formats.csr import Array
from tilesparse.formats.layout import LABEL, Layout
from tilesparse.formats.schedule import FAR, TILE
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch, thread_count
from tilesparse.runtime.parallel import parallel

_WORK_PER_THREAD = 1 << 20  # multiply-adds: some 20 microseconds, which repays calling on another thread
_SMALL_ENTRIES = 1 << 13  # Up to here, looking at the operand's address takes longer than a better one saves.


@hot
def _run_task(
    task: int,
    worker: int,
    strip: Any,
    tiles: Any,
    shift: int,
    layout: Any,
    values: Array,
    x: Array,
    sums: Sums,
    ahead: int,
) -> None:
    task_ptr, runs, segments, windows, groups, indices, slots = layout
    slot_start = (worker * slots + (0 if tiles is None else WINDOW_ROWS)) * sums.slot_size
    covered = span(strip) - shift
    for first in range(0, sums.width, covered):
        start = min(first, sums.width - covered)
        for r in range(task_ptr[task], task_ptr[task + 1]):
            run = runs[r]
            distance = ahead if run[LABEL] & FAR else 0
            if tiles is not None and run[LABEL] & TILE:
                run_windows(strip, run, windows, groups, indices, values, x, sums, slot_start, start, distance)
            else:
                run_segments(strip, run, segments, indices, values, x, sums, slot_start, start, distance)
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
            store(strip, sums.result, hubs[hub, 0] * sums.width + start, vectors)


@functools.cache
def specialised(lanes: int, count: int, tiles: bool) -> Callable[..., None]:
    """The kernel for one cover. Without `tiles` it leaves the tile engine out, and compiles much sooner."""

    @kernel
    def multiply(
        team: Team,
        layout: Any,
        hubs: Array,
        values: Array,
        x: Array,
        outputs: Any,
        width: int,
        streaming: bool,
        ahead: int,
    ) -> None:
        shift = max(lanes * count - width, 0)
        strip = make_strip(values, lanes, count, shift)
        result, spill, scratch = outputs
        sums = Sums(result, spill, scratch, len(result) // width, width, lanes * count, streaming)
        tasks = len(layout[0]) - 1
        if tiles:
            _run_tasks(team, tasks, (strip, tiles, shift, layout, values, x, sums, ahead))
        else:
            _run_tasks(team, tasks, (strip, None, shift, layout, values, x, sums, ahead))
        _merge_hubs(strip, shift, hubs, sums)

    return multiply


def spmm(layout: Layout, values: Array, x: Array, out: Array | None = None) -> Array:
    """The product with a 2-D `x`. `values` are in the layout's order, and of the type that sums `x`."""
    if x.dtype == np.uint16 and not converts_float16():
        wide = spmm(layout, values, x.view(np.float16).astype(np.float32))
        return np.positive(wide.astype(np.float16).view(np.uint16), out=out)
    width = x.shape[1]
    result = memory.empty((layout.rows, width), x.dtype) if out is None else out
    if not result.size:
        return result
    cover = host_cover(width, values.itemsize)
    threads = min(1 + (len(values) + 4 * layout.rows) * max(width, 16) // _WORK_PER_THREAD, thread_count())
    if threads > 1 or len(values) > _SMALL_ENTRIES:
        x = well_placed(x, len(layout.indices))
    slots = layout.slots + WINDOW_ROWS if len(layout.windows) else layout.slots
    scratch = memory.empty((threads * slots * cover.span,), values.dtype)
    spill = memory.empty((layout.spill_rows * width,), values.dtype)
    inputs = (*layout[:6], slots), layout.hubs, flatten(values), flatten(x)
    outputs = result.reshape(-1), spill, scratch
    multiply = specialised(*cover, len(layout.windows) > 0)
    launch(multiply, threads, *inputs, outputs, width, should_stream(result), prefetch_distance(x, cover.span))
    return result
