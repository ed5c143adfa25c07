"""Graph attention: GAT, of Velickovic and others, and GATv2, of Brody, Alon and Yahav."""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Activation, Features, Widths
from tilesparse.dgl.nn.pytorch.conv.parts.common import RELU_GAIN, scaled_by_edge, weighted_sum
from tilesparse.dgl.nn.pytorch.conv.parts.multi_head import MultiHead, by_head
from tilesparse.dgl.nn.pytorch.wide import run
from tilesparse.dgl.ops.kernels import combine
from tilesparse.dgl.precision import widened, without_autocast

__all__ = ["GATConv", "GATv2Conv"]


class GATConv(MultiHead):
    """The result is `(nodes, ..., heads, out_feats)`."""

    def __init__(
        self,
        in_feats: Widths,
        out_feats: int,
        num_heads: int,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        residual: bool = False,
        activation: Activation = None,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__(in_feats, out_feats, num_heads, allow_zero_in_degree)
        self._add_maps(in_feats)
        self.attn_l, self.attn_r = self._new_vectors(), self._new_vectors()
        self._add_steps(feat_drop, attn_drop, negative_slope)
        self.res_fc = self._new_residual(bias) if residual else None
        # A linear residual has the bias.
        self.bias = nn.Parameter(torch.empty(self._width)) if bias and not isinstance(self.res_fc, nn.Linear) else None
        self.activation = activation
        self.reset_parameters()

    def reset_parameters(self) -> None:
        residual = [self.res_fc] if isinstance(self.res_fc, nn.Linear) else []
        weights = [each.weight for each in dict.fromkeys(self._maps())]
        for weight in (*weights, self.attn_l, self.attn_r, *(each.weight for each in residual)):
            nn.init.xavier_normal_(weight, RELU_GAIN)
        for bias in (self.bias, *(each.bias for each in residual)):
            if bias is not None:
                nn.init.zeros_(bias)

    def forward(
        self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None = None, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """`edge_weight` scales the attention, and `get_attention` adds that, as `(edges, ..., heads, 1)`."""
        relation, (src, dst, own) = self._relation_of(graph), self._drop_and_project(graph, feat)
        value, heads = src.flatten(1, -2), src.shape[1:-1]  # Any further axes are more heads.
        query, key = self._end_scores(src, dst, own, self.attn_l, self.attn_r)
        if edge_weight is None and self._has_plain_steps():
            h, weights = self._attend(relation, query, key, value, None, get_attention)
        else:
            scores = run(self.leaky_relu, combine(relation, "add", ("v", "u"), query, key))
            weights = scaled_by_edge(self._weights(relation, scores), edge_weight)
            h = weighted_sum(relation, value, weights)
        h = self._finish(h.unflatten(1, heads), feat, own, self.bias, self.activation)
        return self._with_attention(h, weights if get_attention else None)


class GATv2Conv(MultiHead):
    """Attention whose scores apply the LeakyReLU before the vector. The result is `(nodes, heads, out_feats)`."""

    def __init__(
        self,
        in_feats: Widths,
        out_feats: int,
        num_heads: int,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        residual: bool = False,
        activation: Activation = None,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
        share_weights: bool = False,
    ) -> None:
        super().__init__(in_feats, out_feats, num_heads, allow_zero_in_degree)
        self.fc_src = nn.Linear(self._in_src_feats, self._width, bias=bias)
        is_shared = share_weights and not isinstance(in_feats, tuple)
        self.fc_dst = self.fc_src if is_shared else nn.Linear(self._in_dst_feats, self._width, bias=bias)
        self.attn = self._new_vectors()
        self._add_steps(feat_drop, attn_drop, negative_slope)
        self.res_fc = self._new_residual(bias) if residual else None
        self.activation, self.share_weights, self.bias = activation, share_weights, bias
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for part in (self.fc_src, None if self.share_weights else self.fc_dst, self.attn, self.res_fc):
            if isinstance(part, (nn.Linear, Tensor)):
                nn.init.xavier_normal_(part.weight if isinstance(part, nn.Linear) else part, RELU_GAIN)
            if isinstance(part, nn.Linear) and part.bias is not None:
                nn.init.zeros_(part.bias)

    def forward(self, graph: DGLGraph, feat: Features, get_attention: bool = False) -> Tensor | tuple[Tensor, Tensor]:
        """`get_attention` adds the attention, as `(edges, heads, 1)`."""
        relation, (src, dst, own) = self._relation_of(graph), self._drop_and_project(graph, feat)
        if self._has_plain_steps():
            slope = self.leaky_relu.negative_slope
            scores = ts.gatv2_scores(relation.operand(src), dst, src, widened(self.attn[0]), negative_slope=slope)
            query, key = (scores.new_zeros(len(side), self._num_heads) for side in (dst, src))
            h, weights = self._attend(relation, query, key, src, scores, get_attention)
        else:
            rectified = run(self.leaky_relu, combine(relation, "add", ("v", "u"), dst, src))
            with without_autocast(src):
                weights = self._weights(relation, rectified.flatten(1) @ by_head(self.attn))
            h = weighted_sum(relation, src, weights)
        h = self._finish(h, feat, own, None, self.activation)
        return self._with_attention(h, weights if get_attention else None)
