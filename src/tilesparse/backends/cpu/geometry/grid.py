"""The bounding box of some points, and the cell of a grid that each is in."""

import math

import numpy as np

from tilesparse.backends.cpu.operands import contiguous, flatten
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, fill, in_vectors, kernel, load, parallel, store, where
from tilesparse.runtime.launch import launch

_CHUNK = 1 << 14  # points in a task
_LANES = 16


@kernel
def _bound(team: Team, numbers: Array, lows: Array, highs: Array) -> None:
    """A task takes `_LANES` points at a time as one row, so that whole vectors cover them in any dimension."""
    width = lows.shape[1]
    span = _CHUNK // _LANES * width
    for task, _ in parallel(team, len(lows)):
        low, high = np.empty(width, numbers.dtype), np.empty(width, numbers.dtype)
        fill(low, math.inf)
        fill(high, -math.inf)
        for first in range(task * span, min((task + 1) * span, len(numbers)), width):
            for lanes, starts in in_vectors(min(width, len(numbers) - first), _LANES):
                for at in starts:
                    own, least, most = load(numbers, first + at, lanes), load(low, at, lanes), load(high, at, lanes)
                    store(low, at, where((own < least) | (own != own), own, least))
                    store(high, at, where(own > most, own, most))
        for at in range(width):
            lows[task, at], highs[task, at] = low[at], high[at]


def bounds(points: Array) -> tuple[Array, Array]:
    count, dims = points.shape
    lows, highs = np.empty((2, -(-count // _CHUNK), dims * _LANES), points.dtype)
    launch(_bound, len(lows), flatten(points), lows, highs)
    return lows.reshape(-1, dims).min(0), highs.reshape(-1, dims).max(0)


@kernel
def _locate(team: Team, points: Array, start: Array, size: Array, shape: Array, cells: Array) -> None:
    for task, _ in parallel(team, -(-len(points) // _CHUNK)):
        for point in range(task * _CHUNK, min((task + 1) * _CHUNK, len(points))):
            cell = 0
            for axis in range(len(shape) - 1, -1, -1):
                steps = int((points[point, axis] - start[axis]) / size[axis])
                cell = cell * shape[axis] + min(max(steps, 0), shape[axis] - 1)
            cells[point] = cell


def grid_cells(points: Array, start: Array, size: Array, shape: Array) -> Array:
    cells = memory.long_lived(len(points), np.dtype(np.int64))
    launch(_locate, len(points) // _CHUNK, contiguous(points), start, size, shape, cells)
    return cells
