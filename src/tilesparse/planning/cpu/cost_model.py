"""The planner's cost model of a CPU."""

import numpy as np

from tilesparse.backends.cpu.products.row_engine import FEW_SUMS
from tilesparse.backends.cpu.simd.strips import choose_strip
from tilesparse.formats.cpu_tiles import WINDOW_ROWS
from tilesparse.planning.cost_model import CostModel
from tilesparse.runtime.host import Host


def cpu_cost_model(host: Host, width: int, itemsize: int) -> CostModel:
    """The cost model of `host`. Costs are roughly nanoseconds on one core, for one strip of the width.

    Loads are priced by cache lines and arithmetic by vectors. The factors were fitted by least squares to products with
    each engine alone and with both, at widths 32 and 128, on AVX2, and checked on AVX-512.
    """
    strip = choose_strip(width, np.dtype(f"f{max(itemsize, 4)}"), host.vector_bytes)
    row_bytes = min(width, strip.span) * itemsize
    lines = max(row_bytes / 64, 1.0)
    segment_cost = 8.0 + 1.5 * lines
    loop_cost = 0.0 if strip.vectors <= FEW_SUMS else 0.3  # The loops over narrow strips take two loads at a time.
    spilled = max(strip.vectors + 2 - host.registers, 0)  # roughly the accumulators that spill to the stack
    # On a mesh interconnect a miss costs far more, and a row out of order adds two that hardware prefetch would have
    # hidden: its result and its first load. `panel_saving` ignores the mesh, or short rows would get too many panels.
    near_miss_cost = (3.6 if host.has_mesh else 0.6) * lines
    return CostModel(
        window_rows=WINDOW_ROWS,
        tile_cols=1,
        row_entry_cost=0.55 + loop_cost + 0.41 * lines + 0.6 * spilled,
        segment_cost=segment_cost,
        scatter_cost=2 * near_miss_cost if host.has_mesh else 3.0,
        tile_entry_cost=0.17 + 0.085 * strip.vectors,
        tile_column_cost=0.25 + loop_cost + 0.42 * lines,
        group_cost=14.0 + 0.3 * strip.vectors,
        window_cost=WINDOW_ROWS * (segment_cost + 0.4 * strip.vectors),
        merge_cost=0.0,
        near_rows=max(host.l2_bytes * 3 // 4 // row_bytes, 1),
        far_rows=max(host.l3_bytes // 2 // row_bytes, 1),
        near_miss_cost=near_miss_cost,
        far_miss_cost=5.0 * lines,
        block_rows=min(max(host.l2_bytes // 4 // row_bytes, 64), 1024),
        panel_cols=max(host.l2_bytes * 5 // 8 // row_bytes, 64),
        panel_saving=0.35 * lines,
        sweep_cols=max(host.l3_bytes // 2 // (width * itemsize), 1),
        task_cost=20_000.0,
        tasks=32,
    )
