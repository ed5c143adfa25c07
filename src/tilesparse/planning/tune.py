"""Tuning: time the real kernels, and move work for as long as the product gets quicker.

The first moves shift windows between the engines, by changing what the cost model charges for tiles: the
sparsest tiles go to the row engine, or the densest rows into tiles. Later ones try other panels.
"""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.operands import sum_type
from tilesparse.backends.cpu.spmm import spmm
from tilesparse.formats.csr import Csr
from tilesparse.planning.device import Device
from tilesparse.planning.program import Program
from tilesparse.planning.split import Freedom
from tilesparse.runtime import memory
from tilesparse.runtime.progress import step

_GAIN = 0.98  # A challenger must take less than this share of the time, or it may have been luck.
_STEPS = 6  # in one direction
_TILE_COST_STEP = 1.2
_RACE_SECONDS, _FEWEST_LAPS, _MOST_LAPS = 0.1, 3, 50


class Setting(NamedTuple):
    """What a program is built from, beside the order."""

    device: Device
    freedom: Freedom


# The challenger's time over the holder's.
Race = Callable[[Program, Program], float]
Move = Callable[[Setting], Setting]


def stopwatch(csr: Csr, width: int, dtype: str) -> Race:
    """Races on this processor, with a dense operand of the planned width and type."""
    x = memory.empty((csr.cols, width), np.dtype({"float16": "uint16", "bfloat16": "int16"}.get(dtype, dtype)))
    x.fill(0x3C00 if x.itemsize == 2 else 1)  # An ordinary number in both half types.
    values = np.ones(csr.nnz, sum_type(x))

    def lap(program: Program) -> float:
        started = time.perf_counter()
        spmm(program.layout, values, x)
        return time.perf_counter() - started

    def race(holder: Program, challenger: Program) -> float:
        lap(holder), lap(challenger)  # Either may have a kernel to compile.
        ratios: list[float] = []
        deadline = time.perf_counter() + _RACE_SECONDS
        while len(ratios) < _FEWEST_LAPS or (len(ratios) < _MOST_LAPS and time.perf_counter() < deadline):
            ratios.append(lap(challenger) / lap(holder))
        return statistics.median(ratios)

    return race


def _scale_tile_cost(factor: float) -> Move:
    return lambda setting: setting._replace(device=setting.device.with_tiles_costing(factor))


def _scale_panels(factor: float) -> Move:
    def move(setting: Setting) -> Setting:
        device = setting.device._replace(panel_cols=max(int(setting.device.panel_cols * factor), 16))
        return Setting(device, setting.freedom._replace(panels=True))

    return move


def _toggle_prefetch(setting: Setting) -> Setting:
    return setting._replace(freedom=setting.freedom._replace(prefetch=not setting.freedom.prefetch))


def _alike(first: Program, second: Program) -> bool:
    return np.array_equal(first.layout.runs, second.layout.runs)


def tune(setting: Setting, build: Callable[[Setting], Program], race: Race) -> Program:
    """The quickest program found by climbing from `setting`, one dial at a time."""
    dials: list[list[Move]] = []
    if setting.freedom.row_engine and setting.freedom.tile_engine:
        dials.append([_scale_tile_cost(1 / _TILE_COST_STEP), _scale_tile_cost(_TILE_COST_STEP)])
    dials.append([_scale_panels(0.5), _scale_panels(2)])
    dials.append([_toggle_prefetch])
    best = build(setting)
    with step("Tuning", len(dials)) as advance:
        for directions in dials:
            for move in directions:
                start, trial, unchanged = setting, setting, 0
                for _ in range(1 if move is _toggle_prefetch else _STEPS):
                    trial = move(trial)
                    challenger = build(trial)
                    if _alike(challenger, best):  # Nothing has moved yet. A longer step may move something.
                        unchanged += 1
                        if unchanged == 3:
                            break
                    elif race(best, challenger) < _GAIN:
                        setting, best = trial, challenger
                    else:
                        break
                    del challenger
                if setting is not start:
                    break
            advance(1)
    return best
