"""Each query's nearest points, by measuring the distance to every point of its cloud and storing none of them.

A task is a few queries of one cloud. It keeps their best `KEPT` points in registers, and to find more than that it
passes over the cloud again, for the points that rank after the last one found.
"""

import math

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from tilesparse.backends.triton.geometry.coordinates import by_axis, table
from tilesparse.backends.triton.launch import launch, on_device
from tilesparse.backends.triton.targets import target_of
from tilesparse.formats.clouds import Clouds, Neighbourhood
from tilesparse.frameworks.torch.devices import device_of
from tilesparse.runtime.limits import check_fits

_QUERIES, _POINTS, _KEPT = 16, 64, 32
_NO_ID = tl.constexpr(2**31 - 1)
_SCALARS = ["dims", "stride", "query_stride", "exclude_self", "tasks"]


@triton.jit
def distances_from(
    points: tl.tensor,
    queries: tl.tensor,
    dims: tl.tensor,
    stride: tl.tensor,
    query_stride: tl.tensor,
    exclude_self: tl.tensor,
    first_query: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    QUERIES: tl.constexpr,
    POINTS: tl.constexpr,
) -> tl.tensor:
    """Squared distances from a block of queries to one of points. They are infinite where a point is no candidate."""
    sums = tl.zeros((QUERIES, POINTS), points.dtype.element_ty)
    for axis in range(dims):
        theirs = tl.load(points + tl.cast(axis, tl.int64) * stride + first + tl.arange(0, POINTS))
        own = tl.load(queries + tl.cast(axis, tl.int64) * query_stride + first_query + tl.arange(0, QUERIES))
        gaps = theirs[None, :] - own[:, None]
        sums += gaps * gaps
    lanes = tl.arange(0, POINTS)[None, :]
    selves = tl.where(exclude_self != 0, first_query - first, -QUERIES).to(tl.int32) + tl.arange(0, QUERIES)
    return tl.where((lanes < (end - first).to(tl.int32)) & (lanes != selves[:, None]), sums, float("inf"))


