"""Pairs of nodes that have no edge. A pair is drawn as one number, `source * destinations + destination`."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import EType
from tilesparse.dgl.random import generator
from tilesparse.dgl.relation import Relation

__all__ = ["global_uniform_negative_sampling"]

Pairs = NDArray[np.int64]


def global_uniform_negative_sampling(
    g: DGLGraph,
    num_samples: int,
    exclude_self_loops: bool = True,
    replace: bool = False,
    etype: EType = None,
    redundancy: float | None = None,
) -> tuple[Tensor, Tensor]:
    """The sources and destinations of `num_samples` pairs, drawn uniformly from those without an edge of `etype`.

    There are fewer only if no more exist, so `redundancy` is not needed. `exclude_self_loops` applies to a type of
    edge that joins one type of node.
    """
    del redundancy
    if num_samples < 0 or num_samples != int(num_samples):
        raise DGLError(f"num_samples must be a whole number that is not negative, got {num_samples}")
    at, count = g.get_etype_id(etype), int(num_samples)
    relation, (u, v) = g._relations[at], g._types.ends[at]
    without_loops = bool(exclude_self_loops) and u == v
    free = relation.num_src * relation.num_dst - relation.num_edges - relation.num_src * without_loops  # or more
    if free > 2 * count:
        pairs = _by_rejection(relation, count, without_loops, bool(replace), free)
    else:
        pairs = _from_all(relation, count, without_loops, bool(replace))
    src, dst = (torch.from_numpy(ids).to(g.device, g.idtype) for ids in np.divmod(pairs, max(relation.num_dst, 1)))
    return src, dst


def _by_rejection(relation: Relation, count: int, without_loops: bool, replace: bool, free: int) -> Pairs:
    """Draw any pairs and keep the free ones, until there are enough."""
    random, total = generator(), relation.num_src * relation.num_dst
    found = np.empty(0, np.int64)
    while (missing := count - len(found)) > 0:
        tries = int((missing + 3 * missing**0.5) * total / (free - (0 if replace else count)))
        pairs = np.sort(random.integers(total, size=tries))  # Lookups in order miss the cache less.
        src, dst = np.divmod(pairs, relation.num_dst)
        is_free = ts.find_entries(relation.side("out"), src, dst).numpy(force=True) < 0
        found = np.concatenate([found, pairs[is_free & (src != dst) if without_loops else is_free]])
        if not replace:
            found.sort(kind="stable")  # It merges two sorted runs.
            found = found[np.diff(found, prepend=-1) > 0]
    random.shuffle(found)
    return found[:count]


def _from_all(relation: Relation, count: int, without_loops: bool, replace: bool) -> Pairs:
    """List the free pairs. It is for a graph that has hardly more pairs than edges and samples."""
    is_free = np.ones((relation.num_src, relation.num_dst), bool)
    is_free[relation.src.numpy(force=True), relation.dst.numpy(force=True)] = False
    if without_loops:
        np.fill_diagonal(is_free, False)
    pairs = np.flatnonzero(is_free)
    return generator().choice(pairs, count if replace and len(pairs) else min(count, len(pairs)), replace=replace)
