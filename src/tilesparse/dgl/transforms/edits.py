"""Adding and removing nodes and edges. Each function gives a new graph; the method of its name changes the graph."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from tilesparse.dgl.base import EID, NID, DGLError, check_choice, translated
from tilesparse.dgl.frames import Frame, joined
from tilesparse.dgl.function import REDUCERS
from tilesparse.dgl.graph_parts.queries import paired
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import EType, Ids
from tilesparse.dgl.ids import extent, groups_of
from tilesparse.dgl.ops.kernels import reduce_messages
from tilesparse.dgl.relation import Relation

__all__ = ["add_edges", "add_nodes", "add_self_loop", "remove_edges", "remove_nodes", "remove_self_loop"]

NewFeatures = Mapping[str, Tensor] | None


def add_nodes(g: DGLGraph, num: int, data: NewFeatures = None, ntype: str | None = None) -> DGLGraph:
    """So many more nodes. A feature that the old or the new ones lack is zero for them."""
    if num < 0:
        raise DGLError(f"num must not be negative, got {num}")
    made = _editable(g)
    _add_nodes(made, g.get_ntype_id(ntype), num, data)
    return made


def add_edges(g: DGLGraph, u: Ids, v: Ids, data: NewFeatures = None, etype: EType = None) -> DGLGraph:
    """More edges, and any nodes that they need. A feature that the old or the new ones lack is zero for them."""
    at, ends = g.get_etype_id(etype), paired(g._ids(u, "u"), g._ids(v, "v"))
    made = _editable(g)
    for ntype, ids in zip(g._types.ends[at], ends, strict=True):
        _add_nodes(made, ntype, max(extent(ids, "node ids") - made._node_frames[ntype].size, 0), None)
    made._edge_frames[at] = _extended(made._edge_frames[at], len(ends[0]), data)
    if len(ends[0]):
        old = made._relations[at]
        src, dst = torch.cat([old.src, ends[0]]), torch.cat([old.dst, ends[1]])
        made._relations[at] = Relation(src, dst, old.num_src, old.num_dst)
        made._batch_nodes = made._batch_edges = None
    return made


def remove_edges(g: DGLGraph, eids: Ids, etype: EType = None, store_ids: bool = False) -> DGLGraph:
    """The other edges, in their order."""
    at, made = g.get_etype_id(etype), _editable(g)
    kept = [g._count_to(each.num_edges) for each in g._relations]
    kept[at] = _others(g, eids, "eids", len(kept[at]))
    for number, edges in enumerate(kept):
        if store_ids or len(edges) < g._relations[number].num_edges:
            _keep_edges(made, number, edges, store_ids)
    return made


def remove_nodes(g: DGLGraph, nids: Ids, ntype: str | None = None, store_ids: bool = False) -> DGLGraph:
    """The other nodes, in their order, with the edges among them. If any node goes, those come by their source."""
    gone, made = g.get_ntype_id(ntype), _editable(g)
    kept = [g._count_to(frame.size) for frame in g._node_frames]
    numbers, kept[gone] = [each.clone() for each in kept], _others(g, nids, "nids", len(kept[gone]))
    is_whole = len(kept[gone]) == len(numbers[gone])
    if is_whole and not store_ids:
        return made
    numbers[gone].fill_(-1)[kept[gone]] = g._count_to(len(kept[gone]))
    for at, (relation, (u, v)) in enumerate(zip(g._relations, g._types.ends, strict=True)):
        src, dst = numbers[u].index_select(0, relation.src), numbers[v].index_select(0, relation.dst)
        made._relations[at] = Relation(src, dst, len(kept[u]), len(kept[v]))
        edges = (torch.minimum(src, dst) >= 0).nonzero()[:, 0].to(g.idtype)
        if not is_whole:
            edges = edges.index_select(0, src.index_select(0, edges).argsort(stable=True))
        _keep_edges(made, at, edges, store_ids)
    for at in range(len(kept)) if store_ids else [gone]:
        made._node_frames[at] = g._node_frames[at].taking(kept[at], NID if store_ids else None)
    made._batch_nodes = _recounted(g._batch_nodes, gone, kept[gone], g._node_frames[gone].size)
    return made


@translated
def add_self_loop(
    g: DGLGraph, edge_feat_names: Sequence[str] | None = None, fill_data: float | str = 1.0, etype: EType = None
) -> DGLGraph:
    """A loop on every node, after the other edges, whether or not it has one.

    The named features, by default all, are `fill_data` there: a number, or a reduction over the node's incoming edges.
    """
    relation, frame, data = _square(g, etype), g._edges(etype), {}
    for name in frame if edge_feat_names is None else edge_feat_names:
        if isinstance(fill_data, str):
            check_choice(fill_data, "fill_data", REDUCERS)
            data[name] = reduce_messages(relation, "copy", fill_data, None, frame[name])
        else:
            data[name] = frame[name].new_full((relation.num_dst, *frame[name].shape[1:]), fill_data)
    return add_edges(g, nodes := g._count_to(relation.num_dst), nodes, data, etype)


def remove_self_loop(g: DGLGraph, etype: EType = None) -> DGLGraph:
    """The edges between different nodes."""
    relation = _square(g, etype)
    return remove_edges(g, (relation.src == relation.dst).nonzero()[:, 0].to(g.idtype), etype)


def _square(g: DGLGraph, etype: EType) -> Relation:
    if len(set(g._types.ends[g.get_etype_id(etype)])) > 1:
        raise DGLError(f"loops need the same nodes at both ends, unlike those of {g.to_canonical_etype(etype)}")
    return g._relation(etype)


def _editable(g: DGLGraph) -> DGLGraph:
    made = g.clone()
    made._relations = list(g._relations)
    return made


def _add_nodes(made: DGLGraph, ntype: int, count: int, data: NewFeatures) -> None:
    made._node_frames[ntype] = _extended(made._node_frames[ntype], count, data)
    if count:
        made._batch_nodes = made._batch_edges = None
        for at, (each, ends) in enumerate(zip(made._relations, made._types.ends, strict=True)):
            if ntype in ends:
                made._relations[at] = Relation(each.src, each.dst, *(made._node_frames[end].size for end in ends))


def _extended(frame: Frame, count: int, data: NewFeatures) -> Frame:
    if not count and not data:
        return frame
    more = Frame(count, frame.device)
    more.write(None, data or {})
    return joined([frame, more], fill=True)


def _others(g: DGLGraph, ids: Ids, name: str, count: int) -> Tensor:
    stays = torch.ones(count, dtype=torch.bool, device=g.device)
    stays[g._ids(ids, name, count)] = False
    return stays.nonzero()[:, 0].to(g.idtype)


def _keep_edges(made: DGLGraph, at: int, kept: Tensor, store_ids: bool) -> None:
    made._batch_edges = _recounted(made._batch_edges, at, kept, made._relations[at].num_edges)
    made._relations[at] = made._relations[at].taking(kept)
    made._edge_frames[at] = made._edge_frames[at].taking(kept, EID if store_ids else None)


def _recounted(counts: list[Tensor] | None, at: int, kept: Tensor, total: int) -> list[Tensor] | None:
    if counts is None:
        return None
    left = groups_of(counts[at], total)[kept].bincount(minlength=len(counts[at])).to(counts[at].dtype)
    return [*counts[:at], left, *counts[at + 1 :]]
