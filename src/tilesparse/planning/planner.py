"""The SpMM planner, which runs the steps in order: reorder, cluster, balance, split, tile, and if asked, tune."""

import time
from typing import Literal, NamedTuple, get_args

import numpy as np

from tilesparse.formats.cpu_tiles import WINDOW_ROWS
from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.pieces import cut_hubs
from tilesparse.formats.schedule import PANELS, Pieces, Schedule
from tilesparse.planning.accelerators.cost_models import ACCELERATORS, accelerator_cost_models
from tilesparse.planning.balance import cut_blocks
from tilesparse.planning.cost_model import CostModel
from tilesparse.planning.cpu.cost_model import cpu_cost_model
from tilesparse.planning.ordering.choice import choose_height, choose_order, row_cost
from tilesparse.planning.ordering.locality import Misses
from tilesparse.planning.program import AnyProgram, Program
from tilesparse.planning.split import Setting, SplitOptions, split
from tilesparse.planning.tune import Race, tune
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.limits import check_fits

Strategy = Literal["auto", "hybrid", "rows", "tiles", "amb"]
STRATEGIES = get_args(Strategy)

# The name of each device model, with the window heights that its kernels take.
MODELS = {"cpu": (WINDOW_ROWS,), **{name: accelerator.heights for name, accelerator in ACCELERATORS.items()}}

ITEMSIZES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}

# A software prefetch adds instructions to every load. It pays once this share of loads miss the near cache.
_MISSES_TO_PREFETCH = 0.05
# Under "auto", tiles must save this share of a product, to repay a longer compilation or another launch.
_SAVING_TO_TILE = 0.05
# Panels help only a memory-bound product. If tiles save the first share of its cost, it is no longer memory-bound,
# unless misses of the near cache add the second share of that cost.
_SAVING_WITHOUT_PANELS, _MISSES_BEYOND_TILES = 0.15, 0.6
# A sweep reads and writes each row's sum in main memory. It pays from this many misses of the far cache in each.
_MISSES_TO_SWEEP = 3
_FEWEST_SWEEPS = 3  # An operand that takes fewer stays mostly in that cache without them.


class Options(NamedTuple):
    """The caller's options for a plan."""

    width: int
    dtype: str
    strategy: str
    reorder: bool | str
    tune: bool
    precision: str | None


class Analysis(NamedTuple):
    """A finished plan of one structure."""

    program: AnyProgram
    reordered: bool
    seconds: float


def cost_models_of(model: str, options: Options) -> list[CostModel]:
    """The cost models of one of `MODELS` for these operands, one for each window height. "cpu" is this processor."""
    if model == "cpu":
        return [cpu_cost_model(describe_host(), options.width, ITEMSIZES[options.dtype])]
    tf32 = options.precision == "tf32"
    return accelerator_cost_models(model, options.width, ITEMSIZES[options.dtype], tf32)


def analyse(csr: Csr, options: Options, cost_models: list[CostModel], race: Race | None = None) -> Analysis:
    """Plan a structure for the best of `cost_models`, tallest window first. With a `race`, tune it by timing."""
    check_fits(24 * csr.nnz + 96 * (csr.rows + csr.cols), f"planning a {csr.rows:,} x {csr.cols:,} matrix")
    started = time.perf_counter()
    costs, pieces = cost_models[0], cut_hubs(csr)
    automatic, cost = options.strategy == "auto", row_cost(csr, costs)
    is_tiny = cost < costs.task_cost  # The product takes microseconds under any plan.
    allowed = SplitOptions(
        row_engine=options.strategy != "tiles",
        tile_engine=options.strategy != "rows" and not (automatic and is_tiny),
        panels=False,
        prefetch=False,
    )
    order, reordered, misses, tile_saving = choose_order(csr, pieces, costs, allowed, options.reorder)
    if len(cost_models) > 1 and allowed.tile_engine and csr.nnz:
        costs, tile_saving = choose_height(pieces.csr, order, cost_models, allowed)
    streaming_cost = (misses.first + csr.rows) * costs.far_miss_cost * (misses.first > costs.far_rows)
    if automatic and race is None and tile_saving < _SAVING_TO_TILE * (cost + streaming_cost):
        allowed = allowed._replace(tile_engine=False)
    if not costs.pads:
        allowed = allowed._replace(
            prefetch=misses.near + misses.first > _MISSES_TO_PREFETCH * csr.nnz,
            panels=options.strategy != "rows" and _waits_for_loads(cost, tile_saving, misses, costs),
            sweeps=_sweeps(pieces.csr, misses, costs) if options.strategy in ("auto", "hybrid") else 0,
        )

    def build(setting: Setting) -> Program:
        return _program(pieces, order, *setting)

    setting = Setting(costs, allowed)
    others = [other for other in cost_models if other is not costs]
    program = build(setting) if race is None else tune(setting, build, race, others)
    return Analysis(program, reordered, time.perf_counter() - started)


def reordered_rows(csr: Csr, width: int, itemsize: int) -> Program | None:
    """For this processor: whole rows in a quicker order, if there is one. Each row's sum keeps its bits."""
    costs, pieces = cpu_cost_model(describe_host(), width, itemsize), cut_hubs(csr)
    allowed = SplitOptions(row_engine=True, tile_engine=False, panels=False, prefetch=True)
    choice = choose_order(csr, pieces, costs, allowed, "auto")
    return _program(pieces, choice.order, costs, allowed) if choice.reordered else None


def _waits_for_loads(cost: float, tile_saving: float, misses: Misses, costs: CostModel) -> bool:
    """Whether the product is memory-bound enough for panels to pay."""
    if tile_saving < _SAVING_WITHOUT_PANELS * cost:
        return misses.cost(costs) > _SAVING_WITHOUT_PANELS * cost
    return misses.near * costs.near_miss_cost > _MISSES_BEYOND_TILES * cost


def _sweeps(csr: Csr, misses: Misses, costs: CostModel) -> int:
    """How many sweeps keep the operand in the far cache, or 0 if they would not repay moving every row's sum."""
    sweeps = -(-csr.cols // costs.sweep_cols)
    is_repaid = misses.far >= _MISSES_TO_SWEEP * sweeps * csr.rows
    return sweeps if is_repaid and _FEWEST_SWEEPS <= sweeps <= PANELS // 2 else 0


def _program(pieces: Pieces, order: Array, costs: CostModel, allowed: SplitOptions) -> Program:
    """Balance, split and tile."""
    block_ptr = cut_blocks(np.diff(pieces.csr.indptr)[order], costs)
    labels = split(pieces.csr, order, block_ptr, costs, allowed).labels
    return Program.build(pieces, Schedule(order, block_ptr, labels, costs.window_rows, allowed.sweeps), costs.tile_cols)
