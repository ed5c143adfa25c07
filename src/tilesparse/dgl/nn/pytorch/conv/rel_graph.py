"""The relational graph convolution, of Schlichtkrull and others."""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Activation
from tilesparse.dgl.nn.pytorch.conv.parts.bundles import bundles_of
from tilesparse.dgl.nn.pytorch.conv.parts.common import RELU_GAIN, check_rows, messages_of
from tilesparse.dgl.nn.pytorch.linear import TypedLinear
from tilesparse.dgl.nn.pytorch.wide import is_plain, output_type, run, times, wide_products
from tilesparse.dgl.ops.kernels import reduce_messages
from tilesparse.dgl.precision import widened
from tilesparse.dgl.udf import EdgeBatch

__all__ = ["RelGraphConv"]


class RelGraphConv(nn.Module):
    """The sum of the neighbours, each times the matrix of its edge's type. `regularizer` is as for `TypedLinear`."""

    presorted = False  # as in the latest call

    def __init__(
        self,
        in_feat: int,
        out_feat: int,
        num_rels: int,
        regularizer: str | None = None,
        num_bases: int | None = None,
        bias: bool = True,
        activation: Activation = None,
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
        self, g: DGLGraph, feat: Tensor, etypes: Tensor, norm: Tensor | None = None, *, presorted: bool = False
    ) -> Tensor:
        """`etypes` has each edge's type, and `norm` a factor, as `(edges, 1)`. `presorted` says that types rise."""
        relation, self.presorted = g._relation(), presorted
        check_rows(feat, "feat", relation.num_src, "source nodes")
        if norm is not None:
            check_rows(norm, "norm", relation.num_edges, "edges")
        dtype, feat = output_type(self, feat, norm, self.h_bias if self.bias else None), widened(feat)
        factors = None if norm is None else norm.to(feat.dtype).reshape(len(norm), norm.shape[1:].numel())
        is_linear = type(self).message is RelGraphConv.message and is_plain(self.linear_r, TypedLinear)
        with wide_products(feat):
            if is_linear and (factors is None or factors.shape[1] == 1):
                bundles = bundles_of(relation, etypes, self.linear_r.num_types, "in", presorted)
                sums = reduce_messages(bundles.edges, "mul", "sum", feat, factors)
                h = ts.scatter(widened(self.linear_r(sums, bundles.types, True)), bundles.nodes, relation.num_dst)
            else:
                messages = messages_of(g, self.message, {"h": feat}, {"etype": etypes, "norm": factors}, {})
                h = reduce_messages(relation, "copy", "sum", None, widened(messages["m"]))
            h = run(self.layer_norm_weight, h) if self.layer_norm else h
            h = h + widened(self.h_bias) if self.bias else h
            h = (h + times(feat[: relation.num_dst], self.loop_weight) if self.self_loop else h).to(dtype)
        return self.dropout(h if self.activation is None else self.activation(h))

    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """The definition of a message. `forward` calls it if a subclass overrides it, and otherwise sums first."""
        sent = self.linear_r(edges.src["h"], edges.data["etype"], self.presorted)
        return {"m": sent * edges.data["norm"] if "norm" in edges.data else sent}
