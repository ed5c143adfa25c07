"""SpMM, Y = A X: run a layout's tasks on the row engine and the tile engine, then merge the hubs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu import traffic as heuristics
from tilesparse.backends.cpu.operands import contiguous, scratch_rows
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
from tilesparse.runtime.generator import Team, Vector, fence, inline, kernel, parallel
from tilesparse.runtime.launch import ALONE, launch

_PLAIN = Traffic()


@inline
def spill_rows(hubs: Array) -> int:
    """The number of pieces that the hubs are cut into."""
    return int(hubs[-1, 1] + hubs[-1, 2]) if len(hubs) else 0


@inline
def hub_sum(strip: Strip, hub: Array, spill: Array, start: int, divisors: Array | None) -> Vector:
    """One strip of a hub's row of the product."""
    sums = strip.zeros()
    for piece in range(hub[1], hub[1] + hub[2]):
        sums += strip.load(spill, piece * strip.width + start)
    return finished(sums, divisors, hub[0])


class Product(NamedTuple):
    """A product under way: its flat operands, and the space that its tasks work in."""

    layout: CpuTiles
    values: Array | None  # None for a pattern
    x: Array
    divisors: Array | None
    scratch: Array  # for each thread, a window's sums and then the slots
    spill: Array
    variant: "Variant"

    @inline
    def run_task(self, task: int, worker: int, result: Array, arrivals: Array | None) -> None:
        """Finish a task's rows. For `arrivals`, see `Sums`."""
        (strip, has_tiles, traffic), layout = self.variant, self.layout
        tile, slots = self.scratch[worker], self.scratch[worker][WINDOW_ROWS * strip.span :]
        for start in strip.starts():
            operand, spill = Operand(self.x[start:], strip, traffic.is_turned), self.spill[start:]
            sums = Sums(strip, result[start:], spill, slots, layout.rows, self.divisors, traffic.streaming, arrivals)
            if arrivals is not None:
                arrivals[0] = 0
            for run in layout.runs[layout.task_ptr[task] : layout.task_ptr[task + 1]]:
                if has_tiles and run[LABEL] & TILE:
                    run_windows(layout, run, self.values, operand, sums, tile, traffic.prefetch)
                else:
                    run_segments(layout, run, self.values, operand, sums, traffic.prefetch)


class Variant(NamedTuple):
    """The constants of a kernel. Without `has_tiles` the tile engine is left out, and it compiles much sooner."""

    strip: Strip
    has_tiles: bool
    traffic: Traffic


@inline
def begin(
    team: Team, layout: CpuTiles, values: Array | None, x: Array, divisors: Array | None, variant: Variant
) -> Product:
    """A product, with its space allocated."""
    strip = variant.strip
    scratch = scratch_rows(team.threads, (WINDOW_ROWS + layout.slots) * strip.span, strip.dtype)
    spill = np.empty(spill_rows(layout.hubs) * strip.width, strip.dtype)
    return Product(layout, values, x.reshape(-1), divisors, scratch, spill, variant)


@kernel
def multiply(
    team: Team,
    layout: CpuTiles,
    values: Array | None,
    x: Array,
    result: Array,
    divisors: Array | None,
    *,
    variant: Variant,
) -> None:
    product, result, strip = begin(team, layout, values, x, divisors, variant), result.reshape(-1), variant.strip
    for task, worker in parallel(team, len(layout.task_ptr) - 1):
        product.run_task(task, worker, result, None)
        if variant.traffic.streaming:
            fence()
    for hub in layout.hubs:
        for start in strip.starts():
            strip.store(result, hub[0] * strip.width + start, hub_sum(strip, hub, product.spill, start, divisors))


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
    threads, traffic = threads_for(layout, values, width), _PLAIN
    if threads > 1:  # Less work gains nothing from these choices.
        x = contiguous(aligned_if_worthwhile(x, len(layout.indices)))
        traffic = choose_traffic(x, result, strip)
    arrays = layout, values if len(values) else None, contiguous(x), result, divisors
    launch(multiply, threads, *arrays, variant=Variant(strip, has_tiles, traffic))
    return result


def small_product(layout: CpuTiles, values: Array, x: Array) -> Callable[[Array, Array], object] | None:
    """A function of a contiguous operand like `x` and its result, if their product is too small for threads."""
    if threads_for(layout, values, x.shape[1]) > 1:
        return None
    strip, weights = host_strip(x.shape[1], values.dtype), values if len(values) else None
    run = multiply.with_constants(variant=Variant(strip, len(layout.windows) > 0, _PLAIN))
    return lambda x, result: run((ALONE, layout, weights, x, result, None))


def threads_for(layout: CpuTiles, values: Array, width: int) -> int:
    return 1 + (max(len(values), len(layout.indices)) + 4 * layout.rows) * max(width, 16) // heuristics.WORK_PER_THREAD
