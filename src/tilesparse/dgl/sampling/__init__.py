"""Some edges around some nodes: at random, or by weight."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, check_choice, lacking, refuse_other_names, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.random import next_seed
from tilesparse.dgl.schema import by_type
from tilesparse.dgl.subgraphs import selections, with_edges

__getattr__ = refuse_other_names(__name__)
__all__ = ["sample_neighbors", "select_topk"]


def sample_neighbors(
    g: DGLGraph,
    nodes: Any,
    fanout: Any,
    edge_dir: str = "in",
    prob: str | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    _dist_training: bool = False,
    exclude_edges: Any = None,
    output_device: Any = None,
) -> DGLGraph:
    """All nodes, and `fanout` edges of each of `nodes`, or with -1 all. `edata[EID]` has their old ids.

    `prob` names a feature in proportion to which edges are drawn. `exclude_edges` are left out before the draw.
    """
    if _dist_training:
        raise DGLError(lacking("distributed training"))
    edges = draw_edges(g, seeds_of(g, nodes), fanout, edge_dir, prob, replace, exclude_edges)
    return _frontier(g, edges, copy_ndata, copy_edata).to(output_device)


@translated
def select_topk(
    g: DGLGraph,
    k: Any,
    weight: str,
    nodes: Any = None,
    edge_dir: str = "in",
    ascending: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    output_device: Any = None,
) -> DGLGraph:
    """The same for the `k` edges with the largest `weight`, or the smallest. A tie goes to the lowest id."""
    if not all(weight in frame for frame in g._edge_frames):
        raise DGLError(f"every type of edge must have the feature {weight!r}")
    seeds = [g._count_to(frame.size) for frame in g._node_frames] if nodes is None else seeds_of(g, nodes)
    edges = [
        ts.topk_rows(matrix, rows, count, _per_edge(frame[weight]), largest=not ascending).entry_ids
        for frame, (matrix, rows, count) in zip(g._edge_frames, _requests(g, seeds, k, edge_dir), strict=True)
    ]
    return _frontier(g, edges, copy_ndata, copy_edata).to(output_device)


def seeds_of(g: DGLGraph, nodes: Any) -> list[Tensor]:
    """The given nodes of each type."""
    return selections(g, nodes, g._node_frames, g.get_ntype_id, "nodes")


@translated
def draw_edges(
    g: DGLGraph, seeds: list[Tensor], fanout: Any, edge_dir: str, prob: str | None, replace: bool, exclude: Any
) -> list[Tensor]:
    """The sampled edges of each type. One that lacks `prob` is drawn evenly."""
    if prob is not None and not (isinstance(prob, str) and any(prob in frame for frame in g._edge_frames)):
        raise DGLError(f"prob must name a feature of the edges, got {prob!r}")
    barred = {} if exclude is None else by_type(exclude, g.get_etype_id)
    return [
        ts.sample_rows(
            *request,
            weights=_per_edge(frame[prob]) if prob is not None and prob in frame else None,
            replace=bool(replace),
            exclude=g._ids(barred[at], "exclude_edges") if at in barred else None,
            seed=next_seed(),
        ).entry_ids
        for at, (frame, request) in enumerate(zip(g._edge_frames, _requests(g, seeds, fanout, edge_dir), strict=True))
    ]


def _requests(g: DGLGraph, seeds: list[Tensor], fanout: Any, edge_dir: str) -> Iterator[tuple[Any, Tensor, int]]:
    """For each type of edge: its matrix, the rows, and how many entries of each."""
    check_choice(edge_dir, "edge_dir", ("in", "out"))
    counts = (
        by_type(fanout, g.get_etype_id)
        if isinstance(fanout, Mapping)
        else dict.fromkeys(range(len(g._relations)), fanout)
    )
    if len(counts) != len(g._relations):
        raise DGLError(f"a number of edges must be given for each of {g.canonical_etypes}")
    for at, (relation, ends) in enumerate(zip(g._relations, g._types.ends, strict=True)):
        yield relation.side(edge_dir), seeds[ends[edge_dir == "in"]], counts[at]


def _per_edge(feature: Tensor) -> Tensor:
    return feature[:, 0] if feature.shape[1:] == (1,) else feature


def _frontier(g: DGLGraph, edges: list[Tensor], copy_ndata: bool, copy_edata: bool) -> DGLGraph:
    made = with_edges(g, edges, store_ids=True)
    for frame in [*(() if copy_ndata else made._node_frames), *(() if copy_edata else made._edge_frames)]:
        frame.columns.clear()
    return made
