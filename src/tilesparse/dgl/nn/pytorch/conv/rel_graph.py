"""The relational graph convolution, of Schlichtkrull and others."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tilesparse.dgl.nn.pytorch.conv.common import RELU_GAIN
from tilesparse.dgl.nn.pytorch.linear import TypedLinear
from tilesparse.dgl.nn.pytorch.wide import output_type, run, times, wide_products
from tilesparse.dgl.ops.kernels import on_edges, reduce_messages
from tilesparse.dgl.precision import widened

__all__ = ["RelGraphConv"]


class RelGraphConv(nn.Module):
    """The sum of the neighbours, each times the matrix of its edge's type. `regularizer` is as for `TypedLinear`."""

    def __init__(
        self,
        in_feat: int,
        out_feat: int,
        num_rels: int,
        regularizer: str | None = None,
        num_bases: int | None = None,
        bias: bool = True,
        activation: Callable[[Tensor], Tensor] | None = None,
        self_loop: bool = True,
        dropout: float = 0.0,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        num_bases = num_rels if regularizer is not None and num_bases is None else num_bases
        self.linear_r = TypedLinear(in_feat, out_feat, num_rels, regularizer, num_bases)
        self.bias, self.activation, self.self_loop, self.layer_norm = bias, activation, self_loop, layer_norm
        if bias:
            self.h_bias = nn.Parameter(torch.zeros(out_feat))
        if layer_norm:
            self.layer_norm_weight = nn.LayerNorm(out_feat)
        if self_loop:
            self.loop_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_feat, out_feat), RELU_GAIN))
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, g: Any, feat: Tensor, etypes: Tensor, norm: Tensor | None = None, *, presorted: bool = False
    ) -> Tensor:
        """`etypes` has each edge's type, and `norm` a factor, as `(edges, 1)`. `presorted` says that types rise."""
        dtype = output_type(self, feat, norm, self.h_bias if self.bias else None)
        relation, feat = g._relation(), widened(feat)
        with wide_products(feat):
            messages = widened(self.linear_r(on_edges(relation, "u", feat), etypes, presorted))
            h = reduce_messages(relation, "copy", "sum", None, messages if norm is None else messages * norm)
            h = run(self.layer_norm_weight, h) if self.layer_norm else h
            h = h + widened(self.h_bias) if self.bias else h
            h = (h + times(feat[: relation.num_dst], self.loop_weight) if self.self_loop else h).to(dtype)
        return self.dropout(h if self.activation is None else self.activation(h))
