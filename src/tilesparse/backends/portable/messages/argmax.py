"""Gather and scatter by argmax, for the gradient of a maximum or minimum. See `cpu/messages/argmax.py`."""

import math

import numpy as np

from tilesparse.backends.portable.messages.row_schedule import RowSchedule
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import Framework


def _cells(framework: Framework, columns: Tensor | None, argmax: Tensor) -> Tensor:
    """The flat index into the operand for each element of `argmax`. Without `columns`, it has a row per entry."""
    ops, (_, heads, depth) = framework.ops, argmax.shape
    entries = framework.xp.where(argmax < 0, 0, argmax)
    if columns is None:
        return (framework.cast(entries, "int64") * heads + ops.arange(heads, argmax).reshape(-1, 1)).reshape(-1)
    found = framework.cast(ops.gather(columns, entries.reshape(-1)), "int64").reshape(-1, heads * depth)
    return (found * (heads * depth) + ops.arange(heads * depth, argmax)).reshape(-1)


def gather_by_columns(framework: Framework, columns: Tensor | None, array: Tensor, argmax: Tensor) -> Tensor:
    """`gather_argmax`, given each entry's column, or None for an operand with a row per entry."""
    picked = framework.ops.gather(array.reshape(-1), _cells(framework, columns, argmax))
    return framework.xp.where(argmax < 0, 0, picked.reshape(argmax.shape))


def gather_argmax(schedule: RowSchedule, array: Tensor, argmax: Tensor, axis: str) -> Tensor:
    return gather_by_columns(schedule.framework, schedule.columns if axis == "col" else None, array, argmax)


def scatter_argmax(schedule: RowSchedule, array: Tensor, argmax: Tensor, axis: str) -> Tensor:
    shape = (schedule.cols, *argmax.shape[1:]) if axis == "col" else (schedule.nnz, argmax.shape[1])
    if math.prod(shape) > np.iinfo(schedule.ops.ROW_IDS).max:
        raise ValueError(f"the gradient of a maximum takes operands of under 2**31 numbers here, got shape {shape}")
    cells = _cells(schedule.framework, schedule.columns if axis == "col" else None, argmax)
    cells = schedule.framework.cast(cells, schedule.ops.ROW_IDS)
    parts = schedule.framework.xp.where(argmax < 0, 0, array).reshape(-1)
    return schedule.ops.index_add(schedule.ops.zeros((math.prod(shape),), array), cells, parts).reshape(shape)
