"""The graph isomorphism network, of Xu, Hu, Leskovec and Jegelka."""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl import function as fn
from tilesparse.dgl.base import check_choice
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Activation, Features
from tilesparse.dgl.nn.pytorch.conv.parts.common import plus
from tilesparse.dgl.nn.pytorch.wide import apply_to_sums
from tilesparse.dgl.ops.kernels import reduce_messages
from tilesparse.dgl.precision import common_type, widened
from tilesparse.dgl.udf import EdgeBatch
from tilesparse.dgl.utils import expand_as_pair

__all__ = ["GINConv", "GINEConv"]


class GINConv(nn.Module):
    """`apply_func` of a node times `1 + eps`, plus its neighbours' "sum", "max" or "mean"."""

    eps: Tensor

    def __init__(
        self,
        apply_func: Activation = None,
        aggregator_type: str = "sum",
        init_eps: float = 0,
        learn_eps: bool = False,
        activation: Activation = None,
    ) -> None:
        super().__init__()
        check_choice(aggregator_type, "aggregator_type", ("sum", "max", "mean"))
        self.apply_func, self._aggregator_type, self.activation = apply_func, aggregator_type, activation
        _register_eps(self, init_eps, learn_eps)

    def forward(self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None = None) -> Tensor:
        """`feat` is one tensor, or one for the sources and one for the destinations."""
        dtype = common_type(self.eps, *expand_as_pair(feat))
        src, dst = _wide_pair(graph, feat)
        weights = None if edge_weight is None else widened(edge_weight)
        reduced = reduce_messages(graph._relation(), "mul", self._aggregator_type, src, weights)
        h = reduced.addcmul(1 + widened(self.eps), dst)
        h = h.to(dtype) if self.apply_func is None else apply_to_sums(self.apply_func, h, dtype)
        return h if self.activation is None else self.activation(h)


class GINEConv(nn.Module):
    """`GINConv` with edges' features, of Hu and others: a message is the ReLU of its source's plus its edge's."""

    eps: Tensor

    def __init__(self, apply_func: Activation = None, init_eps: float = 0, learn_eps: bool = False) -> None:
        super().__init__()
        self.apply_func = apply_func
        _register_eps(self, init_eps, learn_eps)

    def forward(self, graph: DGLGraph, node_feat: Features, edge_feat: Tensor) -> Tensor:
        """`node_feat` is one tensor, or one for the sources and one for the destinations."""
        dtype, relation = common_type(self.eps, edge_feat, *expand_as_pair(node_feat)), graph._relation()
        (src, dst), own = _wide_pair(graph, node_feat), widened(relation.checked("e", edge_feat))
        if type(self).message is GINEConv.message:
            messages = ts.gather(src, relation.src)
            messages = (plus(messages, own) if messages.shape == own.shape else messages + own).relu_()
            summed = ts.scatter(messages, relation.dst, relation.num_dst)
        else:
            with graph.local_scope():
                graph.srcdata["hn"], graph.edata["he"] = src, own
                graph.update_all(self.message, fn.sum("m", "neigh"))
                summed = graph.dstdata["neigh"]
        h = summed.addcmul(1 + widened(self.eps), dst)
        return h.to(dtype) if self.apply_func is None else apply_to_sums(self.apply_func, h, dtype)

    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """The definition of the messages, which a subclass may replace."""
        return {"m": (edges.src["hn"] + edges.data["he"]).relu()}


def _register_eps(layer: nn.Module, initial: float, is_learnt: bool) -> None:
    eps = torch.tensor([float(initial)])
    if is_learnt:
        layer.register_parameter("eps", nn.Parameter(eps))
    else:
        layer.register_buffer("eps", eps)


def _wide_pair(graph: DGLGraph, feat: Features) -> tuple[Tensor, Tensor]:
    relation = graph._relation()
    wide = (widened(feat[0]), widened(feat[1])) if isinstance(feat, tuple) else widened(feat)
    src, dst = expand_as_pair(wide, graph)
    return relation.checked("u", src), relation.checked("v", dst)
