"""Gather and scatter by argmax, for the gradient of a maximum or minimum: it flows only through the chosen entry.

`argmax` holds entry ids, in the shape (rows, heads, depth), with -1 in an empty row. With the `axis` "col" the operand
is (cols, heads, depth), and with "entry" it is (nnz, heads).
"""

import numpy as np

from tilesparse.backends.contract import Axis
from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.messages.row_schedule import columns_by_entry
from tilesparse.backends.cpu.operands import flatten, zeros
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule
from tilesparse.runtime.generator import Team, kernel, parallel
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.launch import launch

_ROWS = 256  # in a task
_SCATTER_WORK = 32  # multiply-adds that take as long as one scattered number


@kernel
def _move(
    team: Team,
    cut: tuple[int, int],
    col: Array | None,
    places: Array,
    axis_width: int,
    argmax: Array,
    source: Array,
    target: Array,
    *,
    scatters: bool,
) -> None:
    """Each task gathers or scatters one rectangle of `argmax`. `here` indexes that, and `there` the operand."""
    (rows, columns), width = cut, len(places)
    across, height = -(-width // columns), len(argmax) // width
    for task, _ in parallel(team, -(-height // rows) * across):
        first_row, first = task // across * rows, task % across * columns
        for row in range(first_row, min(first_row + rows, height)):
            for column in range(first, min(first + columns, width)):
                here = row * width + column
                if argmax[here] >= 0:
                    there = (argmax[here] if col is None else col[argmax[here]]) * axis_width + places[column]
                    if scatters:
                        target[there] += source[here]
                    else:
                        target[here] = source[there]


def _run(col: Array | None, source: Array, argmax: Array, shape: tuple[int, ...], *, scatters: bool) -> Array:
    """`col` has each entry's column for the axis "col", and is None for "entry"."""
    (rows, heads, depth), target = argmax.shape, zeros(shape, source.dtype)
    width, cut = heads * depth, (_ROWS, heads * depth)
    axes: tuple[Array | None, Array, int] = None, np.arange(width) // depth, heads
    if col is not None:
        axes = col, np.arange(width), width
        if scatters:  # Rows would race on a column, so each thread takes whole cache lines of the width instead.
            cut = rows, CACHE_LINE // source.itemsize
    threads = 1 + argmax.size * _SCATTER_WORK // traffic.WORK_PER_THREAD
    launch(_move, threads, cut, *axes, flatten(argmax), flatten(source), target.reshape(-1), scatters=scatters)
    return target


def gather_argmax(schedule: RowSchedule, array: Array, argmax: Array, axis: Axis) -> Array:
    """For each element of `argmax`, the element of `array` that its entry read, or 0 in an empty row."""
    return _run(columns_by_entry(schedule) if axis == "col" else None, array, argmax, argmax.shape, scatters=False)


def scatter_argmax(schedule: RowSchedule, array: Array, argmax: Array, axis: Axis) -> Array:
    """The transpose of `gather_argmax`."""
    if axis == "entry":
        return scatter_winners(array, argmax, schedule.nnz)
    return _run(columns_by_entry(schedule), array, argmax, (schedule.cols, *argmax.shape[1:]), scatters=True)


def scatter_winners(array: Array, argmax: Array, count: int) -> Array:
    return _run(None, array, argmax, (count, argmax.shape[1]), scatters=True)