@triton.jit
def first_of(distances: tl.tensor, ids: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Each row's lowest distance, and the lowest id that has it."""
    lowest = tl.min(distances, 1)
    return lowest, tl.min(tl.where(distances == lowest[:, None], ids, _NO_ID), 1)


@triton.jit(do_not_specialize=_SCALARS)
def count_within(
    points: tl.tensor,
    queries: tl.tensor,
    ranges: tl.tensor,
    bounds: tl.tensor,
    counts: tl.tensor,
    dims: tl.tensor,
    stride: tl.tensor,
    query_stride: tl.tensor,
    exclude_self: tl.tensor,
    tasks: tl.tensor,
    QUERIES: tl.constexpr,
    POINTS: tl.constexpr,
) -> None:
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        row = tl.cast(task, tl.int64)
        query, first, end = tl.load(ranges + 3 * row), tl.load(ranges + 3 * row + 1), tl.load(ranges + 3 * row + 2)
        bound, total = tl.load(bounds), tl.zeros((QUERIES,), tl.int32)
        for start in range(first, end, POINTS):
            distances = distances_from(
                points, queries, dims, stride, query_stride, exclude_self, query, start, end, QUERIES, POINTS
            )
            total += tl.sum(tl.where(distances < bound, 1, 0), 1)
        tl.store(counts + row * QUERIES + tl.arange(0, QUERIES), total)


@triton.jit(do_not_specialize=_SCALARS)
def find_nearest(
    points: tl.tensor,
    queries: tl.tensor,
    ranges: tl.tensor,
    places: tl.tensor,
    found: tl.tensor,
    dims: tl.tensor,
    stride: tl.tensor,
    query_stride: tl.tensor,
    exclude_self: tl.tensor,
    tasks: tl.tensor,
    QUERIES: tl.constexpr,
    POINTS: tl.constexpr,
    KEPT: tl.constexpr,
) -> None:
    """Row `places[task] + r` of `found` gets the point of rank `r` for each of the task's queries."""
    for task in range(tl.program_id(0), tasks, tl.num_programs(0)):
        row = tl.cast(task, tl.int64)
        query, first, end = tl.load(ranges + 3 * row), tl.load(ranges + 3 * row + 1), tl.load(ranges + 3 * row + 2)
        last, last_id = tl.full((QUERIES,), -1, points.dtype.element_ty), tl.zeros((QUERIES,), tl.int32)
        end_place = tl.load(places + row + 1)
        for place in range(tl.load(places + row), end_place, KEPT):
            # An unfilled slot is infinitely far, and one that is not needed is never the worst. Their ids are distinct.
            wanted = tl.minimum(end_place - place, KEPT).to(tl.int32)
            best_ids = tl.zeros((QUERIES, KEPT), tl.int32) - 1 - tl.arange(0, KEPT)[None, :]
            best = tl.where(best_ids >= -wanted, float("inf"), -1.0).to(points.dtype.element_ty)
            for start in range(first, end, POINTS):
                distances = distances_from(
                    points, queries, dims, stride, query_stride, exclude_self, query, start, end, QUERIES, POINTS
                )
                ids = tl.cast(start, tl.int32) + tl.arange(0, POINTS)[None, :]
                distances = tl.where(distances >= last[:, None], distances, float("inf"))
                # This may count too many, since triton-ascend fails on a loop whose length depends on `last_id`.
                better = tl.sum(tl.where(distances < tl.max(best, 1)[:, None], 1, 0), 1)
                distances = tl.where((distances > last[:, None]) | (ids > last_id[:, None]), distances, float("inf"))
                for _ in range(tl.minimum(tl.max(better, 0), wanted)):
                    nearest, nearest_id = first_of(distances, ids)
                    negated, negated_id = first_of(-best, -best_ids)
                    leaves = (best_ids == -negated_id[:, None]) & (nearest < -negated)[:, None]
                    best = tl.where(leaves, nearest[:, None], best)
                    best_ids = tl.where(leaves, nearest_id[:, None], best_ids)
                    distances = tl.where(ids == nearest_id[:, None], float("inf"), distances)
            best = tl.where(best < 0, float("inf"), best)
            for rank in range(wanted):
                last, last_id = first_of(best, best_ids)
                tl.store(found + (place + rank) * QUERIES + tl.arange(0, QUERIES), last_id)
                best = tl.where(best_ids == last_id[:, None], float("inf"), best)


def search(points: Clouds[Tensor], queries: Clouds[Tensor], wanted: Neighbourhood) -> tuple[Tensor, Tensor]:
    name, device = device_of(points.points), points.points.device
    clouds, firsts, ends = queries.chunks(_QUERIES)
    tasks, lows, highs = len(clouds), points.indptr[clouds], points.indptr[clouds + 1]
    ids = firsts[:, None] + np.arange(_QUERIES)
    is_query = ids < ends[:, None]
    with on_device(name):
        axes, query_axes = by_axis(points.points, _POINTS), by_axis(queries.points, _QUERIES)
        arrays, programs = (axes, query_axes, table(device, firsts, lows, highs)), target_of(name).row_programs
        scalars = len(axes), axes.shape[1], query_axes.shape[1], int(wanted.exclude_self), tasks
        sizes = {"QUERIES": _QUERIES, "POINTS": _POINTS}
        if wanted.bound < math.inf:
            within, bound = axes.new_zeros(ids.shape, dtype=torch.int32), axes.new_full((1,), wanted.bound)
            launch(count_within, min(tasks, programs), *arrays, bound, within, *scalars, **sizes)
            counts = within.cpu().numpy()
        else:
            counts = (highs - lows)[:, None] - (wanted.exclude_self & (lows[:, None] <= ids) & (ids < highs[:, None]))
        counts = np.minimum(counts, wanted.most) * is_query
        places, indptr = (np.r_[0, np.cumsum(each)] for each in (counts.max(1), counts[is_query]))
        check_fits(4 * _QUERIES * int(places[-1]), "the neighbours")
        found = axes.new_empty(max(int(places[-1]), 1) * _QUERIES, dtype=torch.int32)
        launch(find_nearest, min(tasks, programs), *arrays, table(device, places), found, *scalars, **sizes, KEPT=_KEPT)

        # Entry `k` of a query's row is at `offsets[query] + k * _QUERIES`.
        offsets = (places[:-1, None] * _QUERIES + np.arange(_QUERIES))[is_query] - indptr[:-1] * _QUERIES
        pointers, entries = table(device, indptr).view(-1), torch.arange(indptr[-1], device=device)
        rows = torch.searchsorted(pointers, entries, right=True) - 1
        return pointers, found.index_select(
            0, table(device, offsets).view(-1).index_select(0, rows) + entries * _QUERIES
        )
