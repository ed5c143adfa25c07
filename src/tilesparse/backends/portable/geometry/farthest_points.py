"""Farthest point sampling, in which the clouds of a block each take a sample at every step."""

import math

import numpy as np

from tilesparse.backends.portable.geometry.blocks import axes_of, cut_blocks, padded_ids, squared_distances
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.clouds import Clouds
from tilesparse.formats.csr import Array, expand
from tilesparse.formats.tensor import Tensor
from tilesparse.runtime.limits import MAX_DIMENSION

_TAKEN = -1.0  # the distance of a sample, and of padding


def farthest_points(v: VectorOps, given: Clouds[Tensor], starts: Array, places: Array) -> Tensor:
    sampled, axes, samples = np.flatnonzero(np.diff(places)), axes_of(v, given.points), []
    firsts, sizes, counts = given.indptr[sampled], given.sizes[sampled], np.diff(places)[sampled]
    for block in cut_blocks(v, sizes):
        ids, is_point = padded_ids(v, firsts[block], sizes[block], int(sizes[block].max()))
        gaps = v.where(is_point, v.ops.zeros(ids.shape, given.points) + math.inf, _TAKEN)
        steps = [v.upload(starts[sampled[block]])]
        for _ in range(counts[block].max() - 1):
            distances = squared_distances(v, axes, ids, [v.gather(axis, steps[-1]) for axis in axes])
            gaps = v.where(ids != steps[-1].reshape(-1, 1), v.where(distances < gaps, distances, gaps), _TAKEN)
            is_farthest = gaps == v.ops.amax(gaps).reshape(-1, 1)
            steps.append(-v.ops.amax(v.where(is_farthest, -ids, -MAX_DIMENSION)))
        cloud, step = expand(counts[block])
        samples.append(v.gather(v.concatenate(steps), v.upload(step * ids.shape[0] + cloud)))
    return v.concatenate(samples)
