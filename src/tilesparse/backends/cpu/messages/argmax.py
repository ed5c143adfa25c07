"""The gradient of a maximum or a minimum, which passes only through the entry that won each number.

`winners` is (rows, heads, depth), with -1 in an empty row. The `site` "col" is an operand of (cols, heads, depth), and
"entry" one of (nnz, heads).
"""

from typing import Any

import numpy as np

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.messages import row_schedule as walks
from tilesparse.backends.cpu.operands import flatten
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import Walk
from tilesparse.runtime import memory
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

GATHERS = False  # whether `place` takes the walk of the transposed matrix for the columns

_ROWS = 256  # in a task
_SCATTER_WORK = 32  # multiply-adds that take as long as one scattered number


@hot
def _move_task(
    task: int, worker: int, cut: Any, sites: Any, winners: Array, source: Array, target: Array, placing: bool
) -> None:
    (rows, columns, width), (col, places, site_width) = cut, sites
    across = -(-width // columns)
    first_row, first = task // across * rows, task % across * columns
    for row in range(first_row, min(first_row + rows, len(winners) // width)):
        for column in range(first, min(first + columns, width)):
            here = np.uint64(row * width + column)
            if winners[here] >= 0:
                entry = np.uint64(winners[here])
                there = np.uint64((col[entry] if len(col) else winners[here]) * site_width + places[np.uint64(column)])
                if placing:
                    target[there] += source[here]
                else:
                    target[here] = source[there]


_move_tasks = parallel(_move_task)


@kernel
def _move(
    team: Team, tasks: int, cut: Any, sites: Any, winners: Array, source: Array, target: Array, placing: bool
) -> None:
    _move_tasks(team, tasks, (cut, sites, winners, source, target, placing))


def _run(walk: Walk, source: Array, winners: Array, site: str, shape: tuple[int, ...], *, placing: bool) -> Array:
    (rows, heads, depth), target = winners.shape, memory.empty(shape, source.dtype)
    target.fill(0)
    width, cut = heads * depth, (_ROWS, heads * depth)
    sites = np.empty(0, np.int32), np.arange(width) // depth, heads
    if site == "col":
        sites = walks.columns_by_entry(walk), np.arange(width), width
        if placing:  # Any row may add to any column, so threads share out the cache lines of the width instead.
            cut = rows, CACHE_LINE // source.itemsize
    tasks, threads = (
        -(-rows // cut[0]) * -(-width // cut[1]),
        1 + winners.size * _SCATTER_WORK // traffic.WORK_PER_THREAD,
    )
    launch(_move, threads, tasks, (*cut, width), sites, flatten(winners), flatten(source), target.reshape(-1), placing)
    return target


def pick(walk: Walk, array: Array, winners: Array, site: str) -> Array:
    """What the winners had of an operand, and zeros in an empty row."""
    return _run(walk, array, winners, site, winners.shape, placing=False)


def place(walk: Walk, array: Array, winners: Array, site: str) -> Array:
    """The transpose of `pick`."""
    shape = (walk.cols, *winners.shape[1:]) if site == "col" else (walk.nnz, winners.shape[1])
    return _run(walk, array, winners, site, shape, placing=True)
