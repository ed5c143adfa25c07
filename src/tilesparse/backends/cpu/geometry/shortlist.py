"""The nearest points that a query has met so far, ranked by squared distance and then by id.

A short list is kept sorted, by shifting whole vectors without a branch. A long one takes points at its end, and is
sorted and cut back whenever it has twice as many as are wanted.
"""

import math
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.geometry.lanes import LANES, NO_ID, lowest
from tilesparse.backends.cpu.geometry.sorting import Ranked, choose, is_after, load_ranked, sort_ranked, store_ranked
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import Vector, broadcast, inline, load, lowest_bit, shuffle, where

_LONGEST_SORTED = 3 * LANES  # Beyond this, shifting for each point takes longer than sorting now and then.
_ONE_LANE_UP = tuple(range(LANES - 1, 2 * LANES - 1))


class Shortlist(NamedTuple):
    """The best `length` points, in arrays of at least `room_for(length)` places."""

    distances: Array
    ids: Array
    length: int


@inline
def room_for(length: int) -> int:
    return (-(-2 * length // LANES) + 2) * LANES


@inline
def _limit_of(best: Shortlist) -> int:
    """The place of what a point must rank before to enter. At first that is the search's bound, with id -1."""
    return best.length - 1 if best.length <= _LONGEST_SORTED else len(best.ids) - 1


def _in_every_lane(best: Shortlist, distance: float, point: float) -> Ranked:
    return broadcast(distance, best.distances.dtype, LANES), broadcast(point, np.int32, LANES)


@inline
def clear(best: Shortlist, bound: float) -> None:
    last = _limit_of(best) // LANES
    for vector in range(0 if best.length <= _LONGEST_SORTED else last, last + 1):
        store_ranked(best.distances, best.ids, vector, _in_every_lane(best, bound, -1))


@inline
def would_enter(best: Shortlist, distances: Vector, ids: Vector) -> Vector:
    limit = _limit_of(best)
    return is_after(_in_every_lane(best, best.distances[limit], best.ids[limit]), (distances, ids))


@inline
def _insert(best: Shortlist, filled: int, new: Ranked) -> None:
    last = new
    for vector in range(-(-min(filled + 1, best.length) // LANES)):
        own = load_ranked(best.distances, best.ids, vector)
        moves = is_after(own, new)
        moved = choose(moves, own, new)
        shifted = shuffle(last[0], moved[0], _ONE_LANE_UP), shuffle(last[1], moved[1], _ONE_LANE_UP)
        store_ranked(best.distances, best.ids, vector, choose(moves, shifted, own))
        last = moved


@inline
def add(best: Shortlist, filled: int, distances: Vector, ids: Array, enters: Vector) -> int:
    """Take the points in some lanes into a list that has `filled` points. Returns how many it has then."""
    lanes = enters.bits()
    if best.length == 1 and lanes:
        nearest = lowest(where(enters, distances, math.inf))
        first = lowest(where(enters & (distances == nearest), load(ids, 0, LANES), NO_ID))
        store_ranked(best.distances, best.ids, 0, (nearest, first))
        return 1
    while lanes:
        lane = lowest_bit(lanes)
        if best.length <= _LONGEST_SORTED:
            _insert(best, filled, _in_every_lane(best, distances.lane(lane), ids[lane]))
        else:
            best.distances[filled], best.ids[filled] = distances.lane(lane), ids[lane]
        lanes, filled = lanes & lanes - 1, filled + 1
    return cut_back(best, filled) if filled >= 2 * best.length else filled


@inline
def cut_back(best: Shortlist, filled: int) -> int:
    """Leave only the best points, nearest first. Returns how many they are."""
    if best.length > _LONGEST_SORTED:
        sort_ranked(best.distances, best.ids, filled)
        if filled >= best.length:
            best.distances[-1], best.ids[-1] = best.distances[best.length - 1], best.ids[best.length - 1]
    return min(filled, best.length)
