"""GraphSAGE, of Hamilton, Ying and Leskovec."""

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Activation, Features, Widths
from tilesparse.dgl.nn.pytorch.conv.parts.common import RELU_GAIN, can_fuse, dropped, is_relu, neighbour_sum, plus
from tilesparse.dgl.nn.pytorch.conv.parts.joined import unshared
from tilesparse.dgl.nn.pytorch.conv.propagation import with_loops
from tilesparse.dgl.nn.pytorch.wide import is_plain, output_type, run, wide_lstm, wide_products
from tilesparse.dgl.ops.kernels import combine, on_edges, reduce_messages
from tilesparse.dgl.precision import widened
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.udf import reduce_by_degree
from tilesparse.dgl.utils import check_eq_shape, expand_as_pair

__all__ = ["SAGEConv"]


class SAGEConv(nn.Module):
    """A linear map of a node, plus one of its neighbours' "mean", their maximum ("pool") or an "lstm" over them.

    "gcn" maps the mean of the node and its neighbours instead.
    """

    def __init__(
        self,
        in_feats: Widths,
        out_feats: int,
        aggregator_type: str,
        feat_drop: float = 0.0,
        bias: bool = True,
        norm: Activation = None,
        activation: Activation = None,
    ) -> None:
        super().__init__()
        check_choice(aggregator_type, "aggregator_type", ("mean", "gcn", "pool", "lstm"))
        (self._in_src_feats, self._in_dst_feats), self._out_feats = expand_as_pair(in_feats), out_feats
        self._aggre_type = aggregator_type
        self.norm = norm
        self.feat_drop = nn.Dropout(feat_drop)
        self.activation = activation
        if aggregator_type == "pool":
            self.fc_pool = nn.Linear(self._in_src_feats, self._in_src_feats)
        if aggregator_type == "lstm":
            self.lstm = nn.LSTM(self._in_src_feats, self._in_src_feats, batch_first=True)
        self.fc_neigh = nn.Linear(self._in_src_feats, out_feats, bias=False)
        if aggregator_type == "gcn":
            self.bias = nn.Parameter(torch.zeros(out_feats)) if bias else None
        else:
            self.fc_self = nn.Linear(self._in_dst_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self._aggre_type == "lstm":
            self.lstm.reset_parameters()
        for name in ("fc_pool", "fc_self", "fc_neigh"):
            if hasattr(self, name):
                nn.init.xavier_uniform_(getattr(self, name).weight, RELU_GAIN)

    def forward(self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None = None) -> Tensor:
        """`feat` is one tensor, or one for the sources and one for the destinations."""
        given = expand_as_pair(feat)[1]
        if self._aggre_type == "gcn":
            check_eq_shape(feat)
            dtype = output_type(self, given, self.bias, given if self._maps_first else None)
        else:
            dtype = output_type(self, given)
        weights = None if edge_weight is None else widened(edge_weight)
        with wide_products(given):
            feat = dropped(self.feat_drop, feat)
            is_fused = weights is None and self._can_fuse(graph, feat)
            has_relu = is_fused and is_relu(self.activation)
            if is_fused:
                h = self._fused(graph._relation(), expand_as_pair(feat)[0], has_relu)
            elif self._aggre_type == "gcn":
                h = self._mean_with_self(graph, feat, weights)
            else:
                h = self._self_plus_neighbours(graph, feat, weights)
        h = h.to(dtype) if has_relu or self.activation is None else self.activation(h.to(dtype))
        return h if self.norm is None else self.norm(h)

    def _can_fuse(self, graph: DGLGraph, feat: Features) -> bool:
        """For a mean, where the destinations' features are the first of the sources'."""
        if self._aggre_type not in ("mean", "gcn") or isinstance(feat, tuple):
            return False
        relation = graph._relation()
        maps = (self.fc_neigh,) if self._aggre_type == "gcn" else (self.fc_neigh, self.fc_self)
        return (
            (relation.num_src >= relation.num_dst if graph.is_block else relation.num_src == relation.num_dst)
            and all(is_plain(each, nn.Linear) for each in maps)
            and self.fc_neigh.bias is None
            and all(can_fuse(relation, feat, each.weight.T, self._bias) for each in maps)
        )

    @property
    def _bias(self) -> Tensor | None:
        return self.bias if self._aggre_type == "gcn" else self.fc_self.bias

    def _fused(self, relation: Relation, h: Tensor, has_relu: bool) -> Tensor:
        weight, bias = widened(self.fc_neigh.weight).T, None if self._bias is None else widened(self._bias)
        if self._aggre_type == "mean":
            return relation.convolve(h, "right", weight, widened(self.fc_self.weight).T, bias, has_relu)
        looped = relation.kept("with loops", lambda: with_loops(relation))
        return looped.convolve(h if self._maps_first else unshared(h), "right", weight, None, bias, has_relu)

    @property
    def _maps_first(self) -> bool:
        """Whether `fc_neigh` comes before the mean, which is then taken at the narrower width."""
        return self._in_src_feats > self._out_feats and self._aggre_type in ("mean", "gcn")

    def _mean_with_self(self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None) -> Tensor:
        if self._maps_first:
            feat = (
                (run(self.fc_neigh, feat[0]), run(self.fc_neigh, feat[1]))
                if isinstance(feat, tuple)
                else run(self.fc_neigh, feat)
            )
        relation, (sent, own) = graph._relation(), expand_as_pair(feat, graph)
        counts = (relation.degrees("in") + 1).reshape(-1, *[1] * (own.ndim - 1))
        h = (neighbour_sum(relation, sent, "none", edge_weight) + own) / counts
        h = h if self._maps_first else run(self.fc_neigh, h)
        return h if self.bias is None else h + widened(self.bias)

    def _self_plus_neighbours(self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None) -> Tensor:
        relation, (src, dst) = graph._relation(), expand_as_pair(feat, graph)
        sent, mapped = run(self.fc_neigh, src) if self._maps_first else src, run(self.fc_self, dst)
        if self._aggre_type == "mean":
            h = neighbour_sum(relation, sent, "right", edge_weight)
        elif self._aggre_type == "pool":
            h = reduce_messages(relation, "mul", "max", run(self.fc_pool, sent).relu(), edge_weight)
        else:
            h = self._last_states(relation, sent, edge_weight)
        return plus(h if self._maps_first else run(self.fc_neigh, h), mapped)

    def _last_states(self, relation: Relation, sent: Tensor, edge_weight: Tensor | None) -> Tensor:
        messages = (
            on_edges(relation, "u", sent)
            if edge_weight is None
            else combine(relation, "mul", ("u", "e"), sent, edge_weight)
        )
        frames = Frame(relation.num_dst, sent.device), Frame(relation.num_edges, sent.device, {"m": messages})
        lstm = wide_lstm(self.lstm)
        states = reduce_by_degree(lambda nodes: {"h": lstm(nodes.mailbox["m"])[1][0][0]}, relation, "", *frames)  # type: ignore[index]
        return widened(states.get("h", sent.new_zeros(relation.num_dst, sent.shape[1])))
