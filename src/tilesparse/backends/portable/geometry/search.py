"""Each query's nearest points, by measuring the distance to every point of its cloud."""

import math

import numpy as np

from tilesparse.backends.portable.geometry.blocks import axes_of, cut_blocks, padded_ids, squared_distances
from tilesparse.backends.portable.structure.sampling import topk
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.clouds import Clouds, Neighbourhood
from tilesparse.formats.tensor import Tensor


def _nearest(v: VectorOps, distances: Tensor, groups: int, wanted: Neighbourhood) -> tuple[Tensor, Tensor]:
    """Pointers, and the flat positions of each row's neighbours.

    Only a few candidates are sorted: if a row is cut into `most` groups, no neighbour is beyond all of their minima.
    """
    rows, width = distances.shape
    limits = v.ops.amax(-v.ops.amax((-distances).reshape(rows, width // groups, groups))).reshape(rows, 1)
    candidates = v.nonzero((v.int64(distances <= limits) * v.int64(distances < wanted.bound)).reshape(-1))
    pointers = v.searchsorted(candidates, v.arange(rows + 1) * width)
    indptr, best = topk(v, pointers, v.gather(distances.reshape(-1), candidates), wanted.most, False)
    return indptr, v.gather(candidates, best)


def search(
    v: VectorOps, points: Clouds[Tensor], queries: Clouds[Tensor], wanted: Neighbourhood
) -> tuple[Tensor, Tensor]:
    axes, query_axes = axes_of(v, points.points), axes_of(v, queries.points)
    firsts, sizes = np.repeat(points.indptr[:-1], queries.sizes), np.repeat(points.sizes, queries.sizes)
    counts, found = [], []
    for block in cut_blocks(v, sizes):
        widest = max(int(sizes[block].max()), 1)
        groups = min(wanted.most, widest)
        ids, is_point = padded_ids(v, firsts[block], sizes[block], -(-widest // groups) * groups)
        origins = [v.slice(axis, block.start, block.stop) for axis in query_axes]
        distances = v.where(is_point, squared_distances(v, axes, ids, origins), math.inf)
        if wanted.exclude_self:
            distances = v.where(ids != (v.arange(ids.shape[0]) + block.start).reshape(-1, 1), distances, math.inf)
        indptr, positions = _nearest(v, distances, groups, wanted)
        counts.append(v.lengths(indptr))
        found.append(v.framework.cast(v.gather(ids.reshape(-1), positions), "int32"))
    return v.pointers(v.concatenate(counts)), v.concatenate(found)
