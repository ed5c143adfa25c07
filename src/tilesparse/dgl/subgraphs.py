"""Parts of a graph. Their features are gathered when they are first read."""

from typing import Any

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, NID, DGLError, translated
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import by_first_appearance
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Types, by_type

__all__ = ["edge_subgraph", "edge_type_subgraph", "in_subgraph", "node_subgraph", "node_type_subgraph", "out_subgraph"]


@translated
def node_subgraph(
    graph: DGLGraph, nodes: Any, *, relabel_nodes: bool = True, store_ids: bool = True, output_device: Any = None
) -> DGLGraph:
    """The given nodes, as ids or a mask, in that order, with the edges among them by their new source."""
    refuse_block(graph)
    chosen = selections(graph, nodes, graph._node_frames, graph.get_ntype_id, "nodes")
    parts = [
        ts.submatrix(each.side("out"), chosen[u], chosen[v])
        for each, (u, v) in zip(graph._relations, graph._types.ends, strict=True)
    ]
    edges = [part.entry_ids for part in parts]
    if not relabel_nodes:
        return with_edges(graph, edges, store_ids=store_ids).to(output_device)
    relations = [Relation.of(part.matrix.T) for part in parts]
    return _renumbered(graph, relations, chosen, edges, store_ids).to(output_device)


def edge_subgraph(
    graph: DGLGraph, edges: Any, *, relabel_nodes: bool = True, store_ids: bool = True, output_device: Any = None
) -> DGLGraph:
    """The given edges, as ids or a mask, in that order. Their nodes are numbered by first appearance, sources first."""
    if relabel_nodes:
        refuse_block(graph)
    chosen = selections(graph, edges, graph._edge_frames, graph.get_etype_id, "edges")
    return _of_edges(graph, chosen, relabel_nodes, store_ids).to(output_device)


def in_subgraph(
    graph: DGLGraph, nodes: Any, *, relabel_nodes: bool = False, store_ids: bool = True, output_device: Any = None
) -> DGLGraph:
    """The edges into the given nodes."""
    return _of_edges(graph, _incident(graph, nodes, "in"), relabel_nodes, store_ids).to(output_device)


def out_subgraph(
    graph: DGLGraph, nodes: Any, *, relabel_nodes: bool = False, store_ids: bool = True, output_device: Any = None
) -> DGLGraph:
    """The edges out of the given nodes."""
    return _of_edges(graph, _incident(graph, nodes, "out"), relabel_nodes, store_ids).to(output_device)


def edge_type_subgraph(graph: DGLGraph, etypes: Any, output_device: Any = None) -> DGLGraph:
    """The edges of these types, and all nodes of the types that they join. It shares the graph's features."""
    refuse_block(graph)
    kept = [graph.get_etype_id(etype) for etype in etypes]
    if not kept:
        raise DGLError("a graph must keep at least one type of edge")
    ends = sorted({end for at in kept for end in graph._types.ends[at]})
    types = Types.of([graph._types.nodes[at] for at in ends], [graph._types.edges[at] for at in kept])
    return graph._of_types(types, ends, kept).to(output_device)


def node_type_subgraph(graph: DGLGraph, ntypes: Any, output_device: Any = None) -> DGLGraph:
    """The edges between nodes of these types. It shares the graph's features."""
    kept = {graph.get_ntype_id(ntype) for ntype in ntypes}
    etypes = [edge for edge, ends in zip(graph._types.edges, graph._types.ends, strict=True) if kept >= set(ends)]
    return edge_type_subgraph(graph, etypes, output_device)


def refuse_block(graph: DGLGraph) -> None:
    """A block's two sides share their names, so nodes cannot be asked for by type."""
    if graph.is_block:
        raise DGLError("this is for graphs, not for blocks")


def selections(graph: DGLGraph, given: Any, frames: list[Frame], number_of: Any, name: str) -> list[Tensor]:
    """For each type, ids from ids or from a mask. A type that is left out has none."""
    chosen = [graph._count_to(0)] * len(frames)
    for at, each in by_type(given, number_of).items():
        if str(getattr(each, "dtype", "")).endswith("bool"):
            if each.shape != (frames[at].size,):
                raise DGLError(f"a mask of {name} must have shape ({frames[at].size},), got {tuple(each.shape)}")
            each = torch.as_tensor(each).nonzero()[:, 0].to(graph.device, graph.idtype)
        chosen[at] = graph._ids(each, name, frames[at].size)
    return chosen


def with_edges(graph: DGLGraph, edges: list[Tensor], *, store_ids: bool) -> DGLGraph:
    """All nodes, and these edges of each type."""
    relations = [each.taking(ids) for each, ids in zip(graph._relations, edges, strict=True)]
    return DGLGraph._of(
        graph._types,
        relations,
        [each.copy() for each in graph._node_frames],
        _taken(graph._edge_frames, edges, store_ids and EID),
    )._batched_like(graph)


def _incident(graph: DGLGraph, nodes: Any, direction: str) -> list[Tensor]:
    refuse_block(graph)
    chosen = selections(graph, nodes, graph._node_frames, graph.get_ntype_id, "nodes")
    return [
        ts.slice_rows(each.side(direction), chosen[ends[direction == "in"]]).entry_ids
        for each, ends in zip(graph._relations, graph._types.ends, strict=True)
    ]


def _of_edges(graph: DGLGraph, edges: list[Tensor], relabel_nodes: bool, store_ids: bool) -> DGLGraph:
    """These edges of each type, with all nodes or with their own alone."""
    if not relabel_nodes:
        return with_edges(graph, edges, store_ids=store_ids)
    met: list[list[Tensor]] = [[graph._count_to(0)] for _ in graph._node_frames]
    for relation, ids, (u, v) in zip(graph._relations, edges, graph._types.ends, strict=True):
        met[u].append(relation.src[ids])
        met[v].append(relation.dst[ids])
    numbered = [by_first_appearance(torch.cat(parts)) for parts in met]
    nodes = [each[0] for each in numbered]
    ends = [iter(each[1].split([*map(len, parts)])[1:]) for each, parts in zip(numbered, met, strict=True)]
    relations = [Relation(next(ends[u]), next(ends[v]), len(nodes[u]), len(nodes[v])) for u, v in graph._types.ends]
    return _renumbered(graph, relations, nodes, edges, store_ids)


def _renumbered(
    graph: DGLGraph, relations: list[Relation], nodes: list[Tensor], edges: list[Tensor], store_ids: bool
) -> DGLGraph:
    frames = _taken(graph._node_frames, nodes, store_ids and NID), _taken(graph._edge_frames, edges, store_ids and EID)
    return DGLGraph._of(graph._types, relations, *frames)


def _taken(frames: list[Frame], chosen: list[Tensor], store_as: Any) -> list[Frame]:
    return [frame.taking(ids, store_as or None) for frame, ids in zip(frames, chosen, strict=True)]
