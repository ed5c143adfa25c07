"""Functions of each graph of a batch. Each comes for nodes and for edges."""

from typing import Any

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import groups_of, pointers
from tilesparse.dgl.ops.segment import segment_reduce, segment_softmax
from tilesparse.dgl.precision import common_type, gather_rows, narrowed, widened

__all__ = [
    "broadcast_edges",
    "broadcast_nodes",
    "max_edges",
    "max_nodes",
    "mean_edges",
    "mean_nodes",
    "readout_edges",
    "readout_nodes",
    "softmax_edges",
    "softmax_nodes",
    "sum_edges",
    "sum_nodes",
    "topk_edges",
    "topk_nodes",
]

Members = tuple[Frame, Tensor]  # and how many each graph has


def _nodes(graph: DGLGraph, ntype: str | None) -> Members:
    return graph._nodes(ntype), graph.batch_num_nodes(ntype)


def _edges(graph: DGLGraph, etype: Any) -> Members:
    return graph._edges(etype), graph.batch_num_edges(etype)


def _reduce(members: Members, feat: str, weight: str | None, op: str) -> Tensor:
    frame, counts = members
    if weight is None:
        return segment_reduce(counts, frame[feat], op)
    reduced = segment_reduce(counts, widened(frame[feat]) * widened(frame[weight]), op)
    return narrowed(reduced, common_type(frame[feat], frame[weight]))


def _broadcast(members: Members, features: Tensor) -> Tensor:
    frame, counts = members
    if len(counts) == 1 and features.shape[:1] != (1,):
        features = features.unsqueeze(0)
    if features.shape[:1] != counts.shape:
        raise DGLError(f"graph_feat must have a row for each of {len(counts)} graphs, got {tuple(features.shape)}")
    return gather_rows(features, groups_of(counts, frame.size))


def _top(members: Members, feat: str, k: int, descending: bool, sortby: int | None) -> tuple[Tensor, Tensor]:
    (frame, counts), features = members, members[0][feat]
    if features.ndim != 2:
        raise DGLError(f"the feature {feat!r} must have two axes, got shape {tuple(features.shape)}")
    graphs, shape = groups_of(counts, frame.size), (len(counts), max(k, int(counts.max())), features.shape[1])
    places = graphs, torch.arange(frame.size, device=frame.device) - pointers(counts)[graphs]
    keys = features.new_full(shape, -torch.inf if descending else torch.inf).index_put(places, features.detach())
    keys = keys if sortby is None else keys[:, :, sortby, None]
    best = keys.argsort(dim=1, descending=descending, stable=True)[:, :k]
    found = features.new_zeros(shape).index_put(places, features).gather(1, best.expand(-1, -1, shape[2]))
    return found, best if sortby is None else best[:, :, 0]


def readout_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, op: str = "sum", ntype: str | None = None
) -> Tensor:
    """Each graph's "sum", "mean", "max" or "min" of a feature, times another if `weight` names one."""
    return _reduce(_nodes(graph, ntype), feat, weight, op)


def readout_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, op: str = "sum", etype: Any = None
) -> Tensor:
    return _reduce(_edges(graph, etype), feat, weight, op)


def sum_nodes(graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None) -> Tensor:
    return readout_nodes(graph, feat, weight, op="sum", ntype=ntype)


def sum_edges(graph: DGLGraph, feat: str, weight: str | None = None, *, etype: Any = None) -> Tensor:
    return readout_edges(graph, feat, weight, op="sum", etype=etype)


def mean_nodes(graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None) -> Tensor:
    return readout_nodes(graph, feat, weight, op="mean", ntype=ntype)


def mean_edges(graph: DGLGraph, feat: str, weight: str | None = None, *, etype: Any = None) -> Tensor:
    return readout_edges(graph, feat, weight, op="mean", etype=etype)


def max_nodes(graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None) -> Tensor:
    return readout_nodes(graph, feat, weight, op="max", ntype=ntype)


def max_edges(graph: DGLGraph, feat: str, weight: str | None = None, *, etype: Any = None) -> Tensor:
    return readout_edges(graph, feat, weight, op="max", etype=etype)


def softmax_nodes(graph: DGLGraph, feat: str, *, ntype: str | None = None) -> Tensor:
    """The softmax of a feature within each graph."""
    return segment_softmax(graph.batch_num_nodes(ntype), graph._nodes(ntype)[feat])


def softmax_edges(graph: DGLGraph, feat: str, *, etype: Any = None) -> Tensor:
    return segment_softmax(graph.batch_num_edges(etype), graph._edges(etype)[feat])


def broadcast_nodes(graph: DGLGraph, graph_feat: Tensor, *, ntype: str | None = None) -> Tensor:
    """Each graph's row, once for each of its nodes."""
    return _broadcast(_nodes(graph, ntype), graph_feat)


def broadcast_edges(graph: DGLGraph, graph_feat: Tensor, *, etype: Any = None) -> Tensor:
    return _broadcast(_edges(graph, etype), graph_feat)


def topk_nodes(
    graph: DGLGraph, feat: str, k: int, *, descending: bool = True, sortby: int | None = None, ntype: str | None = None
) -> tuple[Tensor, Tensor]:
    """Each graph's `k` best rows by the column `sortby`, or else each column's best, and their places. Zeros pad."""
    return _top(_nodes(graph, ntype), feat, k, descending, sortby)


def topk_edges(
    graph: DGLGraph, feat: str, k: int, *, descending: bool = True, sortby: int | None = None, etype: Any = None
) -> tuple[Tensor, Tensor]:
    return _top(_edges(graph, etype), feat, k, descending, sortby)
