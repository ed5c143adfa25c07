"""GraphSAGE, of Hamilton, Ying and Leskovec."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.nn.pytorch.conv.common import RELU_GAIN, are_plain, neighbour_sum, plus
from tilesparse.dgl.ops.kernels import combine, on_edges, reduce_messages
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.udf import reduce_by_degree
from tilesparse.dgl.utils import check_eq_shape, expand_as_pair


class SAGEConv(nn.Module):
    """A linear map of a node, plus one of its neighbours' "mean", their maximum ("pool") or an "lstm" over them.

    "gcn" maps the mean of the node and its neighbours instead.
    """

    def __init__(
        self,
        in_feats: Any,
        out_feats: int,
        aggregator_type: str,
        feat_drop: float = 0.0,
        bias: bool = True,
        norm: Callable[[Tensor], Tensor] | None = None,
        activation: Callable[[Tensor], Tensor] | None = None,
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

    def forward(self, graph: Any, feat: Any, edge_weight: Tensor | None = None) -> Tensor:
        """`feat` is one tensor, or one for the sources and one for the destinations."""
        relation = graph._relation()
        dropped = tuple(map(self.feat_drop, feat)) if isinstance(feat, tuple) else self.feat_drop(feat)
        src, dst = expand_as_pair(dropped, graph)
        maps_first = self._in_src_feats > self._out_feats and self._aggre_type in ("mean", "gcn")
        mapped = None
        if maps_first and self._aggre_type == "mean" and dst is src and are_plain(self.fc_neigh, self.fc_self):
            # One product reads the features once, and gives their gradient at once.
            both = nn.functional.linear(src, torch.cat([self.fc_neigh.weight, self.fc_self.weight]))
            sent, mapped = both.split(self._out_feats, -1)
            mapped = mapped if self.fc_self.bias is None else mapped + self.fc_self.bias.to(mapped.dtype)
        else:
            sent = self.fc_neigh(src) if maps_first else src
        if self._aggre_type == "gcn":
            check_eq_shape(feat)
            own = (self.fc_neigh(dst) if maps_first else dst) if isinstance(feat, tuple) else sent[: len(dst)]
            degrees = relation.degrees("in").to(own.dtype).reshape(-1, *[1] * (own.ndim - 1))
            h = (neighbour_sum(relation, sent, "none", edge_weight) + own) / (degrees + 1)
        elif self._aggre_type == "mean":
            h = neighbour_sum(relation, sent, "right", edge_weight)
        elif self._aggre_type == "pool":
            h = reduce_messages(relation, "mul", "max", self.fc_pool(sent).relu(), edge_weight)
        else:
            h = self._last_states(relation, sent, edge_weight)
        h = h if maps_first else self.fc_neigh(h)
        if self._aggre_type != "gcn":
            h = plus(h, self.fc_self(dst) if mapped is None else mapped)
        elif self.bias is not None:
            h = h + self.bias
        h = h if self.activation is None else self.activation(h)
        return h if self.norm is None else self.norm(h)

    def _last_states(self, relation: Relation, sent: Tensor, edge_weight: Tensor | None) -> Tensor:
        messages = (
            on_edges(relation, "u", sent)
            if edge_weight is None
            else combine(relation, "mul", ("u", "e"), sent, edge_weight)
        )
        frames = Frame(relation.num_dst, sent.device), Frame(relation.num_edges, sent.device, {"m": messages})
        states = reduce_by_degree(lambda nodes: {"h": self.lstm(nodes.mailbox["m"])[1][0][0]}, relation, "", *frames)  # type: ignore[index]
        return states.get("h", sent.new_zeros(relation.num_dst, sent.shape[1]))
