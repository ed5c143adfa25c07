"""A sampled graph as one layer of a mini-batch."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, NID, DGLError, translated
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import by_first_appearance, check_distinct, places_among
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import HOMOGENEOUS, HOMOGENEOUS_BLOCK, Types
from tilesparse.dgl.subgraphs import Nodes, refuse_block, selections

__all__ = ["to_block"]


def to_block(
    g: DGLGraph, dst_nodes: Nodes | None = None, include_dst_in_src: bool = True, src_nodes: Nodes | None = None
) -> DGLGraph:
    """The graph's edges, with destinations numbered as in `dst_nodes`, which by default are those that have edges.

    Sources are numbered as in `src_nodes`, or else begin with the destinations and go on by first appearance.
    """
    refuse_block(g)
    if dst_nodes is None:
        destinations = [_met(g, g._relations, ntype, 1).unique() for ntype in range(len(g._node_frames))]
    else:
        destinations = selections(g, dst_nodes, g._node_frames, g.get_ntype_id, "dst_nodes")
    sources = None if src_nodes is None else selections(g, src_nodes, g._node_frames, g.get_ntype_id, "src_nodes")
    # As in DGL, a type without destinations loses its edges.
    edges = [
        g._count_to(each.num_edges if len(destinations[v]) else 0)
        for each, (_, v) in zip(g._relations, g._types.ends, strict=True)
    ]
    return block_of(g, destinations, edges, include_dst_in_src, sources)


@translated
def block_of(
    g: DGLGraph,
    destinations: list[Tensor],
    edges: list[Tensor],
    include: bool = True,
    sources: list[Tensor] | None = None,
) -> DGLGraph:
    """The block of some edges of each type."""
    if g.is_homogeneous and include and sources is None:
        matrix, col_ids = ts.to_block(g._relation().matrix, destinations[0], edges[0])
        relations, sources = [Relation.of(matrix)], [col_ids]
    else:
        relations, sources = _renumber(g, destinations, edges, include, sources)
    frames = [frame.taking(ids, EID) for frame, ids in zip(g._edge_frames, edges, strict=True)]
    return assemble_block(g, relations, sources + destinations, frames)


def assemble_block(g: DGLGraph, relations: list[Relation], nodes: list[Tensor], edge_frames: list[Frame]) -> DGLGraph:
    """`nodes` has the sources of each of the graph's types, and then the destinations."""
    names = g._types.nodes
    types = HOMOGENEOUS_BLOCK if g._types == HOMOGENEOUS else Types.of_block(names, names, g._types.edges)
    frames = [frame.taking(ids, NID) for frame, ids in zip(2 * g._node_frames, nodes, strict=True)]
    return DGLGraph._of(types, relations, frames, edge_frames)


def _met(g: DGLGraph, relations: list[Relation], ntype: int, end: int) -> Tensor:
    """The nodes of a type at one end of every edge."""
    parts = [
        (each.src, each.dst)[end] for each, ends in zip(relations, g._types.ends, strict=True) if ends[end] == ntype
    ]
    return torch.cat([g._count_to(0), *parts])


def _renumber(
    g: DGLGraph, destinations: list[Tensor], edges: list[Tensor], include: bool, sources: list[Tensor] | None
) -> tuple[list[Relation], list[Tensor]]:
    taken = [each.taking(ids) for each, ids in zip(g._relations, edges, strict=True)]
    leading = [ids if include else ids[:0] for ids in destinations]
    if sources is None:
        sources = [by_first_appearance(torch.cat([ids, _met(g, taken, at, 0)]))[0] for at, ids in enumerate(leading)]
    for first, src, dst in zip(leading, sources, destinations, strict=True):
        check_distinct(dst, "dst_nodes")
        check_distinct(src, "src_nodes")
        if not src[: len(first)].equal(first):
            raise DGLError("src_nodes must begin with dst_nodes, unless include_dst_in_src is false")
    return [
        Relation(
            places_among(sources[u], each.src, "src_nodes lacks nodes that have edges"),
            places_among(destinations[v], each.dst, "dst_nodes lacks nodes that have edges"),
            len(sources[u]),
            len(destinations[v]),
        )
        for each, (u, v) in zip(taken, g._types.ends, strict=True)
    ], sources
