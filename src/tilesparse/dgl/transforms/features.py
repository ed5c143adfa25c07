"""Transforms that compute features and leave the edges alone. The classes set them on the graph that they are given."""

import warnings
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLWarning
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import EType
from tilesparse.dgl.precision import widened
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.transforms.common import feature
from tilesparse.dgl.transforms.modules import BaseTransform
from tilesparse.dgl.transforms.spectral import lap_pe, svd_pe
from tilesparse.dgl.transforms.walks import random_walk_pe

__all__ = [
    "SVDPE",
    "GCNNorm",
    "LapPE",
    "LaplacianPE",
    "RandomWalkPE",
    "RowFeatNormalizer",
    "norm_by_dst",
    "to_bfloat16",
    "to_double",
    "to_float",
    "to_half",
]


def norm_by_dst(g: DGLGraph, etype: EType = None) -> Tensor:
    """For each edge, one over its destination's number of edges of that type."""
    relation = g._relation(etype)
    return relation.dst.bincount().float().reciprocal().index_select(0, relation.dst)


def to_half(g: DGLGraph) -> DGLGraph:
    """The graph with its floating-point features in float16."""
    return _cast(g, torch.float16)


def to_bfloat16(g: DGLGraph) -> DGLGraph:
    """The graph with its floating-point features in bfloat16."""
    return _cast(g, torch.bfloat16)


def to_float(g: DGLGraph) -> DGLGraph:
    """The graph with its floating-point features in float32."""
    return _cast(g, torch.float32)


def to_double(g: DGLGraph) -> DGLGraph:
    """The graph with its floating-point features in float64."""
    return _cast(g, torch.float64)


def _cast(g: DGLGraph, dtype: torch.dtype) -> DGLGraph:
    made = g.clone()
    for frame in (*made._node_frames, *made._edge_frames):
        for name, scheme in frame.schemes().items():
            if scheme.dtype.is_floating_point:
                frame[name] = frame[name].to(dtype)
    return made


def named_features(g: DGLGraph, node_names: Sequence[str], edge_names: Sequence[str]) -> Iterator[tuple[Frame, str]]:
    """Each of these names with every frame that has it. Among several types, those without it are passed over."""
    for frames, names in ((g._node_frames, node_names), (g._edge_frames, edge_names)):
        for name in names:
            if len(frames) == 1:
                feature(frames[0], name)
            yield from ((frame, name) for frame in frames if name in frame)


def gcn_weights(relation: Relation, weights: Tensor | None) -> Tensor:
    """Each edge's weight, or 1, over the roots of the weights into both its ends. It is 0 where either sum is."""
    if weights is None:
        degrees = relation.dst.bincount(minlength=relation.num_dst).float()
    else:
        weights = widened(weights) if weights.is_floating_point() else weights.float()
        degrees = ts.scatter(weights, relation.dst, relation.num_dst)
    is_zero = degrees == 0
    factors = degrees.masked_fill(is_zero, 1).rsqrt().masked_fill(is_zero, 0)
    scales = factors.index_select(0, relation.src) * factors.index_select(0, relation.dst)
    return scales if weights is None else scales * weights


def rounded_like(result: Tensor, given: Tensor | None) -> Tensor:
    """A result in the type of the floating-point feature that it came from, if it came from one."""
    return result.to(given.dtype) if given is not None and given.is_floating_point() else result


class GCNNorm(BaseTransform):
    """GCN's symmetric normalisation of the edge weights, which are ones if there are none yet.

    It applies to each type of edge that has the same nodes at both ends.
    """

    def __init__(self, eweight_name: str = "w") -> None:
        self.eweight_name = eweight_name

    def __call__(self, g: DGLGraph) -> DGLGraph:
        for relation, frame, (u, v) in zip(g._relations, g._edge_frames, g._types.ends, strict=True):
            if u == v:
                weights = frame.get(self.eweight_name)
                frame[self.eweight_name] = rounded_like(gcn_weights(relation, weights), weights)
        return g


class RowFeatNormalizer(BaseTransform):
    """Divide each row of the named features by its sum, if that is above 1.

    `subtract_min` first subtracts the lowest number of the whole feature.
    """

    def __init__(
        self,
        subtract_min: bool = False,
        node_feat_names: Sequence[str] | None = None,
        edge_feat_names: Sequence[str] | None = None,
    ) -> None:
        self.subtract_min = subtract_min
        self.node_feat_names, self.edge_feat_names = node_feat_names or [], edge_feat_names or []

    def row_normalize(self, feat: Tensor) -> Tensor:
        """One feature's normalised copy."""
        rows = widened(feat)
        if self.subtract_min and rows.numel():
            rows = rows - rows.min()
        return rounded_like(rows / rows.sum(-1, keepdim=True).clamp(min=1), feat)

    def __call__(self, g: DGLGraph) -> DGLGraph:
        for frame, name in named_features(g, self.node_feat_names, self.edge_feat_names):
            frame[name] = self.row_normalize(frame[name])
        return g


class RandomWalkPE(BaseTransform):
    """Set `random_walk_pe` as a feature of the nodes."""

    def __init__(self, k: int, feat_name: str = "PE", eweight_name: str | None = None) -> None:
        self.k, self.feat_name, self.eweight_name = k, feat_name, eweight_name

    def __call__(self, g: DGLGraph) -> DGLGraph:
        g.ndata[self.feat_name] = random_walk_pe(g, self.k, self.eweight_name)
        return g


class LapPE(BaseTransform):
    """Set `lap_pe` as a feature of the nodes, and under `eigval_name` give every node all the eigenvalues."""

    def __init__(self, k: int, feat_name: str = "PE", eigval_name: str | None = None, padding: bool = False) -> None:
        self.k, self.feat_name, self.eigval_name, self.padding = k, feat_name, eigval_name, padding

    def __call__(self, g: DGLGraph) -> DGLGraph:
        vectors, values = lap_pe(g, self.k, self.padding, return_eigval=True)
        if self.eigval_name:
            g.ndata[self.eigval_name] = values.repeat(len(vectors), 1)
        g.ndata[self.feat_name] = vectors
        return g


class LaplacianPE(LapPE):
    """The older name of `LapPE`."""

    def __init__(self, k: int, feat_name: str = "PE", eigval_name: str | None = None, padding: bool = False) -> None:
        warnings.warn("LaplacianPE is now called LapPE", DGLWarning, 2)
        super().__init__(k, feat_name, eigval_name, padding)


class SVDPE(BaseTransform):
    """Set `svd_pe` as a feature of the nodes."""

    def __init__(self, k: int, feat_name: str = "svd_pe", padding: bool = False, random_flip: bool = True) -> None:
        self.k, self.feat_name, self.padding, self.random_flip = k, feat_name, padding, random_flip

    def __call__(self, g: DGLGraph) -> DGLGraph:
        g.ndata[self.feat_name] = svd_pe(g, self.k, self.padding, self.random_flip)
        return g
