"""Fit the planner's costs to timings of each engine alone, and then correct the split on whole graphs."""

import statistics
from collections.abc import Iterator
from typing import cast

import numpy as np

import tilesparse as ts
from benchmarks.device.bench import GAIN, Bench, Call
from tilesparse.datasets import Pattern
from tilesparse.formats.hybrid import Hybrid
from tilesparse.planning.accelerators.cost_models import ACCELERATORS, accelerator_cost_models
from tilesparse.runtime.tuning import Tuning, trying

_NARROW, _WIDE, _ITEMSIZE = 32, 128, 4  # the float32 operands by which the row engine is timed
_STREAMED = 8  # bytes of an entry's index and value
_FACTORS = (0.5, 0.7, 1.4, 2.0)  # on the tiles' cost
_LEAST_COST = 1e-2


def row_costs(narrow: float, wide: float, missing: float, passes: float) -> tuple[float, float, float] | None:
    """The unit of cost in seconds, a gather's fixed cost and a miss's, or None if the times have no such meaning.

    The times are an entry's, at two widths with the operand in cache, and at the wider without.
    """
    if wide <= narrow:
        return None
    unit = (wide - narrow) / (passes * _ITEMSIZE * (_WIDE - _NARROW))
    gather = narrow / unit - passes * _ITEMSIZE * _NARROW - _STREAMED
    return unit, max(gather, _LEAST_COST), max((missing - wide) / unit / (_ITEMSIZE * _WIDE), _LEAST_COST)


def fit_costs(bench: Bench) -> None:
    hardware, tuning = ACCELERATORS[bench.model], bench.tuning
    cached, far, nnz = (
        (64, 64, 256) if bench.is_tiny else (hardware.cache_bytes // 1024, hardware.cache_bytes // 16, 1 << 25)
    )

    def entry_seconds(cols: int, width: int) -> float:
        A = bench.matrix(_random_blocks(nnz // 32, cols, 1, 32))
        return bench.seconds(bench.product(A, "float32", "rows", width)[1]) / A.nnz

    times = entry_seconds(cached, _NARROW), entry_seconds(cached, _WIDE), entry_seconds(far, _WIDE)
    print("an entry of the row engine takes", ", ".join(f"{1e12 * each:.1f}" for each in times), "ps")
    if fitted := row_costs(*times, hardware.row_passes):
        tuning = tuning._replace(costs=tuning.costs._replace(gather=fitted[1], miss=fitted[2]))
    else:
        print("width makes no difference, so the costs of a gather and a miss stay")
    with trying(tuning):
        unit = times[1] / accelerator_cost_models(bench.model, _WIDE, _ITEMSIZE, False)[0].row_entry_cost
    height = hardware.heights[0]
    A = bench.matrix(_random_blocks(max(nnz // 256, height), cached, height, 4 if bench.is_tiny else 256))
    for kind in bench.kinds:
        with trying(tuning := _with_tiles(tuning, kind, 1.0)):
            P, call = bench.product(A, kind, "tiles")
            models = accelerator_cost_models(bench.model, _WIDE, 2 if kind == "half" else 4, kind == "tf32")
            model = next(each for each in models if each.window_rows == _height(P))
            column = (
                bench.seconds(call) / unit / (A.nnz / model.window_rows) - model.window_rows * model.tile_entry_cost
            )
        tuning = _with_tiles(tuning, kind, max(column / model.tile_column_cost, _LEAST_COST))
    print(tuning.costs)
    bench.save(tuning)


def sweep_split(bench: Bench) -> None:
    """The engines' times alone do not show how they overlap."""
    graphs, tuning = bench.graphs(), bench.tuning
    for kind in bench.kinds:
        times, fitted = {}, tuning.costs.tiles[kind]
        for factor in (1.0, *_FACTORS[: 1 if bench.is_rehearsal else None]):
            with trying(_with_tiles(tuning, kind, factor * fitted)):
                runs = [(P.stats.tile_nnz / P.nnz, bench.seconds(call)) for P, call in _products(bench, graphs, kind)]
            times[factor] = statistics.geometric_mean(seconds for _, seconds in runs) * (GAIN if factor == 1 else 1)
            print(
                f"{kind}, tiles costing {factor}:",
                ", ".join(f"{share:.0%} in tiles, {1e3 * t:.3f} ms" for share, t in runs),
            )
        bench.save(tuning := _with_tiles(tuning, kind, fitted * min(times, key=times.__getitem__)))


def _products(bench: Bench, graphs: list[ts.SparseMatrix], kind: str) -> Iterator[tuple[ts.Plan, Call]]:
    return (bench.product(A, kind, "auto") for A in graphs)


def _height(P: ts.Plan) -> int:
    assert P._operand.constants.planned is not None
    return cast(Hybrid, P._operand.constants.planned.analysis(False).program.layout).tiles.height


def _with_tiles(tuning: Tuning, kind: str, cost: float) -> Tuning:
    return tuning._replace(costs=tuning.costs._replace(tiles=tuning.costs.tiles | {kind: cost}))


def _random_blocks(rows: int, cols: int, height: int, per_row: int) -> Pattern:
    """Each run of `height` rows has the same columns: one at random from each of `per_row` equal ranges."""
    stride = cols // per_row
    columns = np.random.default_rng(0).integers(stride, size=(rows // height, per_row)) + stride * np.arange(per_row)
    indices = columns.astype(np.int32).repeat(height, axis=0)
    return Pattern(np.arange(len(indices) + 1) * per_row, indices.ravel(), (len(indices), cols))
