"""Functions of several graphs that number their nodes alike."""

from collections.abc import Iterable, Sequence
from typing import overload

import torch

from tilesparse.dgl.base import NID, DGLError
from tilesparse.dgl.frames import Frame, joined
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.subgraphs import Nodes, refuse_block, renumber_ends, selections
from tilesparse.dgl.transforms.common import edges_by_type, nodes_by_type, typed_graph

__all__ = ["compact_graphs", "merge"]


@overload
def compact_graphs(  # type: ignore[overload-overlap]  # A subclass of a graph could be iterable.
    graphs: DGLGraph, always_preserve: Nodes | None = None, copy_ndata: bool = True, copy_edata: bool = True
) -> DGLGraph: ...
@overload
def compact_graphs(
    graphs: Iterable[DGLGraph], always_preserve: Nodes | None = None, copy_ndata: bool = True, copy_edata: bool = True
) -> list[DGLGraph]: ...
def compact_graphs(
    graphs: DGLGraph | Iterable[DGLGraph],
    always_preserve: Nodes | None = None,
    copy_ndata: bool = True,
    copy_edata: bool = True,
) -> DGLGraph | list[DGLGraph]:
    """The graphs without the nodes that have no edge in any of them, and with the old ids in `NID`.

    All are numbered alike: first `always_preserve`, which stay in any case, and then by first appearance.
    """
    if isinstance(graphs, DGLGraph):
        return compact_graphs([graphs], always_preserve, copy_ndata, copy_edata)[0]
    if not (graphs := list(graphs)):
        return []
    first = graphs[0]
    for g in graphs:
        refuse_block(g)
    if len({(g._types.nodes, *(frame.size for frame in g._node_frames), g.idtype, g.device) for g in graphs}) > 1:
        raise DGLError("the graphs must have the same types and numbers of nodes, idtype and device")
    given = {} if always_preserve is None else always_preserve
    nodes, renumbered = renumber_ends(
        first,
        selections(first, given, first._node_frames, first.get_ntype_id, "always_preserve"),
        [relation for g in graphs for relation in g._relations],
        [ends for g in graphs for ends in g._types.ends],
    )
    relations, compacted = iter(renumbered), []
    for g in graphs:
        node_frames = g._node_frames if copy_ndata else [frame.cleared() for frame in g._node_frames]
        compacted.append(
            DGLGraph._of(
                g._types,
                [next(relations) for _ in g._relations],
                [frame.taking(ids, NID) for frame, ids in zip(node_frames, nodes, strict=True)],
                [frame.copy() for frame in g._edge_frames] if copy_edata else None,
            )
        )
    return compacted


def merge(graphs: Sequence[DGLGraph]) -> DGLGraph:
    """One graph with the edges of each in turn. A node has the features of the last graph that gives them.

    A feature is zero for the nodes and edges that no graph gives it to.
    """
    if not len(graphs):
        raise DGLError("merge needs at least one graph")
    first = graphs[0]
    if len({(frozenset(g.ntypes), frozenset(g.canonical_etypes), g.device) for g in graphs}) > 1:
        raise DGLError("the graphs must have the same types of node and edge, and be on one device")
    node_parts, edge_parts = [*map(nodes_by_type, graphs)], [*map(edges_by_type, graphs)]
    nodes = {ntype: _overlaid([part[ntype] for part in node_parts]) for ntype in first.ntypes}
    edges = {}
    for etype in first.canonical_etypes:
        relations, frames = zip(*(part[etype] for part in edge_parts), strict=True)
        src, dst = torch.cat([each.src for each in relations]), torch.cat([each.dst for each in relations])
        relation = Relation(src.to(first.idtype), dst.to(first.idtype), nodes[etype[0]].size, nodes[etype[2]].size)
        edges[etype] = relation, joined(frames, fill=True)
    return typed_graph(nodes, edges)


def _overlaid(frames: list[Frame]) -> Frame:
    """Each frame's rows over the first rows of those before it."""
    made = Frame(max(frame.size for frame in frames), frames[0].device)
    for frame in frames:
        made.write(torch.arange(frame.size, device=made.device), frame)
    return made
