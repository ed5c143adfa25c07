"""Clustering points by the cells of a regular grid."""

import math
from typing import cast

import numpy as np

from tilesparse.api.geometry.points import Points
from tilesparse.api.types import Numbers
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import TensorT
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import REAL_TYPES
from tilesparse.frameworks.untraced import untraced

_MOST_CELLS = 2**62


@untraced
def grid_cluster(
    points: TensorT, size: float | Numbers, *, start: float | Numbers | None = None, end: float | Numbers | None = None
) -> TensorT:
    """Number the cell (voxel) of a regular grid that each point is in.

    Parameters
    ----------
    points : array or tensor of shape (n, dims)
    size : float, or list, array or tensor of shape (dims,)
        The sides of a cell.
    start, end : float, or list, array or tensor of shape (dims,), optional
        The grid has `floor((end - start) / size) + 1` cells along each axis, from `start`. By default these are the
        points' lowest and highest coordinates. A point outside the grid counts to the nearest cell.

    Returns
    -------
    array or tensor of int64, of shape (n,)
        Cells are numbered with the first axis running fastest, and empty cells have numbers too.

    Raises
    ------
    ValueError
        If a coordinate is NaN or infinite, or the grid has over 2**62 cells.

    Examples
    --------
    >>> ts.grid_cluster(np.array([[0.0, 0.0], [2.5, 0.5], [0.5, 1.5], [0.9, 0.9]]), 1.0)
    array([0, 2, 3, 0])
    """
    call = Points({"points": points})
    sides = _for_each_axis(size, "size", call)
    if not (sides > 0).all():
        raise ValueError(f"size must be positive, got {sides.tolist()}")
    low = None if start is None else _for_each_axis(start, "start", call)
    high = None if end is None else _for_each_axis(end, "end", call)
    if low is not None and high is not None and (high < low).any():
        raise ValueError(f"end must not be below start, got {high.tolist()} and {low.tolist()}")
    if not call.arrays["points"].shape[0]:
        return cast(TensorT, call.result(np.zeros(0, np.int64)))
    checked, lowest, highest = call.bounded(call.arrays["points"], "points")
    low, high = lowest if low is None else low, highest if high is None else high
    with np.errstate(over="ignore"):
        shape = [int(steps) + 1 for steps in np.clip((high - low) / sides, 0, _MOST_CELLS)]
        if math.prod(shape) > _MOST_CELLS:
            raise ValueError(f"size must leave the grid at most 2**62 cells, got {sides.tolist()}")
        return cast(TensorT, call.result(call.on.geometry.grid_cells(checked, low, sides, np.array(shape, np.int64))))


def _for_each_axis(given: float | Numbers, name: str, call: Points) -> Array:
    """Finite numbers on the host, in the points' type."""
    framework = framework_of(given)
    array = framework.accept(given, name)
    if framework.type_name(array) not in REAL_TYPES:
        raise TypeError(f"{name} must hold real numbers, got {framework.type_name(array)}")
    if tuple(array.shape) not in ((), (call.dims,)):
        raise ValueError(f"{name} must be a number or have shape ({call.dims},), got {tuple(array.shape)}")
    with np.errstate(over="ignore"):
        numbers = np.full(call.dims, framework.to_numpy(array), call.dtype)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be finite in {call.dtype}, got {numbers.tolist()}")
    return numbers
