"""A tree of bounding boxes over each cloud, with sixteen children to a node so that one vector tests them all."""

import math
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.geometry.lanes import LANES, NO_ID, highest, lowest
from tilesparse.formats.clouds import Clouds
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, Vector, fill, inline, kernel, load, parallel, where
from tilesparse.runtime.launch import launch

MOST_LEVELS = 8  # above the leaves, for 2**31 points
_CHUNK = 1 << 12  # points that one task copies


class Tree(NamedTuple):
    """Nodes are numbered with all the leaves first. A lane of padding has NaN coordinates, and fails every comparison.

    `boxes` and `children` have rows for the inner nodes alone. Every cloud that has points has an inner node as root.
    """

    leaves: Array  # (leaves, dims, LANES): the points
    ids: Array  # (nodes, LANES): each point's id, or the lowest id under each child
    boxes: Array  # (inner nodes, dims, 2, LANES): the children's lowest and highest coordinates
    children: Array  # the first child. The others follow it.
    leaf_ptr: Array  # each cloud's leaves
    inner_ptr: Array  # each cloud's inner nodes, from the bottom up


@inline
def root_of(tree: Tree, cloud: int) -> int:
    """A cloud's root, as an inner node."""
    return int(tree.inner_ptr[cloud + 1] - 1)


@inline
def _count_inner(leaves: int) -> int:
    level = total = -(-leaves // LANES)
    while level > 1:
        level = -(-level // LANES)
        total += level
    return total


@kernel
def _count_nodes(indptr: Array, leaf_ptr: Array, inner_ptr: Array) -> None:
    for cloud in range(len(indptr) - 1):
        leaves = -(-(indptr[cloud + 1] - indptr[cloud]) // LANES)
        leaf_ptr[cloud + 1], inner_ptr[cloud + 1] = leaf_ptr[cloud] + leaves, inner_ptr[cloud] + _count_inner(leaves)


@inline
def _fill_leaf(tree: Tree, leaf: int, points: Array, order: Array) -> None:
    if len(order) < LANES:
        fill(tree.leaves[leaf].reshape(-1), math.nan)
        fill(tree.ids[leaf], NO_ID)
    for lane in range(len(order)):
        tree.ids[leaf, lane] = order[lane]
        for axis in range(points.shape[1]):
            tree.leaves[leaf, axis, lane] = points[order[lane], axis]


def _or_else(numbers: Vector, padding: float) -> Vector:
    return where(numbers == numbers, numbers, padding)


@inline
def _fill_inner(tree: Tree, inner: int, first: int, count: int) -> None:
    leaves, boxes = len(tree.leaves), tree.boxes[inner]
    tree.children[inner] = first
    fill(boxes.reshape(-1), math.nan)
    fill(tree.ids[leaves + inner], NO_ID)
    for lane in range(count):
        child = first + lane
        tree.ids[leaves + inner, lane] = lowest(load(tree.ids[child], 0, LANES)).lane(0)
        for axis in range(len(boxes)):
            if child < leaves:
                low = high = load(tree.leaves[child, axis], 0, LANES)
            else:
                low, high = [load(tree.boxes[child - leaves, axis, side], 0, LANES) for side in (0, 1)]
            boxes[axis, 0, lane] = lowest(_or_else(low, math.inf)).lane(0)
            boxes[axis, 1, lane] = highest(_or_else(high, -math.inf)).lane(0)


@kernel
def _fill_leaves(team: Team, tree: Tree, given: Clouds[Array], order: Array, chunks: tuple[Array, ...]) -> None:
    clouds, firsts, ends = chunks
    for task, _ in parallel(team, len(clouds)):
        for first in range(firsts[task], ends[task], LANES):
            leaf = tree.leaf_ptr[clouds[task]] + (first - given.indptr[clouds[task]]) // LANES
            _fill_leaf(tree, leaf, given.points, order[first : min(first + LANES, ends[task])])


@kernel
def _fill_boxes(team: Team, tree: Tree) -> None:
    for cloud, _ in parallel(team, len(tree.leaf_ptr) - 1):
        first, end, inner = tree.leaf_ptr[cloud], tree.leaf_ptr[cloud + 1], tree.inner_ptr[cloud]
        while inner < tree.inner_ptr[cloud + 1]:
            level = inner
            for child in range(first, end, LANES):
                _fill_inner(tree, inner, child, min(LANES, end - child))
                inner += 1
            first, end = len(tree.leaves) + level, len(tree.leaves) + inner


def build_tree(given: Clouds[Array], order: Array | None) -> Tree:
    """The tree over the points in an order, by default their own. Any order is right, and `kd_order` prunes well."""
    (count, dims), dtype = given.points.shape, given.points.dtype
    leaf_ptr, inner_ptr = np.zeros((2, len(given.indptr)), np.int64)
    _count_nodes(given.indptr, leaf_ptr, inner_ptr)
    leaves, inner = int(leaf_ptr[-1]), int(inner_ptr[-1])
    tree = Tree(
        memory.empty((leaves, dims, LANES), dtype),
        memory.empty((leaves + inner, LANES), np.dtype(np.int32)),
        memory.empty((inner, dims, 2, LANES), dtype),
        np.empty(inner, np.int64),
        leaf_ptr,
        inner_ptr,
    )
    order = np.arange(count, dtype=np.int32) if order is None else order
    launch(_fill_leaves, count * dims // (4 * _CHUNK), tree, given, order, given.chunks(_CHUNK))
    launch(_fill_boxes, count * dims // (4 * _CHUNK), tree)
    return tree
