"""Farthest point sampling on a tree, in which a new sample visits only the boxes that it may be nearest to."""

import math
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.geometry.lanes import LANES, NO_ID, highest, lowest, set_lane, to_boxes, to_points
from tilesparse.backends.cpu.geometry.ordering import kd_order
from tilesparse.backends.cpu.geometry.tree import MOST_LEVELS, Tree, build_tree, root_of
from tilesparse.backends.cpu.operands import contiguous
from tilesparse.formats.clouds import Clouds
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import (
    Team,
    Vector,
    inline,
    kernel,
    load,
    lowest_bit,
    parallel,
    stack_array,
    store,
    where,
)
from tilesparse.runtime.launch import launch

_SAMPLES_TO_ORDER = 64  # Ordering a point costs about as much as measuring its distance to so many samples.
_THREAD_WORK = 1 << 16  # pairs of a sample and a point
_TAKEN = -1.0  # the gap of a sample, and of padding


class Farthest(NamedTuple):
    """For each lane of each node, the point under it with the widest *gap*: the squared distance to the samples."""

    gaps: Array
    ids: Array


def _farthest_under(farthest: Farthest, node: int) -> tuple[Vector, Vector]:
    """The widest gap and the lowest id that has it, in every lane."""
    gaps = load(farthest.gaps[node], 0, LANES)
    widest = highest(gaps)
    return widest, lowest(where(gaps == widest, load(farthest.ids[node], 0, LANES), NO_ID))


@inline
def _affected(tree: Tree, farthest: Farthest, node: int, point: Array, sample: int) -> int:
    """A bit for each child in which a gap may narrow, or whose farthest point is the sample itself."""
    gaps, ids = load(farthest.gaps[node], 0, LANES), load(farthest.ids[node], 0, LANES)
    return ((to_boxes(tree.boxes[node - len(tree.leaves)], point) < gaps) | (ids == sample)).bits()


@inline
def _take(tree: Tree, farthest: Farthest, root: int, point: Array, sample: int) -> None:
    """Narrow the gaps to a new sample, depth first, and bring each visited node's parent up to date."""
    path, waiting = stack_array(MOST_LEVELS, np.int64), stack_array(MOST_LEVELS, np.int64)
    depth, leaves = 0, len(tree.leaves)
    path[0], waiting[0] = root, _affected(tree, farthest, root, point, sample)
    while depth or waiting[0]:
        if waiting[depth]:
            child = tree.children[path[depth] - leaves] + lowest_bit(waiting[depth])
            if child >= leaves:
                depth += 1
                path[depth], waiting[depth] = child, _affected(tree, farthest, child, point, sample)
                continue
            gaps, distances = load(farthest.gaps[child], 0, LANES), to_points(tree.leaves[child], point)
            is_other = load(farthest.ids[child], 0, LANES) != sample
            store(farthest.gaps[child], 0, where(is_other, where(distances < gaps, distances, gaps), _TAKEN))
        else:
            child, depth = path[depth], depth - 1
        (gaps, ids), lane = _farthest_under(farthest, child), lowest_bit(waiting[depth])
        set_lane(farthest.gaps[path[depth]], lane, gaps)
        set_lane(farthest.ids[path[depth]], lane, ids)
        waiting[depth] &= waiting[depth] - 1


@kernel
def _sample(
    team: Team, tree: Tree, farthest: Farthest, points: Array, starts: Array, places: Array, samples: Array
) -> None:
    for cloud, _ in parallel(team, len(starts)):
        root, sample = len(tree.leaves) + root_of(tree, cloud), starts[cloud]
        for place in range(places[cloud], places[cloud + 1]):
            samples[place] = sample
            _take(tree, farthest, root, points[sample], sample)
            sample = int(_farthest_under(farthest, root)[1].lane(0))


def farthest_points(given: Clouds[Array], starts: Array, places: Array) -> Array:
    given, work = given._replace(points=contiguous(given.points)), int(given.sizes @ np.diff(places))
    tree = build_tree(given, kd_order(given) if work > _SAMPLES_TO_ORDER * len(given.points) else None)
    number = given.points.dtype.type
    # While all gaps are infinite, the tree's lowest ids are the farthest points. Sampling overwrites them.
    farthest = Farthest(np.where(tree.ids == NO_ID, number(_TAKEN), number(math.inf)), tree.ids)
    samples = np.empty(places[-1], np.int64)
    launch(_sample, min(len(starts), work // _THREAD_WORK), tree, farthest, given.points, starts, places, samples)
    return samples
