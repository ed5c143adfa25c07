"""The heterogeneous graph transformer, of Hu, Dong, Wang and Sun."""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.nn.pytorch.conv.parts.bundles import bundles_of
from tilesparse.dgl.nn.pytorch.conv.parts.common import check_rows, incidence, messages_of, weighted_sum
from tilesparse.dgl.nn.pytorch.linear import TypedLinear
from tilesparse.dgl.nn.pytorch.wide import is_plain, output_type, run, times, wide_products
from tilesparse.dgl.precision import widened, without_autocast
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.udf import EdgeBatch

__all__ = ["HGTConv"]


class HGTConv(nn.Module):
    """Attention whose maps depend on the types of nodes and edges. The result is `(nodes, head_size * num_heads)`."""

    presorted = False  # as in the latest call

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

    @property
    def sqrt_d(self) -> float:
        """What the scores are divided by."""
        return float(self.head_size**0.5)

    def forward(self, g: DGLGraph, x: Tensor, ntype: Tensor, etype: Tensor, *, presorted: bool = False) -> Tensor:
        """`ntype` has each node's type and `etype` each edge's. `presorted` says that both rise."""
        relation, self.presorted = g._relation(), presorted
        check_rows(x, "x", relation.num_src, "source nodes")
        check_rows(ntype, "ntype", relation.num_src, "source nodes")
        dtype, x = output_type(self, x, x, self.skip), widened(x)
        own, own_types = x[: relation.num_dst], ntype[: relation.num_dst]

        def in_heads(linear: TypedLinear, features: Tensor, types: Tensor) -> Tensor:
            return widened(linear(features, types, presorted)).unflatten(1, (self.num_heads, self.head_size))

        with wide_products(x):
            key, value = in_heads(self.linear_k, x, ntype), in_heads(self.linear_v, x, ntype)
            query = in_heads(self.linear_q, own, own_types)
            if self._has_plain_messages():
                h = self._attend(relation, query, key, value, etype, presorted)
            else:
                messages = messages_of(g, self.message, {"k": key, "v": value}, {"etype": etype}, {"q": query})
                weights = ts.edge_softmax(relation.matrix, widened(messages["a"]))
                h = ts.aggregate(incidence(relation), widened(messages["m"]), weights.unsqueeze(-1))
            h = self.drop(widened(self.linear_a(h.flatten(1), own_types, presorted)))
            share = widened(self.skip).sigmoid().index_select(0, own_types)[:, None]
            h = torch.lerp(own if own.shape == h.shape else times(own, self.residual_w), h, share)
            return (run(self.norm, h) if self.use_norm else h).to(dtype)

    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """The definition of an edge's scores "a" and values "m". `forward` calls it if a subclass overrides it."""
        etype = edges.data["etype"]

        def mapped(maps: nn.ModuleList, sent: Tensor) -> Tensor:
            heads = zip(maps, sent.unbind(1), strict=True)
            return torch.stack([each(head, etype, self.presorted) for each, head in heads], 1)

        likeness = (mapped(self.relation_att, edges.src["k"]) * edges.dst["q"]).sum(-1)
        return {"a": likeness * self._gains().index_select(0, etype), "m": mapped(self.relation_msg, edges.src["v"])}

    def _gains(self) -> Tensor:
        """The factor of a score, for each type of edge and each head."""
        return widened(torch.stack([*self.relation_pri], 1)) / self.sqrt_d

    def _has_plain_messages(self) -> bool:
        maps = *self.relation_att, *self.relation_msg
        are_plain = all(is_plain(each, TypedLinear) and each.regularizer is None for each in maps)
        return are_plain and type(self).message is HGTConv.message

    def _attend(
        self, relation: Relation, query: Tensor, key: Tensor, value: Tensor, etype: Tensor, presorted: bool
    ) -> Tensor:
        """A type's matrices are applied at the destination: one to the query, and the other to the values' sum."""
        for_keys, for_values = (
            widened(torch.stack([each.get_parameter("W") for each in maps], 1))
            for maps in (self.relation_att, self.relation_msg)
        )
        bundles = bundles_of(relation, etype, len(for_keys), "in", presorted)
        with without_autocast(query):
            for_queries = for_keys.transpose(2, 3) * self._gains()[:, :, None, None]
            asked = ts.segment_mm(ts.gather(query, bundles.nodes), for_queries, bundles.indptr)
            weights = ts.edge_softmax(relation.matrix, ts.sddmm(bundles.edges.operand(key), asked, key))
            answers = ts.segment_mm(weighted_sum(bundles.edges, value, weights), for_values, bundles.indptr)
        return ts.scatter(answers, bundles.nodes, relation.num_dst)
