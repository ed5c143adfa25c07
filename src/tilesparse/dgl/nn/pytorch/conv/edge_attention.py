"""Attention that reads the edges' features: EGAT, of Kaminski and others, and the layer of Monninger's SCENE."""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Activation, Features, Widths
from tilesparse.dgl.nn.pytorch.conv.parts.common import (
    RELU_GAIN,
    both_ends,
    check_rows,
    ends_plus_edge,
    incidence,
    scaled_by_edge,
    weighted_sum,
)
from tilesparse.dgl.nn.pytorch.conv.parts.multi_head import MultiHead, by_head
from tilesparse.dgl.nn.pytorch.wide import is_bare_linear, output_type, run, wide_products
from tilesparse.dgl.ops.kernels import combine
from tilesparse.dgl.precision import widened, without_autocast
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.utils import expand_as_pair

__all__ = ["EGATConv", "EdgeGATConv"]


class EGATConv(nn.Module):
    """New features for each edge, from its own and its ends', which also give the attention among the nodes."""

    def __init__(
        self,
        in_node_feats: Widths,
        in_edge_feats: int,
        out_node_feats: int,
        out_edge_feats: int,
        num_heads: int,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self._in_src_node_feats, self._in_dst_node_feats = expand_as_pair(in_node_feats)
        self._out_node_feats, self._out_edge_feats, self._num_heads = out_node_feats, out_edge_feats, num_heads
        edge_width = num_heads * out_edge_feats
        self.fc_node_src = nn.Linear(self._in_src_node_feats, num_heads * out_node_feats, bias=False)
        self.fc_ni = nn.Linear(self._in_src_node_feats, edge_width, bias=False)
        self.fc_nj = nn.Linear(self._in_dst_node_feats, edge_width, bias=False)
        self.fc_fij = nn.Linear(in_edge_feats, edge_width, bias=False)
        self.attn = nn.Parameter(torch.empty(1, num_heads, out_edge_feats))
        self.bias = nn.Parameter(torch.empty(edge_width)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weight in (self.fc_node_src.weight, self.fc_ni.weight, self.fc_fij.weight, self.fc_nj.weight, self.attn):
            nn.init.xavier_normal_(weight, RELU_GAIN)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self,
        graph: DGLGraph,
        nfeats: Features,
        efeats: Tensor,
        edge_weight: Tensor | None = None,
        get_attention: bool = False,
    ) -> tuple[Tensor, ...]:
        """New features, of `(nodes, heads, out_node_feats)` and `(edges, heads, out_edge_feats)`.

        `edge_weight` scales the attention, and `get_attention` adds that, as `(edges, heads, 1)`.
        """
        relation, (src, dst) = graph._relation(), both_ends(graph, nfeats)
        if relation.has_unreached_nodes:
            raise DGLError("there are 0-in-degree nodes in the graph, which get no output: see dgl.add_self_loop")
        check_rows(efeats, "efeats", relation.num_edges, "edges")
        node_type, edge_type = output_type(self, expand_as_pair(nfeats)[0]), output_type(self, efeats, self.bias)
        with wide_products(src):
            value, sent, own = run(self.fc_node_src, src), run(self.fc_ni, src), run(self.fc_nj, dst)
            own = own if self.bias is None else own + widened(self.bias)
            edges = nn.functional.leaky_relu_(ends_plus_edge(relation, sent, own, self.fc_fij, efeats))
        with without_autocast(src):
            weights = scaled_by_edge(ts.edge_softmax(relation.matrix, edges @ by_head(self.attn)), edge_weight)
        h = weighted_sum(relation, value.unflatten(1, (self._num_heads, self._out_node_feats)), weights)
        results = h.to(node_type), edges.unflatten(1, (self._num_heads, self._out_edge_feats)).to(edge_type)
        return (*results, weights.unsqueeze(-1).to(self.attn.dtype)) if get_attention else results


class EdgeGATConv(MultiHead):
    """GAT in which an edge's features add to its score and to its message. The result is shaped as `GATConv`'s."""

    def __init__(
        self,
        in_feats: Widths,
        edge_feats: int,
        out_feats: int,
        num_heads: int,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        residual: bool = True,
        activation: Activation = None,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__(in_feats, out_feats, num_heads, allow_zero_in_degree)
        self._edge_feats, self.activation = edge_feats, activation
        self._add_maps(in_feats)
        self.attn_l, self.attn_r = self._new_vectors(), self._new_vectors()
        self._add_steps(feat_drop, attn_drop, negative_slope)
        self.bias = nn.Parameter(torch.empty(self._width)) if bias else None
        self.res_fc = nn.Linear(self._in_dst_feats, self._width, bias=False) if residual else None
        self.fc_edge = nn.Linear(edge_feats, self._width, bias=False)
        self.attn_edge = self._new_vectors()
        self.reset_parameters()

    def reset_parameters(self) -> None:
        maps = [each.weight for each in dict.fromkeys(self._maps())]
        residual = [self.res_fc.weight] if isinstance(self.res_fc, nn.Linear) else []
        for weight in (*maps, self.attn_l, self.attn_r, self.fc_edge.weight, self.attn_edge, *residual):
            nn.init.xavier_normal_(weight, RELU_GAIN)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self, graph: DGLGraph, feat: Features, edge_feat: Tensor, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """`get_attention` adds the attention, as `(edges, ..., heads, 1)`."""
        relation, (src, dst, own) = self._relation_of(graph), self._drop_and_project(graph, feat)
        shape = (relation.num_edges, *src.shape[1:-2], self._edge_feats)
        if edge_feat.shape != shape:
            raise DGLError(f"edge_feat must have shape {shape}, got {tuple(edge_feat.shape)}")
        ends = combine(relation, "add", ("v", "u"), *self._end_scores(src, dst, own, self.attn_l, self.attn_r))
        is_linear = is_bare_linear(self.fc_edge) and edge_feat.ndim == 2
        attend = self._sum_then_project if is_linear else self._project_then_sum
        with wide_products(src):
            weights, from_edges = attend(relation, ends, widened(edge_feat))
        h = weighted_sum(relation, src.flatten(1, -2), weights) + from_edges
        h = self._finish(h.unflatten(1, src.shape[1:-1]), feat, own, self.bias, self.activation)
        return self._with_attention(h, weights if get_attention else None)

    def _sum_then_project(self, relation: Relation, ends: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        """The attention, and what the edges' features add to the result. No edge gets heads of its own."""
        weight = widened(self.fc_edge.weight)
        with without_autocast(edges):
            scores = torch.addmm(ends, edges, weight.T @ by_head(self.attn_edge))
        weights = self._weights(relation, run(self.leaky_relu, scores))
        sums = ts.aggregate(incidence(relation), edges.unsqueeze(1), weights.unsqueeze(-1))
        matrices = weight.unflatten(0, (self._num_heads, self._out_feats))
        return weights, widened(torch.einsum("nhi,hoi->nho", sums, matrices))

    def _project_then_sum(self, relation: Relation, ends: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        """The same, for any `fc_edge` and any axes."""
        projected = run(self.fc_edge, edges)
        with without_autocast(edges):
            scores = ends + (projected @ by_head(self.attn_edge)).flatten(1)
        weights = self._weights(relation, run(self.leaky_relu, scores))
        heads = self._in_heads(projected).flatten(1, -2)
        return weights, ts.aggregate(incidence(relation), heads, weights.unsqueeze(-1))
