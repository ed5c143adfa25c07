"""SpMM, Y = A X: run a layout's tasks on the row engine and the tile engine, then merge the hubs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu import traffic as heuristics
from tilesparse.backends.cpu.operands import contiguous, scratch_rows
from tilesparse.backends.cpu.products.gathering import Operand, pack
from tilesparse.backends.cpu.products.pairs import suits_dot_products
from tilesparse.backends.cpu.products.row_engine import FEW_SUMS, run_segments
from tilesparse.backends.cpu.products.scalings import Scalings
from tilesparse.backends.cpu.products.sums import Sums, finished
from tilesparse.backends.cpu.products.tile_engine import run_windows
from tilesparse.backends.cpu.simd.halves import converts_float16
from tilesparse.backends.cpu.simd.strips import Strip, host_strip
from tilesparse.backends.cpu.traffic import Traffic, choose_traffic, packing_space, should_stream, space_to_pack
from tilesparse.formats.cpu_tiles import BASE, LABEL, WINDOW_ROWS, CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.formats.schedule import TILE
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, fence, inline, kernel, parallel
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.launch import ALONE, launch


@inline
def spill_rows(hubs: Array) -> int:
    """The number of pieces that the hubs are cut into."""
    return int(hubs[-1, 1] + hubs[-1, 2]) if len(hubs) else 0


class Variant(NamedTuple):
    """The constants of a kernel. Without `has_tiles` the tile engine is left out, and it compiles much sooner."""

    strip: Strip
    has_tiles: bool
    traffic: Traffic


class Factors(NamedTuple):
    """What a kernel multiplies."""

    layout: CpuTiles
    values: Array | None  # None for a pattern
    x: Array
    packed: Array | None = None  # space for packed copies of `x`
    scales: Array | None = None  # one for each row of those
    slots: Array | None = None  # for a layout of several passes, those of each strip
    divisors: Array | None = None  # one for each row of the result

    @inline
    def begin(self, team: Team, variant: Variant) -> "Product":
        """Pack the operand if that is wanted, and allocate the space that tasks work in."""
        strip, layout = variant.strip, self.layout
        if self.packed is not None:
            pack(team, self.x, self.packed, self.scales, strip)
        scratch = scratch_rows(
            team.threads, (WINDOW_ROWS + layout.slots * (self.slots is None)) * strip.span, strip.dtype
        )
        return Product(self, variant, scratch, np.empty(spill_rows(layout.hubs) * strip.width, strip.dtype))


class Product(NamedTuple):
    """A product under way."""

    factors: Factors
    variant: Variant
    scratch: Array  # for each thread, a window's sums and then the slots
    spill: Array

    @inline
    def run_task(self, task: int, worker: int, result: Array, arrivals: Array | None) -> None:
        """Finish a task's rows in the flat `result`. For `arrivals`, see `Sums`."""
        (layout, values, x, packed, _, shared, divisors), (strip, has_tiles, traffic) = self.factors, self.variant
        tile, x = self.scratch[worker], x if packed is None else packed[worker % len(packed)]
        for start in strip.starts():
            slots = tile[WINDOW_ROWS * strip.span :] if shared is None else shared[strip.number_at(start)]
            operand = Operand.of(x, strip, start, traffic)
            arrays = result[start:], self.spill[start:], slots
            sums = Sums(strip, *arrays, layout.rows, divisors, traffic.streaming, shared is not None, arrivals)
            if arrivals is not None:
                arrivals[0] = 0
            for run in layout.runs[layout.tasks[task, 0] : layout.tasks[task, 1]]:
                if has_tiles and run[LABEL] & TILE:
                    run_windows(layout, run, values, operand.from_row(run[BASE]), sums, tile)
                else:
                    run_segments(layout, run, values, operand.from_row(run[BASE]), sums)

    @inline
    def finish_hub(self, hub: Array, row: Array) -> None:
        """Once all tasks have run, add up a hub's pieces in `row`."""
        strip = self.variant.strip
        for start in strip.starts():
            sums = strip.zeros()
            for piece in range(hub[1], hub[1] + hub[2]):
                sums += strip.load(self.spill, piece * strip.width + start)
            strip.store(row, start, finished(sums, self.factors.divisors, hub[0]))


