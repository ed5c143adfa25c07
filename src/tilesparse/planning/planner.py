"""The steps in order: reorder, cluster, balance, split, tile, and if asked, tune."""

import time
from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.schedule import Pieces, Schedule
from tilesparse.planning.balance import cut_blocks
from tilesparse.planning.choice import choose_order, row_cost
from tilesparse.planning.device import Device, cpu_device
from tilesparse.planning.pieces import cut_hubs
from tilesparse.planning.program import Program
from tilesparse.planning.split import Freedom, split
from tilesparse.planning.tune import Setting, stopwatch, tune
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.limits import check_fits

STRATEGIES = ("auto", "hybrid", "rows", "tiles")

_ITEMSIZES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}

# A prefetch is a few more instructions for every load. It pays once this share of them miss the near cache.
_MISSES_TO_PREFETCH = 0.05
# Under "auto", tiles that save less of a product are left out: their kernel is the slower one to compile.
_SAVING_TO_TILE = 0.02
# Panels relieve a product that waits for its loads. Tiles that save this share have done so already.
_SAVING_WITHOUT_PANELS = 0.15


class Options(NamedTuple):
    """What the caller asked for."""

    width: int
    dtype: str
    strategy: str
    reorder: bool | str
    tune: bool
    precision: str | None


class Analysis(NamedTuple):
    """A finished plan of one structure."""

    program: Program
    reordered: bool
    seconds: float


def analyse(csr: Csr, options: Options, device: Device | None = None) -> Analysis:
    """Plan a structure for `device`, by default this processor."""
    check_fits(24 * csr.nnz + 96 * (csr.rows + csr.cols), f"planning a {csr.rows:,} x {csr.cols:,} matrix")
    started = time.perf_counter()
    device = device or cpu_device(describe_host(), options.width, _ITEMSIZES[options.dtype])
    pieces = cut_hubs(csr)
    automatic, cost = options.strategy == "auto", row_cost(csr, device)
    is_tiny = cost < device.task_cost  # over in microseconds, whatever we do
    freedom = Freedom(
        row_engine=options.strategy != "tiles",
        tile_engine=options.strategy != "rows" and not (automatic and is_tiny),
        panels=False,
        prefetch=False,
    )
    order, reordered, misses, tile_saving = choose_order(csr, pieces, device, freedom, options.reorder)
    if automatic and not options.tune and tile_saving < _SAVING_TO_TILE * cost:
        freedom = freedom._replace(tile_engine=False)
    freedom = freedom._replace(
        prefetch=misses.near + misses.first > _MISSES_TO_PREFETCH * csr.nnz,
        panels=options.strategy != "rows" and tile_saving < _SAVING_WITHOUT_PANELS * cost < misses.cost(device),
    )

    def build(setting: Setting) -> Program:
        return Program.build(pieces, _schedule(pieces, order, *setting))

    setting = Setting(device, freedom)
    program = tune(setting, build, stopwatch(csr, options.width, options.dtype)) if options.tune else build(setting)
    return Analysis(program, reordered, time.perf_counter() - started)


def _schedule(pieces: Pieces, order: Array, device: Device, freedom: Freedom) -> Schedule:
    block_ptr = cut_blocks(np.diff(pieces.csr.indptr)[order], device)
    return Schedule(order, block_ptr, split(pieces.csr, order, block_ptr, device, freedom).labels, device.window_rows)
