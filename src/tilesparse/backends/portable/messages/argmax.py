"""The gradient of a maximum or a minimum. See `cpu/winners.py`."""

import math
from typing import Any

import numpy as np

from tilesparse.backends.portable.messages.row_schedule import Walk
from tilesparse.frameworks.adapter import Framework

GATHERS = False


def _cells(framework: Framework, columns: Any, winners: Any) -> Any:
    """Where in the flat operand each winner's number is. Without the entries' `columns`, the operand is theirs."""
    steps, (_, heads, depth) = framework.steps, winners.shape
    entries = framework.xp.where(winners < 0, 0, winners)
    if columns is None:
        return (framework.cast(entries, "int64") * heads + steps.arange(heads, winners).reshape(-1, 1)).reshape(-1)
    found = framework.cast(steps.gather(columns, entries.reshape(-1)), "int64").reshape(-1, heads * depth)
    return (found * (heads * depth) + steps.arange(heads * depth, winners)).reshape(-1)


def pick_by_columns(framework: Framework, columns: Any, array: Any, winners: Any) -> Any:
    picked = framework.steps.gather(array.reshape(-1), _cells(framework, columns, winners))
    return framework.xp.where(winners < 0, 0, picked.reshape(winners.shape))


def pick(walk: Walk, array: Any, winners: Any, site: str) -> Any:
    """What the winners had of an operand, and zeros in an empty row."""
    return pick_by_columns(walk.framework, walk.columns if site == "col" else None, array, winners)


def place(walk: Walk, array: Any, winners: Any, site: str) -> Any:
    """The transpose of `pick`."""
    shape = (walk.cols, *winners.shape[1:]) if site == "col" else (walk.nnz, winners.shape[1])
    if math.prod(shape) > np.iinfo(walk.steps.ROW_IDS).max:
        raise ValueError(f"the gradient of a maximum takes operands of under 2**31 numbers here, got shape {shape}")
    cells = _cells(walk.framework, walk.columns if site == "col" else None, winners)
    cells = walk.framework.cast(cells, walk.steps.ROW_IDS)
    parts = walk.framework.xp.where(winners < 0, 0, array).reshape(-1)
    return walk.steps.add_rows(walk.steps.zeros((math.prod(shape),), array), cells, parts).reshape(shape)
