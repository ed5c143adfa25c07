"""Autotuning: hill climbing on the planner's settings, by timing the real kernels.

The first moves shift windows between the engines, by changing what the cost model charges for tiles: the sparsest tiles
go to the row engine, or the densest rows into tiles. On a CPU, later moves try other panel widths and toggle
prefetching. An accelerator first tries its other window heights.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tilesparse.planning.cost_model import CostModel
from tilesparse.planning.program import AnyProgram, Program
from tilesparse.planning.split import Setting
from tilesparse.runtime.progress import step

GAIN = 0.98  # A new program must take less than this share of the best one's time, or the gain may be noise.
_STEPS = 6  # in one direction
_TILE_COST_STEP = 1.2
_PADDED_COST_STEP = 1.5  # An accelerator's model may be further from the truth.


# Times the best program and a challenger, and returns the challenger's time divided by the best's.
Race = Callable[[AnyProgram, AnyProgram], float]
Move = Callable[[Setting], Setting]


def _scale_tile_cost(factor: float) -> Move:
    return lambda setting: setting._replace(costs=setting.costs.with_tiles_costing(factor))


def _scale_panels(factor: float) -> Move:
    def move(setting: Setting) -> Setting:
        costs = setting.costs._replace(panel_cols=max(int(setting.costs.panel_cols * factor), 16))
        return Setting(costs, setting.allowed._replace(panels=True))

    return move


def _toggle_prefetch(setting: Setting) -> Setting:
    return setting._replace(allowed=setting.allowed._replace(prefetch=not setting.allowed.prefetch))


def _switch_to(costs: CostModel) -> Move:
    return lambda setting: setting._replace(costs=costs)


def tune(
    setting: Setting, build: Callable[[Setting], Program], race: Race, others: Sequence[CostModel] = ()
) -> Program:
    """The quickest program found from `setting`, varying one parameter at a time. `others` have other heights."""
    dials: list[tuple[list[Move], int]] = []  # for each parameter: its directions, and the most steps in each
    if setting.allowed.tile_engine:
        dials += [([_switch_to(costs)], 1) for costs in others]
    if setting.allowed.row_engine and setting.allowed.tile_engine:
        factor = _PADDED_COST_STEP if setting.costs.pads else _TILE_COST_STEP
        dials.append(([_scale_tile_cost(1 / factor), _scale_tile_cost(factor)], _STEPS))
    if not setting.costs.pads:
        dials += [([_scale_panels(0.5), _scale_panels(2)], _STEPS), ([_toggle_prefetch], 1)]
    best = build(setting)
    with step("Tuning", len(dials)) as advance:
        for directions, steps in dials:
            for move in directions:
                start, trial, unchanged = setting, setting, 0
                for _ in range(steps):
                    trial = move(trial)
                    challenger = build(trial)
                    if np.array_equal(challenger.outline, best.outline):  # A longer step may yet move something.
                        unchanged += 1
                        if unchanged == 3:
                            break
                    elif race(best, challenger) < GAIN:
                        setting, best = trial, challenger
                    else:
                        break
                    del challenger
                if setting is not start:
                    break
            advance(1)
    return best
