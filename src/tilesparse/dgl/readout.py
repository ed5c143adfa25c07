"""Functions of each graph of a batch. Each comes for nodes and for edges."""

from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graph_parts.batch_rows import BatchRows
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import EType
from tilesparse.dgl.ids import groups_of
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


def _edges(graph: DGLGraph, etype: EType) -> Members:
    return graph._edges(etype), graph.batch_num_edges(etype)


def _reduce(members: Members, feat: str, weight: str | None, op: str) -> Tensor:
    frame, counts = members
    rows = BatchRows(counts, frame.size)
    if weight is None:
        return rows.reduce(frame[feat], op)
    reduced = rows.reduce(widened(frame[feat]) * widened(frame[weight]), op)
    return narrowed(reduced, common_type(frame[feat], frame[weight]))


def _softmax(members: Members, feat: str) -> Tensor:
    frame, counts = members
    return BatchRows(counts, frame.size).softmax(frame[feat])


def _broadcast(members: Members, features: Tensor) -> Tensor:
    frame, counts = members
    if len(counts) == 1 and features.shape[:1] != (1,):
        features = features.unsqueeze(0)
    if features.shape[:1] != counts.shape:
        raise DGLError(f"graph_feat must have a row for each of {len(counts)} graphs, got {tuple(features.shape)}")
    return gather_rows(features, groups_of(counts, frame.size))


def _top(members: Members, feat: str, k: int, descending: bool, sortby: int | None) -> tuple[Tensor, Tensor]:
    frame, counts = members
    rows, features = BatchRows(counts, frame.size), frame[feat]
    if features.ndim != 2:
        raise DGLError(f"the feature {feat!r} must have two axes, got shape {tuple(features.shape)}")
    if sortby is None:
        return rows.top(features, features, k, descending)
    if not -features.shape[1] <= sortby < features.shape[1]:
        raise DGLError(f"sortby must be one of the {features.shape[1]} columns of {feat!r}, got {sortby}")
    found, places = rows.top(features, features[:, sortby, None], k, descending)
    return found, places[:, :, 0]


def readout_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, op: str = "sum", ntype: str | None = None
) -> Tensor:
    """Each graph's "sum", "mean", "max" or "min" of a feature, times another if `weight` names one."""
    return _reduce(_nodes(graph, ntype), feat, weight, op)


def readout_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, op: str = "sum", etype: EType = None
) -> Tensor:
    return _reduce(_edges(graph, etype), feat, weight, op)


def sum_nodes(graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None) -> Tensor:
    return readout_nodes(graph, feat, weight, op="sum", ntype=ntype)


def sum_edges(graph: DGLGraph, feat: str, weight: str | None = None, *, etype: EType = None) -> Tensor:
    return readout_edges(graph, feat, weight, op="sum", etype=etype)


def mean_nodes(graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None) -> Tensor:
    return readout_nodes(graph, feat, weight, op="mean", ntype=ntype)


def mean_edges(graph: DGLGraph, feat: str, weight: str | None = None, *, etype: EType = None) -> Tensor:
    return readout_edges(graph, feat, weight, op="mean", etype=etype)


def max_nodes(graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None) -> Tensor:
    return readout_nodes(graph, feat, weight, op="max", ntype=ntype)


def max_edges(graph: DGLGraph, feat: str, weight: str | None = None, *, etype: EType = None) -> Tensor:
    return readout_edges(graph, feat, weight, op="max", etype=etype)


def softmax_nodes(graph: DGLGraph, feat: str, *, ntype: str | None = None) -> Tensor:
    """The softmax of a feature within each graph."""
    return _softmax(_nodes(graph, ntype), feat)


def softmax_edges(graph: DGLGraph, feat: str, *, etype: EType = None) -> Tensor:
    return _softmax(_edges(graph, etype), feat)


def broadcast_nodes(graph: DGLGraph, graph_feat: Tensor, *, ntype: str | None = None) -> Tensor:
    """Each graph's row, once for each of its nodes."""
    return _broadcast(_nodes(graph, ntype), graph_feat)


def broadcast_edges(graph: DGLGraph, graph_feat: Tensor, *, etype: EType = None) -> Tensor:
    return _broadcast(_edges(graph, etype), graph_feat)


def topk_nodes(
    graph: DGLGraph, feat: str, k: int, *, descending: bool = True, sortby: int | None = None, ntype: str | None = None
) -> tuple[Tensor, Tensor]:
    """Each graph's `k` best rows by the column `sortby`, or else each column's best, and their places. Zeros pad."""
    return _top(_nodes(graph, ntype), feat, k, descending, sortby)


def topk_edges(
    graph: DGLGraph, feat: str, k: int, *, descending: bool = True, sortby: int | None = None, etype: EType = None
) -> tuple[Tensor, Tensor]:
    return _top(_edges(graph, etype), feat, k, descending, sortby)
