"""SpMM, Y = A X: run a layout's tasks on the row engine and the tile engine, then merge the hubs."""

from collections.abc import Callable

import numpy as np

from tilesparse.backends.cpu import traffic as heuristics
from tilesparse.backends.cpu.operands import contiguous
from tilesparse.backends.cpu.products.gathering import Operand
from tilesparse.backends.cpu.products.row_engine import run_segments
from tilesparse.backends.cpu.products.sums import Sums, finished
from tilesparse.backends.cpu.products.tile_engine import WINDOW_ROWS, run_windows
from tilesparse.backends.cpu.simd.halves import converts_float16
from tilesparse.backends.cpu.simd.strips import Strip, host_strip
from tilesparse.backends.cpu.traffic import Traffic, aligned_if_worthwhile, choose_traffic
from tilesparse.formats.cpu_tiles import LABEL, CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.formats.schedule import TILE
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, address_of, fence, inline, kernel, parallel
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.launch import ALONE, launch

_PLAIN = Traffic()


@inline
def spill_rows(hubs: Array) -> int:
    """The number of pieces that the hubs are cut into."""
    return int(hubs[-1, 1] + hubs[-1, 2]) if len(hubs) else 0


@inline
def _scratch(threads: int, each: int, dtype: np.dtype[np.generic]) -> Array:
    """A row of at least `each` numbers for each thread. No two share a pair of cache lines, which is fetched whole."""
    pair = 2 * CACHE_LINE // dtype.itemsize
    size = -(-each // pair) * pair
    space = np.empty(pair + threads * size, dtype)
    return space[-(address_of(space) // dtype.itemsize) % pair :].reshape(threads, size)


@inline
def _merge_hubs(strip: Strip, hubs: Array, spill: Array, result: Array, divisors: Array | None) -> None:
    for hub in hubs:
        for start in strip.starts():
            sums = strip.zeros()
            for piece in range(hub[1], hub[1] + hub[2]):
                sums += strip.load(spill, piece * strip.width + start)
            strip.store(result, hub[0] * strip.width + start, finished(sums, divisors, hub[0]))


@kernel
def multiply(
    team: Team,
    layout: CpuTiles,
    values: Array | None,
    x: Array,
    result: Array,
    divisors: Array | None,
    *,
    strip: Strip,
    has_tiles: bool,
    traffic: Traffic,
) -> None:
    """A pattern's `values` are None. Without `has_tiles` the tile engine is left out, and it compiles much sooner."""
    x, result, tile_size = x.reshape(-1), result.reshape(-1), WINDOW_ROWS * strip.span * has_tiles
    scratch = _scratch(team.threads, tile_size + layout.slots * strip.span, strip.dtype)
    spill = np.empty(spill_rows(layout.hubs) * strip.width, strip.dtype)
    for task, worker in parallel(team, len(layout.task_ptr) - 1):
        tile, slots = scratch[worker][:tile_size], scratch[worker][tile_size:]
        for start in strip.starts():
            operand = Operand(x[start:], strip, traffic.is_turned)
            sums = Sums(strip, result[start:], spill[start:], slots, layout.rows, divisors, traffic.streaming)
            for run in layout.runs[layout.task_ptr[task] : layout.task_ptr[task + 1]]:
                if has_tiles and run[LABEL] & TILE:
                    run_windows(layout, run, values, operand, sums, tile, traffic.prefetch)
                else:
                    run_segments(layout, run, values, operand, sums, traffic.prefetch)
        if traffic.streaming:
            fence()
    _merge_hubs(strip, layout.hubs, spill, result, divisors)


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
    strip, has_tiles = host_strip(width, values.dtype), len(layout.windows) > 0
    threads, traffic = _threads(layout, values, width), _PLAIN
    if threads > 1:  # Less work gains nothing from these choices.
        x = contiguous(aligned_if_worthwhile(x, len(layout.indices)))
        traffic = choose_traffic(x, result, strip)
    arrays = layout, values if len(values) else None, contiguous(x), result, divisors
    launch(multiply, threads, *arrays, strip=strip, has_tiles=has_tiles, traffic=traffic)
    return result


def small_product(layout: CpuTiles, values: Array, x: Array) -> Callable[[Array, Array], object] | None:
    """A function of a contiguous operand like `x` and its result, if their product is too small for threads."""
    if _threads(layout, values, x.shape[1]) > 1:
        return None
    strip, weights = host_strip(x.shape[1], values.dtype), values if len(values) else None
    run = multiply.with_constants(strip=strip, has_tiles=len(layout.windows) > 0, traffic=_PLAIN)
    return lambda x, result: run((ALONE, layout, weights, x, result, None))


def _threads(layout: CpuTiles, values: Array, width: int) -> int:
    return 1 + (max(len(values), len(layout.indices)) + 4 * layout.rows) * max(width, 16) // heuristics.WORK_PER_THREAD
