"""The SpMV planner: it picks the AMB format, or under "auto" plain CSR where that is quicker."""

import functools
import time
from collections.abc import Iterator

import numpy as np

from tilesparse.backends.cpu.operands import gather
from tilesparse.backends.cpu.structure.convert import sort_columns
from tilesparse.backends.cpu.structure.selection import take_rows
from tilesparse.formats.amb import MOST_SEGMENT, Blocking, in_planes
from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.formats.pieces import cut_hubs, piece_order
from tilesparse.formats.schedule import Pieces
from tilesparse.planning.ordering.reorder import locality_orders
from tilesparse.planning.planner import ITEMSIZES, Analysis, Options, analyse, cost_models_of
from tilesparse.planning.program import AmbProgram, AnyProgram
from tilesparse.planning.tune import GAIN, Race
from tilesparse.planning.vectors.amb import cut_windows, pack
from tilesparse.planning.vectors.amb_stages import in_stages
from tilesparse.planning.vectors.blocking import SpmvCostModel, estimate, ranked_runs, spmv_cost_model
from tilesparse.runtime.limits import check_fits
from tilesparse.runtime.progress import step

_FEWEST_ENTRIES = 4096  # Under "auto", a smaller product takes microseconds, and is not worth another kernel.
_TIMED_RUNS = 4  # Tuning times only the model's best few run lengths, since each compiles a kernel.


def is_for_vectors(options: Options) -> bool:
    """Whether `analyse_for_vectors` is the planner for these options."""
    return options.width == 1 and options.strategy in ("auto", "amb")


def has_amb(csr: Csr, model: str) -> bool:
    """Whether the matrix has entries and the device an AMB kernel. The portable back end has only CSR."""
    return bool(csr.nnz) and model in ("cpu", "hopper", "ascend")


def analyse_for_vectors(csr: Csr, options: Options, model: str, race: Race | None) -> Analysis:
    """Plan SpMV for one of `planner.MODELS`. With a `race`, tune it by timing."""
    check_fits(64 * csr.nnz + 96 * csr.rows, f"planning a {csr.rows:,} x {csr.cols:,} matrix")
    started, automatic, reordered = time.perf_counter(), options.strategy == "auto", options.reorder is True

    def plain() -> AnyProgram:
        rows = options._replace(strategy="rows", reorder=reordered)
        return analyse(csr, rows, cost_models_of(model, rows)).program

    if not has_amb(csr, model) or (automatic and csr.nnz < _FEWEST_ENTRIES):
        return Analysis(plain(), reordered, time.perf_counter() - started)
    order = piece_order(cut_hubs(csr), locality_orders(csr).row_order) if reordered else None
    (pieces, positions), memory = _prepared(csr, order), _memory(csr, model, options)
    build = functools.partial(_build, pieces, positions, order, model, memory.height)
    runs = ranked_runs(pieces.csr, memory)
    segments, plain_cost = estimate(pieces.csr, runs[0], memory)
    blocking = Blocking(runs[0], min(segments, key=segments.__getitem__))
    if race is None:
        program = plain() if automatic and plain_cost < segments[blocking.segment] else build(blocking)
        return Analysis(program, reordered, time.perf_counter() - started)
    best = build(blocking)

    def challengers() -> Iterator[AmbProgram]:
        yield from (build(best.blocking._replace(run=run)) for run in runs[1:_TIMED_RUNS])
        widths = {*segments, MOST_SEGMENT // 4, MOST_SEGMENT // 16} - {blocking.segment}
        yield from (build(best.blocking._replace(segment=width)) for width in sorted(widths) if width < 2 * csr.cols)

    with step("Tuning"):
        for challenger in challengers():
            if race(best, challenger) < GAIN:
                best = challenger
        program = rows if automatic and race(best, rows := plain()) < GAIN else best
    return Analysis(program, reordered, time.perf_counter() - started)


def rebuild(csr: Csr, options: Options, model: str, order: Array | None, blocking: Blocking) -> AmbProgram:
    """Rebuild an AMB program from a saved order and blocking."""
    return _build(*_prepared(csr, order), order, model, _memory(csr, model, options).height, blocking)


def _build(
    pieces: Pieces, positions: Array | None, order: Array | None, model: str, height: int, blocking: Blocking
) -> AmbProgram:
    """Pack the `pieces` and `positions` that `_prepared` gave for `order`."""
    csr = pieces.csr
    layout, cells = pack(csr, cut_windows(csr), blocking, height)
    if order is not None or len(pieces.hubs):
        layout = layout._replace(targets=pieces.targets, hubs=pieces.hubs, rows=pieces.rows)
    if positions is not None:
        cells = gather(np.append(positions, csr.nnz).astype(cells.dtype), cells)
    tasks = len(layout.row_ptr) - 1
    if model == "cpu":
        return AmbProgram(layout, in_planes(layout, cells), order, blocking, tasks)
    return AmbProgram(in_stages(layout, cells, csr.nnz), cells, order, blocking, tasks)


def _memory(csr: Csr, model: str, options: Options) -> SpmvCostModel:
    return spmv_cost_model(model, max(ITEMSIZES[options.dtype], 4), csr.nnz)


def _prepared(csr: Csr, order: Array | None) -> tuple[Pieces, Array | None]:
    """The pieces in `order` with sorted columns, and the original position of each of their entries."""
    csr, positions = sort_columns(Compressed(csr, None))
    pieces = cut_hubs(csr)
    if order is None:
        return pieces, positions
    moved = take_rows(Compressed(pieces.csr, positions), order.astype("int64"))
    return pieces._replace(csr=moved.csr, targets=pieces.targets[order]), moved.entry_ids
