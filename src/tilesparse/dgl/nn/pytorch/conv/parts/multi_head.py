"""What GAT and its variants share: features in heads, dropout, a residual and a bias."""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Activation, Features, Widths
from tilesparse.dgl.nn.pytorch.conv.parts.common import NeedsEdges, both_ends, dropped
from tilesparse.dgl.nn.pytorch.wide import is_bare_linear, is_plain, output_type, run, wide_products
from tilesparse.dgl.precision import widened, without_autocast
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.utils import expand_as_pair


class MultiHead(NeedsEdges):
    """A layer of `num_heads` heads of `out_feats` numbers. A subclass adds its parts in DGL's order."""

    res_fc: nn.Module | None

    def __init__(self, in_feats: Widths, out_feats: int, num_heads: int, allow_zero_in_degree: bool) -> None:
        super().__init__()
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats, self._num_heads, self._allow_zero_in_degree = out_feats, num_heads, allow_zero_in_degree

    @property
    def _width(self) -> int:
        return self._out_feats * self._num_heads

    def _add_maps(self, in_feats: Widths) -> None:
        """One map to the heads, or one for each side of a pair."""
        if isinstance(in_feats, tuple):
            self.fc_src, self.fc_dst = (nn.Linear(size, self._width, bias=False) for size in in_feats)
        else:
            self.fc = nn.Linear(in_feats, self._width, bias=False)

    def _add_steps(self, feat_drop: float, attn_drop: float, slope: float) -> None:
        self.feat_drop = nn.Dropout(feat_drop)
        self.attn_drop = nn.Dropout(attn_drop)
        self.leaky_relu = nn.LeakyReLU(slope)

    def _new_vectors(self) -> nn.Parameter:
        """A vector for each head, which `reset_parameters` must fill."""
        return nn.Parameter(torch.empty(1, self._num_heads, self._out_feats))

    def _new_residual(self, bias: bool) -> nn.Module:
        return nn.Identity() if self._in_dst_feats == self._width else nn.Linear(self._in_dst_feats, self._width, bias)

    def _maps(self) -> tuple[nn.Linear, nn.Linear]:
        """Those of the sources and of the destinations."""
        return (self.fc, self.fc) if hasattr(self, "fc") else (self.fc_src, self.fc_dst)

    def _in_heads(self, features: Tensor) -> Tensor:
        return features.unflatten(-1, (-1, self._out_feats))

    def _project(self, graph: DGLGraph, feat: Features) -> tuple[Tensor, Tensor, Tensor]:
        """The sources' and the destinations' heads, and the destinations' features. All are wide."""
        (own_src, own_dst), (fc_src, fc_dst) = both_ends(graph, feat), self._maps()
        with wide_products(own_src):
            src = self._in_heads(run(fc_src, own_src))
            is_shared = fc_src is fc_dst and not isinstance(feat, tuple)
            return src, expand_as_pair(src, graph)[1] if is_shared else self._in_heads(run(fc_dst, own_dst)), own_dst

    def _drop_and_project(self, graph: DGLGraph, feat: Features) -> tuple[Tensor, Tensor, Tensor]:
        return self._project(graph, dropped(self.feat_drop, feat))

    def _end_scores(self, src: Tensor, dst: Tensor, own: Tensor, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """What each destination and each source adds to a score, by the vectors `right` and `left`."""
        with without_autocast(src):
            right, left, fc = by_head(right), by_head(left), self._maps()[0]
            if dst is not src:
                query, key = dst.flatten(-2) @ right, src.flatten(-2) @ left
            elif not own.requires_grad and is_bare_linear(fc) and fc.in_features <= fc.out_features:
                # No gradient of the heads' size comes of this.
                query, key = (own @ (widened(fc.weight).T @ torch.cat([right, left], 1))).chunk(2, -1)
            else:
                query, key = (src.flatten(-2) @ torch.cat([right, left], 1)).chunk(2, -1)
        return query.flatten(1), key.flatten(1)

    def _weights(self, relation: Relation, scores: Tensor) -> Tensor:
        """The attention that follows from `(edges, heads)` scores, after dropout."""
        return run(self.attn_drop, ts.edge_softmax(relation.matrix, scores))

    def _has_plain_steps(self) -> bool:
        """Whether the fused operators can stand in for `leaky_relu` and `attn_drop`."""
        return is_plain(self.leaky_relu, nn.LeakyReLU) and is_plain(self.attn_drop, nn.Dropout, nn.Identity)

    @translated
    def _attend(
        self, relation: Relation, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, with_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Fused additive attention, and its weights if they are wanted."""
        found = ts.attention(
            relation.operand(value),
            query,
            key,
            value,
            score="additive",
            negative_slope=self.leaky_relu.negative_slope,
            bias=bias,
            dropout=getattr(self.attn_drop, "p", 0.0) * self.attn_drop.training,
            return_weights=with_weights,
        )
        return (found, None) if isinstance(found, Tensor) else found

    def _finish(self, h: Tensor, feat: Features, own: Tensor, bias: Tensor | None, activation: Activation) -> Tensor:
        if self.res_fc is None and bias is None:
            h = h.clone()  # Attention's backward pass reads its result, and the caller may write to ours.
        with wide_products(h):
            h = h if self.res_fc is None else h + self._in_heads(run(self.res_fc, own))
        h = h if bias is None else h + self._in_heads(widened(bias))
        given = expand_as_pair(feat)[1]
        h = h.to(output_type(self, given, bias, given if isinstance(self.res_fc, nn.Identity) else None))
        return h if activation is None else activation(h)

    def _with_attention(self, h: Tensor, weights: Tensor | None) -> Tensor | tuple[Tensor, Tensor]:
        """The result, and any weights in its shape of heads with a last axis of 1."""
        if weights is None:
            return h
        return h, weights.unflatten(1, h.shape[1:-1]).unsqueeze(-1).to(next(self.parameters(), weights).dtype)


def by_head(vectors: Tensor) -> Tensor:
    """The matrix that takes each head's dot product with its vector, without an array of the features' size."""
    vectors = widened(vectors)
    identity = torch.eye(vectors.shape[1], dtype=vectors.dtype, device=vectors.device)
    return (vectors[0, :, :, None] * identity[:, None]).flatten(0, 1)
