"""Some edges around some nodes: at random, or by weight."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, DGLError, check_choice, lacking, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device
from tilesparse.dgl.random import next_seed
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sampling.blocks import Drawn, block_around, block_of_all_nodes
from tilesparse.dgl.sampling.hints import Edges, Fanout, Nodes
from tilesparse.dgl.schema import by_type
from tilesparse.dgl.subgraphs import selections

__all__ = ["sample_neighbors", "sample_neighbors_fused", "select_topk"]


class Request(NamedTuple):
    """What to draw from one type of edge: `fanout` entries from each of these rows of its matrix."""

    matrix: ts.SparseMatrix
    rows: Tensor
    fanout: int


def sample_neighbors(
    g: DGLGraph,
    nodes: Nodes,
    fanout: Fanout,
    edge_dir: str = "in",
    prob: str | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    _dist_training: bool = False,
    exclude_edges: Edges | None = None,
    output_device: Device = None,
) -> DGLGraph:
    """All nodes, and `fanout` edges of each of `nodes`, or with -1 all. `edata[EID]` has their old ids.

    `prob` names a feature in proportion to which edges are drawn. `exclude_edges` are left out before the draw. A node
    that is listed twice is sampled twice.
    """
    if _dist_training:
        raise DGLError(lacking("distributed training"))
    drawn = draw_edges(g, seeds_of(g, nodes), fanout, edge_dir, prob, replace, exclude_edges)
    return frontier_of(g, [each.edges for each in drawn], copy_ndata, copy_edata).to(output_device)


def sample_neighbors_fused(
    g: DGLGraph,
    nodes: Nodes,
    fanout: Fanout,
    edge_dir: str = "in",
    prob: str | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    exclude_edges: Edges | None = None,
    mapping: object = None,
) -> DGLGraph:
    """The same sample as a block, whose sources begin with `nodes`. `mapping`, DGL's scratch space, is not needed.

    The destinations are `nodes` alone. With `edge_dir="out"` the edges lead away from those, so the destinations are
    the same as the sources.
    """
    del mapping
    seeds = seeds_of(g, nodes)
    drawn = draw_edges(g, seeds, fanout, edge_dir, prob, replace, exclude_edges)
    block = block_around(g, seeds, drawn, "in") if edge_dir == "in" else block_of_all_nodes(g, seeds, drawn)
    for frame in [*(() if copy_ndata else block._node_frames), *(() if copy_edata else block._edge_frames)]:
        frame.columns.clear()
    return block


@translated
def select_topk(
    g: DGLGraph,
    k: Fanout,
    weight: str,
    nodes: Nodes | None = None,
    edge_dir: str = "in",
    ascending: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    output_device: Device = None,
) -> DGLGraph:
    """All nodes, and for each of `nodes` the `k` edges of largest `weight`, or smallest. Ties go to low ids."""
    if not all(weight in frame for frame in g._edge_frames):
        raise DGLError(f"every type of edge must have the feature {weight!r}")
    seeds = [g._count_to(frame.size) for frame in g._node_frames] if nodes is None else seeds_of(g, nodes)
    edges = [
        ts.topk_rows(*request, _per_edge(frame[weight]), largest=not ascending).entry_ids
        for frame, request in zip(g._edge_frames, requests(g, seeds, k, edge_dir), strict=True)
    ]
    return frontier_of(g, edges, copy_ndata, copy_edata).to(output_device)


def seeds_of(g: DGLGraph, nodes: Nodes) -> list[Tensor]:
    """The given nodes of each type."""
    return selections(g, nodes, g._node_frames, g.get_ntype_id, "nodes")


def probabilities(g: DGLGraph, prob: str | None, *, columns: bool = True) -> list[Tensor | None]:
    """The feature `prob` of each type of edge that has it. With `columns`, it may have the shape (edges, 1)."""
    if prob is None:
        return [None] * len(g._edge_frames)
    if not (isinstance(prob, str) and any(prob in frame for frame in g._edge_frames)):
        raise DGLError(f"prob must name a feature of the edges, got {prob!r}")
    found = [frame.get(prob) for frame in g._edge_frames]
    found = [_per_edge(each) if columns and each is not None else each for each in found]
    if shapes := [tuple(each.shape) for each in found if each is not None and each.ndim != 1]:
        raise DGLError(f"the feature {prob!r} must be a vector with a number for each edge, got shape {shapes[0]}")
    return found


def exclusions(g: DGLGraph, exclude: Edges | None) -> list[Tensor | None]:
    """The edges to leave out, for each type that has any."""
    given = {} if exclude is None else by_type(exclude, g.get_etype_id)
    return [
        g._ids(given[at], "the edges to exclude", frame.size) if at in given else None
        for at, frame in enumerate(g._edge_frames)
    ]


@translated
def draw_edges(
    g: DGLGraph,
    seeds: list[Tensor],
    fanout: Fanout,
    edge_dir: str,
    prob: str | None,
    replace: bool,
    exclude: Edges | None,
) -> list[Drawn]:
    """The sampled edges of each type. One that lacks `prob` is drawn evenly."""
    options = zip(requests(g, seeds, fanout, edge_dir), probabilities(g, prob), exclusions(g, exclude), strict=True)
    nothing = Drawn(torch.zeros(1, dtype=g.idtype, device=g.device), g._count_to(0))
    return [
        Drawn(*ts.sample_rows(*request, weights=weights, replace=bool(replace), exclude=barred, seed=next_seed()))
        if len(request.rows)
        else nothing
        for request, weights, barred in options
    ]


def requests(g: DGLGraph, seeds: list[Tensor], fanout: Fanout, edge_dir: str) -> Iterator[Request]:
    """One for each type of edge."""
    check_choice(edge_dir, "edge_dir", ("in", "out"))
    counts = (
        by_type(fanout, g.get_etype_id)
        if isinstance(fanout, Mapping)
        else dict.fromkeys(range(len(g._relations)), fanout)
    )
    if len(counts) != len(g._relations):
        raise DGLError(f"a number of edges must be given for each of {g.canonical_etypes}")
    for at, (relation, ends) in enumerate(zip(g._relations, g._types.ends, strict=True)):
        yield Request(relation.side(edge_dir), seeds[ends[edge_dir == "in"]], counts[at])


def frontier_of(g: DGLGraph, edges: list[Tensor], copy_ndata: bool, copy_edata: bool) -> DGLGraph:
    """All nodes, and these edges of each type."""
    relations = [
        Relation(each.src.index_select(0, ids), each.dst.index_select(0, ids), each.num_src, each.num_dst)
        for each, ids in zip(g._relations, edges, strict=True)
    ]
    node_frames = [each.copy() if copy_ndata else each.cleared() for each in g._node_frames]
    edge_frames = (
        [each.taking(ids, EID) for each, ids in zip(g._edge_frames, edges, strict=True)] if copy_edata else None
    )
    return DGLGraph._of(g._types, relations, node_frames, edge_frames)._batched_like(g)


def _per_edge(feature: Tensor) -> Tensor:
    return feature[:, 0] if feature.shape[1:] == (1,) else feature
