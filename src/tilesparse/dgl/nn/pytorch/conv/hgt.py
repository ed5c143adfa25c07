"""The heterogeneous graph transformer, of Hu, Dong, Wang and Sun."""

from typing import Any

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.nn.pytorch.linear import TypedLinear
from tilesparse.dgl.nn.pytorch.wide import output_type, run, times, wide_products
from tilesparse.dgl.ops.kernels import on_edges
from tilesparse.dgl.precision import widened
from tilesparse.dgl.relation import Relation

__all__ = ["HGTConv"]


class HGTConv(nn.Module):
    """Attention whose maps depend on the types of nodes and edges. The result is `(nodes, head_size * num_heads)`."""

    def __init__(
        self,
        in_size: int,
        head_size: int,
        num_heads: int,
        num_ntypes: int,
        num_etypes: int,
        dropout: float = 0.2,
        use_norm: bool = False,
    ) -> None:
        super().__init__()
        self.in_size, self.head_size, self.num_heads, self.use_norm = in_size, head_size, num_heads, use_norm
        width, heads = head_size * num_heads, range(num_heads)
        self.linear_k, self.linear_q, self.linear_v = (TypedLinear(in_size, width, num_ntypes) for _ in range(3))
        self.linear_a = TypedLinear(width, width, num_ntypes)
        self.relation_pri = nn.ParameterList(nn.Parameter(torch.ones(num_etypes)) for _ in heads)
        self.relation_att = nn.ModuleList(TypedLinear(head_size, head_size, num_etypes) for _ in heads)
        self.relation_msg = nn.ModuleList(TypedLinear(head_size, head_size, num_etypes) for _ in heads)
        self.skip, self.drop = nn.Parameter(torch.ones(num_ntypes)), nn.Dropout(dropout)
        if use_norm:
            self.norm = nn.LayerNorm(width)
        if in_size != width:
            self.residual_w = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_size, width)))

    def forward(self, g: Any, x: Tensor, ntype: Tensor, etype: Tensor, *, presorted: bool = False) -> Tensor:
        """`ntype` has each node's type and `etype` each edge's. `presorted` says that both rise."""
        dtype = output_type(self, x, x, self.skip)
        with wide_products(x):
            return self._transform(g._relation(), widened(x), ntype, etype, presorted).to(dtype)

    def _transform(self, relation: Relation, x: Tensor, ntype: Tensor, etype: Tensor, presorted: bool) -> Tensor:
        heads = self.num_heads, self.head_size
        own, own_types = x[: relation.num_dst], ntype[: relation.num_dst]

        def on_each_edge(of_nodes: TypedLinear, of_edges: nn.ModuleList) -> Tensor:
            sent = on_edges(relation, "u", of_nodes(x, ntype, presorted).unflatten(1, heads)).unbind(1)
            return torch.stack([each(head, etype, presorted) for each, head in zip(of_edges, sent, strict=True)], 1)

        key, value = on_each_edge(self.linear_k, self.relation_att), on_each_edge(self.linear_v, self.relation_msg)
        key = key * torch.stack([*map(widened, self.relation_pri)], 1).index_select(0, etype).unsqueeze(-1)
        query = self.linear_q(own, own_types, presorted).unflatten(1, heads)
        h = ts.attention(relation.kept("incidence", lambda: _incidence(relation)), query, key, value).flatten(1)
        h = self.drop(self.linear_a(h, own_types, presorted))
        share = widened(self.skip).index_select(0, own_types).sigmoid()[:, None]
        h = h * share + (own if own.shape == h.shape else times(own, self.residual_w)) * (1 - share)
        return run(self.norm, h) if self.use_norm else h


def _incidence(relation: Relation) -> ts.SparseMatrix:
    """A column for each edge, since each has a key and a value of its own."""
    edges = torch.arange(relation.num_edges, device=relation.dst.device)
    return ts.from_coo(relation.dst, edges, shape=(relation.num_dst, relation.num_edges))
