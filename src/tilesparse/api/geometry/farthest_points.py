"""Farthest point sampling."""

from typing import cast

import numpy as np

from tilesparse.api.checks.arguments import check_count, integer_vector, random_key
from tilesparse.api.geometry.points import Points, pointers_of
from tilesparse.api.structure.query import is_scalar
from tilesparse.api.types import Id, Ids
from tilesparse.formats.clouds import Clouds
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import TensorT
from tilesparse.frameworks.untraced import untraced
from tilesparse.runtime.limits import MAX_DIMENSION


@untraced
def farthest_points(
    points: TensorT,
    count: Id | Ids,
    *,
    indptr: Ids | None = None,
    start: Id | Ids | None = None,
    seed: int | None = None,
) -> TensorT:
    """Sample points that are spread out: each is the farthest from all those before it.

    Parameters
    ----------
    points : array or tensor of shape (n, dims)
    count : int, or list, array or tensor of integers, of shape (clouds,)
        How many to take from each cloud. It must not exceed the cloud's size.
    indptr : list, array or tensor of integers, of shape (clouds + 1,), optional
        Makes a batch, in which cloud `c` is `points[indptr[c]:indptr[c + 1]]`.
    start : int, or list, array or tensor of integers, of shape (clouds,), optional
        Each cloud's first sample, counted from its first point. By default it is drawn at random.
    seed : int, optional
        Fixes that draw. By default it comes from the generator of the points' framework.

    Returns
    -------
    array or tensor of int64
        Distinct rows of `points`, cloud after cloud, in the order taken. A tie goes to the lowest id.

    Raises
    ------
    IndexError
        If a start is outside a cloud that is sampled.
    ValueError
        If a coordinate is NaN or infinite, or so large that a squared distance could overflow.

    Examples
    --------
    >>> ts.farthest_points(np.array([[0.0], [1.0], [4.0], [9.0]]), 3, start=0)
    array([0, 3, 2])
    """
    call = Points({"points": points})
    pointers = pointers_of(indptr, "indptr", call.arrays["points"].shape[0], "points")
    sizes = np.diff(pointers)
    counts = _for_each_cloud(count, "count", len(sizes))
    if len(faults := np.flatnonzero((counts < 0) | (counts > sizes))):
        at = faults[0]
        raise ValueError(f"count must be from 0 to the {sizes[at]:,} points of cloud {at}, got {counts[at]:,}")
    if start is None:
        draws = np.random.default_rng(random_key(seed, call.precision.framework.NAME))
        starts = draws.integers(np.maximum(sizes, 1))
    elif seed is not None:
        raise ValueError("a seed only draws the start, so give either start or seed")
    else:
        starts = _for_each_cloud(start, "start", len(sizes))
    if len(faults := np.flatnonzero(((starts < 0) | (starts >= sizes)) & (counts > 0))):
        at = faults[0]
        raise IndexError(f"start is {starts[at]:,}, which is out of range: cloud {at} has {sizes[at]:,} points")
    if not counts.any():
        return cast(TensorT, call.result(np.zeros(0, np.int64)))
    clouds = Clouds(call.bounded(call.arrays["points"], "points")[0], pointers)
    samples = call.on.geometry.farthest_points(clouds, pointers[:-1] + starts, np.append(0, np.cumsum(counts)))
    return cast(TensorT, call.result(samples))


def _for_each_cloud(given: Id | Ids, name: str, clouds: int) -> Array:
    if is_scalar(given) or np.isscalar(given):
        return np.full(clouds, check_count(given, name, -MAX_DIMENSION, MAX_DIMENSION), np.int64)
    numbers = integer_vector(given, name)
    if len(numbers) != clouds:
        raise ValueError(
            f"{name} must be an integer or have {clouds:,} items, one for each cloud, got {len(numbers):,}"
        )
    return numbers.astype(np.int64)
