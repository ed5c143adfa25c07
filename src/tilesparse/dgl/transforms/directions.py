"""Reversing edges, and merging parallel ones."""

import warnings
from typing import overload

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, DGLError, DGLWarning, check_choice
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical
from tilesparse.dgl.ids import groups_of, pointers
from tilesparse.dgl.ops.segment import segment_reduce
from tilesparse.dgl.precision import narrowed
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Types
from tilesparse.dgl.subgraphs import refuse_block

__all__ = ["add_reverse_edges", "reverse", "to_bidirected", "to_simple", "to_simple_graph"]

Mapped = tuple[DGLGraph, Tensor | dict[Canonical, Tensor]]  # with the new id of each old edge


def reverse(
    g: DGLGraph,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    *,
    share_ndata: bool | None = None,
    share_edata: bool | None = None,
) -> DGLGraph:
    """Every edge the other way, with the same id. `share_ndata` and `share_edata` are older names of the options."""
    refuse_block(g)
    types = Types.of(g._types.nodes, [(v, name, u) for u, name, v in g._types.edges])
    copies = copy_ndata if share_ndata is None else share_ndata, copy_edata if share_edata is None else share_edata
    made = DGLGraph._of(types, [each.reversed() for each in g._relations], *_frames(g, *copies))
    made._batch_nodes, made._batch_edges = g._batch_nodes, g._batch_edges
    return made


def add_reverse_edges(
    g: DGLGraph,
    readonly: None = None,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    ignore_bipartite: bool = False,
    exclude_self: bool = True,
) -> DGLGraph:
    """The edges, and then their reverses. With `ignore_bipartite`, types between different nodes stay as they are."""
    refuse_block(g)
    if readonly is not None:
        raise DGLError("readonly no longer has a meaning in DGL; leave it out")
    (nodes, edges), relations = _frames(g, copy_ndata, copy_edata), list(g._relations)
    for at, (each, (u, v)) in enumerate(zip(g._relations, g._types.ends, strict=True)):
        if u != v and not ignore_bipartite:
            raise DGLError(f"the edges of {g._types.edges[at]} cannot be reversed, since their ends are of two types")
        if u == v:
            ids = (each.src != each.dst).nonzero()[:, 0] if exclude_self else g._count_to(each.num_edges)
            ends = torch.cat([each.src, each.dst[ids]]), torch.cat([each.dst, each.src[ids]])
            relations[at], origins = (
                Relation(*ends, each.num_src, each.num_dst),
                torch.cat([g._count_to(each.num_edges), ids.to(g.idtype)]),
            )
        else:
            origins = g._count_to(each.num_edges)
        edges[at] = edges[at].taking(origins, EID if copy_edata else None)
    return DGLGraph._of(g._types, relations, nodes, edges)


@overload
def to_simple(
    g: DGLGraph,
    return_counts: str | None = ...,
    *,
    copy_ndata: bool = ...,
    copy_edata: bool = ...,
    aggregator: str = ...,
) -> DGLGraph: ...
@overload
def to_simple(
    g: DGLGraph,
    return_counts: str | None = ...,
    writeback_mapping: bool = ...,
    copy_ndata: bool = ...,
    copy_edata: bool = ...,
    aggregator: str = ...,
) -> DGLGraph | Mapped: ...
def to_simple(
    g: DGLGraph,
    return_counts: str | None = "count",
    writeback_mapping: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    aggregator: str = "arbitrary",
) -> DGLGraph | Mapped:
    """One edge for each linked pair, by source and destination. `writeback_mapping` adds each old edge's new id."""
    refuse_block(g)
    check_choice(aggregator, "aggregator", ("arbitrary", "sum", "mean"))
    (nodes, edges), relations, mappings = _frames(g, copy_ndata, copy_edata), [], []
    for at, relation in enumerate(g._relations):
        order = ts.sort(relation.side("out")).entry_ids
        cells = (relation.src.long() * relation.num_dst + relation.dst).index_select(0, order)
        counts = cells.unique_consecutive(return_counts=True)[1]
        old = edges[at]
        relations.append(relation.taking(firsts := order[pointers(counts)[:-1]]))
        if writeback_mapping:
            new_ids = groups_of(counts, len(order)).to(g.idtype)
            mappings.append(torch.empty_like(new_ids).index_put_((order,), new_ids))
        edges[at] = old.taking(firsts, EID if copy_edata and aggregator == "arbitrary" else None)
        for name in old if aggregator != "arbitrary" else ():
            edges[at][name] = narrowed(segment_reduce(counts, old[name][order], aggregator), old[name].dtype)
        if return_counts is not None:
            edges[at][return_counts] = counts.to(g.idtype)
    made = DGLGraph._of(g._types, relations, nodes, edges)._batched_like(g)
    if not writeback_mapping:
        return made
    return made, mappings[0] if len(mappings) == 1 else dict(zip(g._types.edges, mappings, strict=True))


def to_simple_graph(g: DGLGraph) -> DGLGraph:
    """The older name of `to_simple`."""
    warnings.warn("to_simple_graph is now called to_simple", DGLWarning, 2)
    return to_simple(g)


def to_bidirected(g: DGLGraph, copy_ndata: bool = False, readonly: None = None) -> DGLGraph:
    """One edge each way between nodes that have any, by source and destination."""
    return to_simple(add_reverse_edges(g, readonly, copy_ndata), return_counts=None)._batched_like(g)


def _frames(g: DGLGraph, copy_ndata: bool, copy_edata: bool) -> tuple[list[Frame], list[Frame]]:
    nodes, edges = (
        [each.copy() if keep else each.cleared() for each in frames]
        for frames, keep in ((g._node_frames, copy_ndata), (g._edge_frames, copy_edata))
    )
    return nodes, edges
