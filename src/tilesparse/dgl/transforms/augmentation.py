"""Random changes of a graph, for contrastive learning. As in DGL, they draw from PyTorch's generator."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.transforms.edits import add_edges, remove_edges, remove_nodes
from tilesparse.dgl.transforms.features import named_features
from tilesparse.dgl.transforms.modules import BaseTransform

__all__ = ["AddEdge", "DropEdge", "DropNode", "FeatMask", "NodeShuffle"]


class _Dropping(BaseTransform):
    """A transform that drops each of some things with the chance `p`."""

    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p <= 1:
            raise DGLError(f"p must be from 0 to 1, got {p}")
        self.p = p

    def _draw(self, g: DGLGraph, count: int) -> Tensor:
        """The ids of those that go, among so many."""
        if not self.p:
            return g._count_to(0)
        return torch.bernoulli(torch.tensor(float(self.p)).expand(count)).nonzero()[:, 0].to(g.device, g.idtype)


class DropNode(_Dropping):
    """A graph without some nodes and their edges. Each goes with the chance `p`."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        for ntype in g.ntypes:
            g = remove_nodes(g, self._draw(g, g.num_nodes(ntype)), ntype)
        return g


class DropEdge(_Dropping):
    """A graph without some edges. Each goes with the chance `p`."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        for etype in g.canonical_etypes:
            g = remove_edges(g, self._draw(g, g.num_edges(etype)), etype)
        return g


class FeatMask(_Dropping):
    """Set each column of the named features to zero with the chance `p`. The given graph gets the masked copies."""

    def __init__(
        self, p: float = 0.5, node_feat_names: Sequence[str] | None = None, edge_feat_names: Sequence[str] | None = None
    ) -> None:
        super().__init__(p)
        self.node_feat_names, self.edge_feat_names = node_feat_names or [], edge_feat_names or []

    def __call__(self, g: DGLGraph) -> DGLGraph:
        for frame, name in named_features(g, self.node_feat_names, self.edge_feat_names):
            if frame[name].ndim < 2:
                raise DGLError(f"the feature {name!r} must have columns, got shape {tuple(frame[name].shape)}")
            frame[name] = frame[name].index_fill(-1, self._draw(g, frame[name].shape[-1]).long(), 0)
        return g


class AddEdge(BaseTransform):
    """A graph with `ratio` times more edges of each type, whose ends are drawn evenly and whose features are zeros."""

    def __init__(self, ratio: float = 0.2) -> None:
        if ratio < 0:
            raise DGLError(f"ratio must not be negative, got {ratio}")
        self.ratio = ratio

    def __call__(self, g: DGLGraph) -> DGLGraph:
        made = g.clone()
        for etype, relation in zip(g.canonical_etypes, g._relations, strict=True):
            if count := int(relation.num_edges * self.ratio):
                src, dst = (
                    torch.randint(nodes, (count,), dtype=g.idtype, device=g.device)
                    for nodes in (relation.num_src, relation.num_dst)
                )
                made = add_edges(made, src, dst, etype=etype)
        return made


class NodeShuffle(BaseTransform):
    """A graph of the same edges, whose nodes of each type have one another's features."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        made = g.clone()
        for frame in made._node_frames:  # Gathered now, so that a later write to the given features does not show.
            frame.update(frame.taking(torch.randperm(frame.size).to(g.device)))
        return made
