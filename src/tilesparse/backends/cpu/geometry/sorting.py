"""Sorting points by squared distance and then by id, with Batcher's bitonic network on whole vectors."""

import math

import numpy as np

from tilesparse.backends.cpu.geometry.lanes import LANES, NO_ID
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import Vector, constant, inline, load, shuffle, store, where

Ranked = tuple[Vector, Vector]  # distances and ids

# In a stage, lane `k` meets lane `k ^ stage`.
_SORTING_STAGES, _MERGING_STAGES = (1, 3, 1, 7, 2, 1, 15, 4, 2, 1), (8, 4, 2, 1)


def is_after(first: Ranked, second: Ranked) -> Vector:
    return (first[0] > second[0]) | (first[0] == second[0]) & (first[1] > second[1])


def choose(mask: Vector, first: Ranked, second: Ranked) -> Ranked:
    return where(mask, first[0], second[0]), where(mask, first[1], second[1])


def load_ranked(distances: Array, ids: Array, vector: int) -> Ranked:
    return load(distances, vector * LANES, LANES), load(ids, vector * LANES, LANES)


def store_ranked(distances: Array, ids: Array, vector: int, points: Ranked) -> None:
    store(distances, vector * LANES, points[0])
    store(ids, vector * LANES, points[1])


def _partners(points: Ranked, stage: int) -> Ranked:
    distances, ids = (shuffle(each, each, [lane ^ stage for lane in range(LANES)]) for each in points)
    return distances, ids


def _through(stages: tuple[int, ...], points: Ranked) -> Ranked:
    for stage in stages:
        others, is_upper = _partners(points, stage), constant([lane > lane ^ stage for lane in range(LANES)], np.bool_)
        points = choose(is_after(points, others) ^ is_upper, others, points)
    return points


@inline
def _exchange(distances: Array, ids: Array, vectors: int, stage: int, lane_stage: int) -> None:
    """A stage between vectors. Those beyond the end would hold the farthest points, and so are left out."""
    for lower in range(vectors):
        upper = lower ^ stage
        if lower < upper < vectors:
            first, second = (
                load_ranked(distances, ids, lower),
                _partners(load_ranked(distances, ids, upper), lane_stage),
            )
            swaps = is_after(first, second)
            store_ranked(distances, ids, lower, choose(swaps, second, first))
            store_ranked(distances, ids, upper, _partners(choose(swaps, first, second), lane_stage))


@inline
def sort_ranked(distances: Array, ids: Array, count: int) -> None:
    """Sort the first `count` points. The rest of their last vector is overwritten."""
    vectors, size = -(-count // LANES), 1
    for at in range(count, vectors * LANES):
        distances[at], ids[at] = math.inf, NO_ID
    for vector in range(vectors):
        store_ranked(distances, ids, vector, _through(_SORTING_STAGES, load_ranked(distances, ids, vector)))
    while size < vectors:
        _exchange(distances, ids, vectors, 2 * size - 1, LANES - 1)
        stage, size = size // 2, 2 * size
        while stage:
            _exchange(distances, ids, vectors, stage, 0)
            stage //= 2
        for vector in range(vectors):
            store_ranked(distances, ids, vector, _through(_MERGING_STAGES, load_ranked(distances, ids, vector)))
