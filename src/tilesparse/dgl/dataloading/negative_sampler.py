"""Pairs of nodes to set against a batch of edges in link prediction."""

from collections.abc import Mapping

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, refuse_other_names
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical, Ids
from tilesparse.dgl.sampling.hints import Edges
from tilesparse.dgl.sampling.negative import global_uniform_negative_sampling

__getattr__ = refuse_other_names(__name__)
__all__ = ["GlobalUniform", "PerSourceUniform", "Uniform"]

Pairs = tuple[Tensor, Tensor]  # sources and destinations


class _BaseNegativeSampler:
    """Called with a graph and edge ids, it gives pairs. For ids by type it gives pairs by canonical type.

    Its name and `_generate` are DGL's, since programs derive their own samplers from it.
    """

    def __call__(self, g: DGLGraph, eids: Edges) -> Pairs | dict[Canonical, Pairs]:
        if not isinstance(eids, Mapping):
            return self._generate(g, eids, g.to_canonical_etype(None))
        by_triple = {g.to_canonical_etype(etype): ids for etype, ids in eids.items()}
        return {etype: self._generate(g, ids, etype) for etype, ids in by_triple.items()}

    def _generate(self, g: DGLGraph, eids: Ids, canonical_etype: Canonical) -> Pairs:
        raise NotImplementedError(f"{type(self).__name__} must define _generate")


class PerSourceUniform(_BaseNegativeSampler):
    """For each edge, its source with each of `k` uniformly drawn destinations. Such a pair may be an edge too.

    As in DGL, the destinations come from PyTorch's generator.
    """

    def __init__(self, k: int) -> None:
        self.k = _checked(k)

    def _generate(self, g: DGLGraph, eids: Ids, canonical_etype: Canonical) -> Pairs:
        relation = g._relation(canonical_etype)
        src = relation.src.index_select(0, g._ids(eids, "eids", relation.num_edges)).repeat_interleave(self.k)
        return src, torch.randint(max(relation.num_dst, 1), src.shape, dtype=g.idtype, device=g.device)


class GlobalUniform(_BaseNegativeSampler):
    """For each edge, `k` of `global_uniform_negative_sampling`'s pairs, none of which is an edge."""

    def __init__(self, k: int, exclude_self_loops: bool = True, replace: bool = False) -> None:
        self.k, self.exclude_self_loops, self.replace = _checked(k), exclude_self_loops, replace

    def _generate(self, g: DGLGraph, eids: Ids, canonical_etype: Canonical) -> Pairs:
        count = len(g._ids(eids, "eids")) * self.k
        return global_uniform_negative_sampling(g, count, self.exclude_self_loops, self.replace, canonical_etype)


Uniform = PerSourceUniform


def _checked(k: int) -> int:
    if k < 0 or k != int(k):
        raise DGLError(f"k must be a whole number that is not negative, got {k}")
    return int(k)
