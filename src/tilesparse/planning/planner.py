"""The steps in order: reorder, cluster, balance, split, tile, and if asked, tune."""

import time
from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.schedule import Pieces, Schedule
from tilesparse.planning.balance import cut_blocks
from tilesparse.planning.cluster import cluster_rows
from tilesparse.planning.device import Device, cpu_device
from tilesparse.planning.locality import Misses, count_misses
from tilesparse.planning.pieces import cut_hubs, piece_order
from tilesparse.planning.program import Program
from tilesparse.planning.reorder import locality_orders
from tilesparse.planning.split import Freedom, split
from tilesparse.planning.tune import Setting, stopwatch, tune
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.limits import check_fits

STRATEGIES = ("auto", "hybrid", "rows", "tiles")

_ITEMSIZES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}

# A step is taken when the model says that it saves this share of a product. Less would drown in its errors.
_WORTHWHILE = 0.05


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
    order, misses, reordered = _choose_order(csr, pieces, options, device)
    freedom = Freedom(
        row_engine=options.strategy != "tiles",
        tile_engine=options.strategy != "rows",
        panels=options.strategy != "rows" and misses.cost(device) > _WORTHWHILE * _row_cost(csr, device),
        prefetch=misses.far * device.far_miss_cost > _WORTHWHILE * _row_cost(csr, device),
    )
    if options.strategy == "auto" and _row_cost(csr, device) < device.task_cost:
        freedom = Freedom(True, False, False, False)  # Over in microseconds, whatever we do.
    if options.reorder is not False and freedom.tile_engine:
        clustered = cluster_rows(pieces.csr, order, device.window_rows)
        if reordered or _clustering_pays(pieces, order, clustered, device, freedom):
            order, reordered = clustered, True

    def build(setting: Setting) -> Program:
        return Program.build(pieces, _schedule(pieces, order, *setting))

    setting = Setting(device, freedom)
    if options.tune:
        program = tune(setting, build, stopwatch(csr, options.width, options.dtype), options.strategy)
    else:
        program = build(setting)
    return Analysis(program, reordered, time.perf_counter() - started)


def _row_cost(csr: Csr, device: Device) -> float:
    return csr.nnz * device.row_entry_cost + csr.rows * device.segment_cost


def _choose_order(csr: Csr, pieces: Pieces, options: Options, device: Device) -> tuple[Array, Misses, bool]:
    """The global order, its misses, and whether it is a new one."""
    given = np.arange(pieces.csr.rows, dtype=np.int32)
    before = count_misses(pieces.csr, given, device)
    worth = _WORTHWHILE * (_row_cost(csr, device) + before.cost(device))
    if options.reorder is False or (options.reorder == "auto" and before.cost(device) <= 2 * worth):
        return given, before, False
    order = piece_order(pieces, locality_orders(csr).row_order)
    after = count_misses(pieces.csr, order, device)
    if options.reorder is True or before.cost(device) - after.cost(device) > worth:
        return order, after, True
    return given, before, False


def _clustering_pays(pieces: Pieces, order: Array, clustered: Array, device: Device, freedom: Freedom) -> bool:
    return True


def _schedule(pieces: Pieces, order: Array, device: Device, freedom: Freedom) -> Schedule:
    block_ptr = cut_blocks(np.diff(pieces.csr.indptr)[order], device)
    return Schedule(order, block_ptr, split(pieces.csr, order, block_ptr, device, freedom), device.window_rows)
