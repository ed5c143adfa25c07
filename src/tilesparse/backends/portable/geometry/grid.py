"""The bounding box of some points, and the cell of a grid that each is in."""

import math

import numpy as np

from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor

_BEYOND = 2.0**62  # any grid, and within int64


def bounds(v: VectorOps, points: Tensor) -> tuple[Array, Array]:
    points = v.where(points == points, points, math.inf).reshape(1, *points.shape)
    negated_low, high = v.framework.to_numpy(v.concatenate([v.ops.amax(-points), v.ops.amax(points)]))
    return -negated_low, high


def grid_cells(v: VectorOps, points: Tensor, start: Array, size: Array, shape: Array) -> Tensor:
    steps = (points - v.upload(start)) / v.upload(size)
    steps, last = v.int64(v.where(steps > 0, v.where(steps < _BEYOND, steps, _BEYOND), 0.0)), v.upload(shape - 1)
    return v.ops.row_sums(v.where(steps < last, steps, last) * v.upload(np.cumprod(shape) // shape))
