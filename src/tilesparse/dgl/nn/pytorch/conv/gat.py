"""Graph attention: GAT, of Velickovic and others, and GATv2, of Brody, Alon and Yahav."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.nn.pytorch.conv.common import RELU_GAIN, NeedsEdges, dropped
from tilesparse.dgl.nn.pytorch.wide import is_plain, output_type, run, wide_products
from tilesparse.dgl.ops.kernels import combine, reduce_messages
from tilesparse.dgl.precision import widened, without_autocast
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.utils import expand_as_pair

__all__ = ["GATConv", "GATv2Conv"]


class _Attention(NeedsEdges):
    """What both versions have."""

    res_fc: nn.Module | None

    def _set_up(self, in_feats: Any, out_feats: int, num_heads: int, allow_zero_in_degree: bool) -> int:
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats, self._num_heads, self._allow_zero_in_degree = out_feats, num_heads, allow_zero_in_degree
        return out_feats * num_heads

    def _add_steps(self, feat_drop: float, attn_drop: float, slope: float, residual: bool, bias: bool) -> None:
        self.feat_drop = nn.Dropout(feat_drop)
        self.attn_drop = nn.Dropout(attn_drop)
        self.leaky_relu = nn.LeakyReLU(slope)
        width = self._out_feats * self._num_heads
        self.res_fc = None
        if residual:
            self.res_fc = (
                nn.Identity() if self._in_dst_feats == width else nn.Linear(self._in_dst_feats, width, bias=bias)
            )

    def _in_heads(self, features: Tensor) -> Tensor:
        return features.unflatten(-1, (-1, self._out_feats))

    def _project(self, graph: Any, feat: Any, fc_src: nn.Module, fc_dst: nn.Module) -> tuple[Tensor, Tensor, Tensor]:
        """The sources' and the destinations' heads, and the destinations' features after dropout. All are wide."""
        own_src, own_dst = expand_as_pair(dropped(self.feat_drop, feat), graph)
        with wide_products(own_src):
            src = self._in_heads(run(fc_src, own_src))
            is_shared = fc_src is fc_dst and not isinstance(feat, tuple)
            return src, expand_as_pair(src, graph)[1] if is_shared else self._in_heads(run(fc_dst, own_dst)), own_dst

    @translated
    def _attend(self, relation: Relation, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Any:
        if not self._has_plain_dropout():
            raise DGLError(f"attn_drop must be a Dropout or an Identity, got {type(self.attn_drop).__name__}")
        options |= {"score": "additive", "dropout": getattr(self.attn_drop, "p", 0.0) * self.attn_drop.training}
        return ts.attention(relation.operand(value), query, key, value, **options)

    def _has_plain_dropout(self) -> bool:
        return type(self.attn_drop) in (nn.Dropout, nn.Identity)

    def _finish(self, h: Tensor, feat: Any, own: Tensor, bias: Tensor | None, activation: Any) -> Tensor:
        if self.res_fc is None and bias is None:
            h = h.clone()  # Attention's backward pass reads its result, and the caller may write to ours.
        with wide_products(h):
            h = h if self.res_fc is None else h + self._in_heads(run(self.res_fc, own))
        h = h if bias is None else h + self._in_heads(widened(bias))
        given = expand_as_pair(feat)[1]
        h = h.to(output_type(self, given, bias, given if isinstance(self.res_fc, nn.Identity) else None))
        return h if activation is None else activation(h)


class GATConv(_Attention):
    """The result is `(nodes, ..., heads, out_feats)`."""

    def __init__(
        self,
        in_feats: Any,
        out_feats: int,
        num_heads: int,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        residual: bool = False,
        activation: Callable[[Tensor], Tensor] | None = None,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        width = self._set_up(in_feats, out_feats, num_heads, allow_zero_in_degree)
        if isinstance(in_feats, tuple):
            self.fc_src, self.fc_dst = (nn.Linear(size, width, bias=False) for size in in_feats)
        else:
            self.fc = nn.Linear(in_feats, width, bias=False)
        self.attn_l, self.attn_r = (nn.Parameter(torch.empty(1, num_heads, out_feats)) for _ in range(2))
        self._add_steps(feat_drop, attn_drop, negative_slope, residual, bias)
        # A linear residual has the bias.
        self.bias = nn.Parameter(torch.empty(width)) if bias and not isinstance(self.res_fc, nn.Linear) else None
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

    def forward(self, graph: Any, feat: Any, edge_weight: Tensor | None = None, get_attention: bool = False) -> Any:
        """`edge_weight` scales the attention, and `get_attention` adds that, as `(edges, ..., heads, 1)`."""
        relation, (src, dst, own) = self._relation_of(graph), self._project(graph, feat, *self._maps())
        value, heads = src.flatten(1, -2), src.shape[1:-1]  # Any further axes are more heads.
        with without_autocast(src):
            query, key = (each.flatten(1) for each in self._scores(src, dst, own))
        weights: Any
        if edge_weight is not None or type(self.leaky_relu) is not nn.LeakyReLU or not self._has_plain_dropout():
            scores = run(self.leaky_relu, combine(relation, "add", ("v", "u"), query, key))
            weights = run(self.attn_drop, ts.edge_softmax(relation.matrix, scores))
            weights = weights if edge_weight is None else weights * edge_weight.reshape(len(edge_weight), 1)
            h = reduce_messages(relation, "mul", "sum", value, weights.unsqueeze(-1))
        else:
            slope = self.leaky_relu.negative_slope
            found = self._attend(relation, query, key, value, negative_slope=slope, return_weights=get_attention)
            h, weights = found if get_attention else (found, None)
        h = self._finish(h.unflatten(1, heads), feat, own, self.bias, self.activation)
        return (h, weights.unflatten(1, heads).unsqueeze(-1).to(self.attn_l.dtype)) if get_attention else h

    def _scores(self, src: Tensor, dst: Tensor, own: Tensor) -> tuple[Tensor, ...]:
        """What each destination and each source adds to a score."""
        right, left, fc = _by_head(self.attn_r), _by_head(self.attn_l), self._maps()[0]
        if dst is not src:
            return dst.flatten(-2) @ right, src.flatten(-2) @ left
        both = torch.cat([right, left], 1)
        if not own.requires_grad and is_plain(fc, nn.Linear) and fc.in_features <= fc.out_features:
            return (own @ (widened(fc.weight).T @ both)).chunk(2, -1)  # No gradient of the heads' size comes of this.
        return (src.flatten(-2) @ both).chunk(2, -1)

    def _maps(self) -> tuple[nn.Linear, nn.Linear]:
        return (self.fc, self.fc) if hasattr(self, "fc") else (self.fc_src, self.fc_dst)


class GATv2Conv(_Attention):
    """The result is `(nodes, heads, out_feats)`. Its scores take an array of edges times the width, as in DGL."""

    def __init__(
        self,
        in_feats: Any,
        out_feats: int,
        num_heads: int,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        residual: bool = False,
        activation: Callable[[Tensor], Tensor] | None = None,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
        share_weights: bool = False,
    ) -> None:
        super().__init__()
        width = self._set_up(in_feats, out_feats, num_heads, allow_zero_in_degree)
        self.fc_src = nn.Linear(self._in_src_feats, width, bias=bias)
        is_shared = share_weights and not isinstance(in_feats, tuple)
        self.fc_dst = self.fc_src if is_shared else nn.Linear(self._in_dst_feats, width, bias=bias)
        self.attn = nn.Parameter(torch.empty(1, num_heads, out_feats))
        self._add_steps(feat_drop, attn_drop, negative_slope, residual, bias)
        self.activation, self.share_weights, self.bias = activation, share_weights, bias
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for part in dict.fromkeys([self.fc_src, self.fc_dst, self.attn, self.res_fc]):
            if isinstance(part, (nn.Linear, Tensor)):
                nn.init.xavier_normal_(part.weight if isinstance(part, nn.Linear) else part, RELU_GAIN)
            if isinstance(part, nn.Linear) and part.bias is not None:
                nn.init.zeros_(part.bias)

    def forward(self, graph: Any, feat: Any, get_attention: bool = False) -> Any:
        """`get_attention` adds the attention, as `(edges, heads, 1)`."""
        relation, (src, dst, own) = self._relation_of(graph), self._project(graph, feat, self.fc_src, self.fc_dst)
        with without_autocast(src):
            scores = run(self.leaky_relu, combine(relation, "add", ("v", "u"), dst, src)).flatten(1) @ _by_head(
                self.attn
            )
        query, key = (scores.new_zeros(len(side), self._num_heads) for side in (dst, src))
        found = self._attend(relation, query, key, src, bias=scores, return_weights=get_attention)
        h = self._finish(found[0] if get_attention else found, feat, own, None, self.activation)
        return (h, found[1].unsqueeze(-1).to(self.attn.dtype)) if get_attention else h


def _by_head(vectors: Tensor) -> Tensor:
    """The matrix that takes each head's dot product with its vector, without an array of the features' size."""
    vectors = widened(vectors)
    return (
        vectors[0, :, :, None] * torch.eye(vectors.shape[1], dtype=vectors.dtype, device=vectors.device)[:, None]
    ).flatten(0, 1)