@kernel
def multiply(team: Team, factors: Factors, result: Array, *, variant: Variant) -> None:
    product, pass_ptr = factors.begin(team, variant), factors.layout.pass_ptr
    for number in range(len(pass_ptr) - 1):
        for task, worker in parallel(team, pass_ptr[number + 1] - pass_ptr[number]):
            product.run_task(pass_ptr[number] + task, worker, result.reshape(-1), None)
            if variant.traffic.streaming:
                fence()
    for hub in factors.layout.hubs:
        product.finish_hub(hub, result[hub[0]])


def arrange(
    layout: CpuTiles,
    values: Array,
    x: Array,
    divisors: Array | None = None,
    scalings: Scalings | None = None,
    *,
    streaming: bool = False,
) -> tuple[Factors, Variant]:
    """A kernel's arguments, with the choices that suit this operand."""
    x, strip = contiguous(x), host_strip(x.shape[1], values.dtype)
    threads, packed, scales = threads_for(layout, values, strip.width), None, None
    if scalings:
        packed, scales = packing_space(x, strip, len(layout.indices), threads), scalings.scales
        divisors = scalings.divisors if divisors is None else scalings.divisors * divisors
    elif threads > 1:  # Less work gains nothing from these choices.
        packed = space_to_pack(x, strip, len(layout.indices), threads)
    traffic = Traffic(is_packed=packed is not None)
    if threads > 1:
        traffic = choose_traffic(
            x if packed is None else packed[0], strip, is_packed=traffic.is_packed, streaming=streaming
        )
    slots = memory.empty((strip.count, layout.slots * strip.span), strip.dtype) if layout.has_passes else None
    factors = Factors(layout, values if len(values) else None, x, packed, scales, slots, divisors)
    # Dot products round differently, so they may not depend on whether there was room to pack.
    has_wide_tiles = len(layout.windows) > 0 and strip.vectors > FEW_SUMS and strip.width >= strip.span
    in_pairs = has_wide_tiles and suits_dot_products(values, x, traffic)
    return factors, Variant(strip, len(layout.windows) > 0, traffic._replace(in_pairs=in_pairs))


def spmm(
    layout: CpuTiles,
    values: Array,
    x: Array,
    out: Array | None = None,
    divisors: Array | None = None,
    scalings: Scalings | None = None,
) -> Array:
    """The product with a 2-D `x`. `values` are in the layout's order and in `x`'s accumulation type.

    They are empty for a pattern, which may lie between `scalings`. With `divisors`, of that type too, row `i` of the
    result is divided by `divisors[i]`.
    """
    dtype, width = x.dtype, x.shape[1]
    if dtype.char == "H" and not converts_float16():
        wide = spmm(layout, values, x.view(np.float16).astype(np.float32), None, divisors)
        return np.positive(wide.astype(np.float16).view(np.uint16), out=out)
    result = memory.empty((layout.rows, width), dtype) if out is None else out
    if not result.size:
        return result
    factors, variant = arrange(layout, values, x, divisors, scalings, streaming=should_stream(result))
    launch(multiply, threads_for(layout, values, width), factors, result, variant=variant)
    return result


def repeated_product(layout: CpuTiles, values: Array, x: Array) -> Callable[[Array, Array], object]:
    """`spmm` into a new result, for contiguous operands of the shape and type of `x`. It makes each choice once.

    The layout has one pass.
    """
    threads, weights = threads_for(layout, values, x.shape[1]), values if len(values) else None
    if threads == 1:
        run = multiply.with_constants(variant=arrange(layout, values, x)[1])
        return lambda x, result: run((ALONE, Factors(layout, weights, x), result))
    by_alignment: dict[int, tuple[Callable[[Team, Factors, Array], object], tuple[int, ...] | None]] = {}

    def product(x: Array, result: Array) -> object:
        if (alignment := x.ctypes.data % CACHE_LINE) not in by_alignment:
            factors, variant = arrange(layout, values, x, streaming=should_stream(result))
            run = multiply.with_constants(variant=variant)
            shape = None if factors.packed is None else factors.packed.shape
            by_alignment[alignment] = lambda *args: run(args), shape
            return launch(multiply, threads, factors, result, variant=variant)
        chosen, shape = by_alignment[alignment]
        try:
            packed = None if shape is None else memory.empty(shape, x.dtype)
        except MemoryError:
            return spmm(layout, values, x, result)
        return launch(chosen, threads, Factors(layout, weights, x, packed), result)

    return product


def threads_for(layout: CpuTiles, values: Array, width: int) -> int:
    return 1 + (max(len(values), len(layout.indices)) + 4 * layout.rows) * max(width, 16) // heuristics.WORK_PER_THREAD
