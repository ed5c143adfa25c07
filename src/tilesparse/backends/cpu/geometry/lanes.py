"""Distances from one point to sixteen points or boxes at once, and reductions across those lanes."""

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import Vector, broadcast, constant, inline, load, shuffle, store, where

LANES = 16
NO_ID = 2**31 - 1  # of a lane that is padding


def lowest(numbers: Vector) -> Vector:
    """The minimum, in every lane."""
    for step in (8, 4, 2, 1):
        others = shuffle(numbers, numbers, [lane ^ step for lane in range(LANES)])
        numbers = where(others < numbers, others, numbers)
    return numbers


def highest(numbers: Vector) -> Vector:
    """The maximum, in every lane."""
    return -lowest(-numbers)


def set_lane(array: Array, lane: int, numbers: Vector) -> None:
    """`array[lane] = numbers[lane]`. All lanes are stored, since a load of them would wait for a narrower store."""
    store(array, 0, where(constant(range(LANES), np.int32) == lane, numbers, load(array, 0, LANES)))


@inline
def to_points(leaf: Array, point: Array) -> Vector:
    """The squared distances to a leaf's points. Nothing is fused, so every processor rounds alike."""
    sums = broadcast(0, leaf.dtype, LANES)
    for axis in range(len(point)):
        gaps = load(leaf, axis * LANES, LANES) - point[axis]
        sums += gaps * gaps
    return sums


@inline
def to_boxes(boxes: Array, point: Array) -> Vector:
    """The squared distances to a node's boxes. Each is rounded as in `to_points`, so no point inside is nearer."""
    sums = broadcast(0, boxes.dtype, LANES)
    for axis in range(len(point)):
        low, high = load(boxes, 2 * axis * LANES, LANES), load(boxes, (2 * axis + 1) * LANES, LANES)
        own = low.filled(point[axis])
        nearest = where(own > low, own, low)
        gaps = where(nearest > high, high, nearest) - own
        sums += gaps * gaps
    return sums
