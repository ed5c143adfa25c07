"""Attention by the likeness of an edge's ends: their dot product, or their cosine in Thekumparampil's AGNN."""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Features, Widths
from tilesparse.dgl.nn.pytorch.conv.parts.common import NeedsEdges, both_ends
from tilesparse.dgl.nn.pytorch.conv.parts.multi_head import MultiHead
from tilesparse.dgl.nn.pytorch.wide import output_type
from tilesparse.dgl.precision import widened
from tilesparse.dgl.utils import expand_as_pair

__all__ = ["AGNNConv", "DotGatConv"]

_SHORTEST = 1e-12  # A shorter vector is divided by this, and not by its length.


class DotGatConv(MultiHead):
    """Scaled dot-product attention, whose keys are its values. The result is `(nodes, heads, out_feats)`."""

    def __init__(self, in_feats: Widths, out_feats: int, num_heads: int, allow_zero_in_degree: bool = False) -> None:
        super().__init__(in_feats, out_feats, num_heads, allow_zero_in_degree)
        self._add_maps(in_feats)

    def forward(self, graph: DGLGraph, feat: Features, get_attention: bool = False) -> Tensor | tuple[Tensor, Tensor]:
        """`get_attention` adds the attention, as `(edges, heads, 1)`."""
        relation, (src, dst, _) = self._relation_of(graph), self._project(graph, feat)
        query, key = dst.flatten(1, -2), src.flatten(1, -2)
        found = ts.attention(relation.operand(key), query, key, key, return_weights=get_attention)
        h, weights = (found, None) if isinstance(found, Tensor) else found
        # Attention's backward pass reads its result, and the caller may write to ours.
        h = h.reshape(dst.shape).to(output_type(self, expand_as_pair(feat)[0]), copy=True)
        return self._with_attention(h, weights)


class AGNNConv(NeedsEdges):
    """The neighbours' mean, weighted by the softmax of `beta` times their cosine with the node."""

    beta: Tensor

    def __init__(self, init_beta: float = 1.0, learn_beta: bool = True, allow_zero_in_degree: bool = False) -> None:
        super().__init__()
        self._allow_zero_in_degree = allow_zero_in_degree
        beta = torch.tensor([float(init_beta)])
        if learn_beta:
            self.beta = nn.Parameter(beta)
        else:
            self.register_buffer("beta", beta)

    def forward(self, graph: DGLGraph, feat: Features) -> Tensor:
        """The cosine is along the last axis, and any axes before it are attended apart."""
        relation, (src, dst) = self._relation_of(graph), both_ends(graph, feat)
        if src.ndim < 2 or src.shape[1:] != dst.shape[1:]:
            shapes = f"{tuple(src.shape)} and {tuple(dst.shape)}"
            raise DGLError(f"both sides' features must be vectors of one shape, got {shapes}")
        value = _as_heads(src)
        key = _directions(value)
        query = _directions(_as_heads(dst)) if isinstance(feat, tuple) else expand_as_pair(key, graph)[1]
        h = ts.attention(relation.operand(value), query * widened(self.beta), key, value, scale=1)
        return h.reshape(dst.shape).to(expand_as_pair(feat)[0].dtype, copy=True)


def _as_heads(features: Tensor) -> Tensor:
    return features.unsqueeze(1).flatten(1, -2)


def _directions(vectors: Tensor) -> Tensor:
    """Vectors of length 1. A product has a cheaper gradient than a quotient."""
    return vectors * vectors.square().sum(-1, keepdim=True).clamp(min=_SHORTEST**2).rsqrt()
