"""The fast path of `sample_neighbors`: a small batch, whose draws take less time than the general checks."""

from typing import cast

import numpy as np

from tilesparse.api.checks.arguments import random_key
from tilesparse.api.structure.csr_view import CsrView, Reader
from tilesparse.backends.cpu.structure.small_sample import draw_hops
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.ops.executor import forced_backend
from tilesparse.runtime.limits import MAX_DIMENSION

_MOST_NODES = 1 << 15  # that the fanouts allow. Beyond this the checks cost little, and threads help.
_INT64 = np.dtype(np.int64)

SampleFields = tuple[Tensor, Tensor, Tensor, Tensor, None, list[int], list[int]]


def small_sample(A: CsrView, start: object, fanouts: object, replace: bool, seed: int | None) -> SampleFields | None:
    """A uniform sample of int64 arrays on the host. None leaves the call, and a bad argument, to the general path."""
    if type(fanouts) is not list or not type(A.indptr) is type(A.indices) is type(start):
        return None
    framework, views = framework_of(start), []
    for given in (*A, start):
        view = framework.plain_view(cast(Tensor, given))
        if view is None or view.ndim != 1 or view.dtype != _INT64 or not len(view):
            return None
        views.append(view)
    most = level = len(views[2])
    for fanout in fanouts:
        if type(fanout) is not int or fanout <= 0:
            return None
        level *= fanout
        most += level
    if most > _MOST_NODES or len(views[0]) > MAX_DIMENSION or forced_backend() not in (None, "cpu"):
        return None
    counts, found = np.array(fanouts * 2, _INT64), np.empty((4, most + 1), _INT64)
    nodes, entries = draw_hops(views[0], views[1], views[2], replace, random_key(seed, framework.NAME), counts, found)
    if nodes < 0:
        reader = Reader(A)
        raise reader.error_in(reader.graph(A, "A"), ~nodes)
    if not nodes:
        return None
    wrap, kept, per_hop, hops = framework.from_numpy, found[:3, :entries].copy(), counts.tolist(), len(fanouts)
    ends = wrap(kept[0]), wrap(kept[1]), wrap(kept[2])
    return wrap(found[3, :nodes].copy()), *ends, None, [len(views[2]), *per_hop[hops:]], per_hop[:hops]
