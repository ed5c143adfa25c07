"""Kipf and Welling's graph convolution."""

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Activation, Features
from tilesparse.dgl.nn.pytorch.conv.parts.common import NeedsEdges, can_fuse, is_relu, neighbour_sum, plus
from tilesparse.dgl.nn.pytorch.conv.propagation import normalized_weights
from tilesparse.dgl.nn.pytorch.wide import times, wide_products
from tilesparse.dgl.precision import autocast_type, common_type, narrowed, widened
from tilesparse.dgl.relation import NORMS
from tilesparse.dgl.utils import expand_as_pair

__all__ = ["EdgeWeightNorm", "GraphConv"]


class GraphConv(NeedsEdges):
    """The neighbours' sum, times `weight`.

    `norm` divides by the source's degree ("left"), the destination's ("right"), the root of "both", or by "none".
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        norm: str = "both",
        weight: bool = True,
        bias: bool = True,
        activation: Activation = None,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__()
        check_choice(norm, "norm", NORMS)
        self._in_feats, self._out_feats, self._norm = in_feats, out_feats, norm
        self._allow_zero_in_degree, self._activation = allow_zero_in_degree, activation
        self.weight = nn.Parameter(torch.empty(in_feats, out_feats)) if weight else None
        self.bias = nn.Parameter(torch.empty(out_feats)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.weight is not None:
            nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self, graph: DGLGraph, feat: Features, weight: Tensor | None = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        """A layer that was made without a weight may be given one here."""
        if weight is not None and self.weight is not None:
            raise DGLError("the layer has a weight of its own; make it with weight=False to pass another")
        relation, h = self._relation_of(graph), expand_as_pair(feat)[0]
        h = h if h.is_floating_point() else h.to(torch.get_default_dtype())
        weight = self.weight if weight is None else weight
        dtype, h = self._output_type(h, weight), widened(h)
        bias = None if self.bias is None else widened(self.bias)
        if weight is not None and edge_weight is None and can_fuse(relation, h, weight, bias):
            has_relu, may_be_saved = is_relu(self._activation), h.requires_grad or relation.num_src < relation.num_dst
            if may_be_saved and torch.is_grad_enabled() and weight.shape[0] <= weight.shape[1]:
                h = h.clone()  # The caller may add the result to its input in place.
            h = relation.convolve(h, self._norm, widened(weight), None, bias, has_relu).to(dtype)
            return h if has_relu or self._activation is None else self._activation(h)
        with wide_products(h):
            if weight is not None and self._in_feats > self._out_feats:  # The sum is taken at the narrower width.
                h, weight = times(h, weight), None
            h = neighbour_sum(relation, h, self._norm, edge_weight)
            h = h if weight is None else times(h, weight)
        h = (h if bias is None else plus(h, bias)).to(dtype)
        return h if self._activation is None else self._activation(h)

    def _output_type(self, features: Tensor, weight: Tensor | None) -> torch.dtype:
        """As in DGL, where a destination's factor has the features' type and comes after the product."""
        dtype = features.dtype if weight is None else autocast_type(features) or common_type(features, weight)
        dtype = torch.promote_types(dtype, features.dtype) if NORMS[self._norm][1] else dtype
        return dtype if self.bias is None else torch.promote_types(dtype, self.bias.dtype)

    def extra_repr(self) -> str:
        return f"in={self._in_feats}, out={self._out_feats}, normalization={self._norm}"


class EdgeWeightNorm(nn.Module):
    """Divides an edge's weight by the sum of those into its destination ("right"), or by "none".

    "both" divides by the roots of that sum and of the one out of its source. `eps` is added to each sum.
    """

    def __init__(self, norm: str = "both", eps: float = 0.0) -> None:
        super().__init__()
        check_choice(norm, "norm", ("both", "right", "none"))
        self._norm, self._eps = norm, eps

    def forward(self, graph: DGLGraph, edge_weight: Tensor) -> Tensor:
        """`edge_weight` has one number for each edge, which for "both" is positive."""
        return narrowed(normalized_weights(graph._relation(), edge_weight, self._norm, self._eps), edge_weight.dtype)
