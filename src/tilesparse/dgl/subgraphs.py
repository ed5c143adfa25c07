"""Parts of a graph. Their features are gathered when they are first read."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, NID, DGLError, translated
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical, Device, EType, Ids
from tilesparse.dgl.ids import by_first_appearance
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Types, by_type

__all__ = [
    "edge_subgraph",
    "edge_type_subgraph",
    "in_subgraph",
    "khop_in_subgraph",
    "khop_out_subgraph",
    "node_subgraph",
    "node_type_subgraph",
    "out_subgraph",
]

_TABLE_ROWS_PER_ID = 512  # With more, the table has over a page of memory for each id.

Kind = TypeVar("Kind")
Nodes = Ids | Mapping[str, Ids]  # by type, unless the graph has only one
EdgeIds = Ids | Mapping[str, Ids] | Mapping[Canonical, Ids]
Neighbourhood = DGLGraph | tuple[DGLGraph, Tensor | dict[str, Tensor]]


@translated
def node_subgraph(
    graph: DGLGraph, nodes: Nodes, *, relabel_nodes: bool = True, store_ids: bool = True, output_device: Device = None
) -> DGLGraph:
    """The given nodes, as ids or a mask, in that order, with the edges among them by their new source."""
    refuse_block(graph)
    chosen = selections(graph, nodes, graph._node_frames, graph.get_ntype_id, "nodes")
    return _induced(graph, chosen, relabel_nodes, store_ids).to(output_device)


def edge_subgraph(
    graph: DGLGraph, edges: EdgeIds, *, relabel_nodes: bool = True, store_ids: bool = True, output_device: Device = None
) -> DGLGraph:
    """The given edges, as ids or a mask, in that order. Their nodes are numbered by first appearance, sources first."""
    if relabel_nodes:
        refuse_block(graph)
    chosen = selections(graph, edges, graph._edge_frames, graph.get_etype_id, "edges")
    return _of_edges(graph, chosen, relabel_nodes, store_ids).to(output_device)


def in_subgraph(
    graph: DGLGraph, nodes: Nodes, *, relabel_nodes: bool = False, store_ids: bool = True, output_device: Device = None
) -> DGLGraph:
    """The edges into the given nodes."""
    return _of_edges(graph, _incident(graph, nodes, "in"), relabel_nodes, store_ids).to(output_device)


def out_subgraph(
    graph: DGLGraph, nodes: Nodes, *, relabel_nodes: bool = False, store_ids: bool = True, output_device: Device = None
) -> DGLGraph:
    """The edges out of the given nodes."""
    return _of_edges(graph, _incident(graph, nodes, "out"), relabel_nodes, store_ids).to(output_device)


def khop_in_subgraph(
    graph: DGLGraph,
    nodes: Nodes,
    k: int,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device = None,
) -> Neighbourhood:
    """The `node_subgraph` of all that reach the given nodes in at most `k` edges, in the order of their ids.

    With `relabel_nodes` it comes with the given nodes' new ids.
    """
    return _neighbourhood(graph, nodes, k, "in", relabel_nodes, store_ids, output_device)


def khop_out_subgraph(
    graph: DGLGraph,
    nodes: Nodes,
    k: int,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device = None,
) -> Neighbourhood:
    """The same of all that the given nodes reach."""
    return _neighbourhood(graph, nodes, k, "out", relabel_nodes, store_ids, output_device)


def edge_type_subgraph(graph: DGLGraph, etypes: Iterable[EType], output_device: Device = None) -> DGLGraph:
    """The edges of these types, and all nodes of the types that they join. It shares the graph's features."""
    refuse_block(graph)
    kept = [graph.get_etype_id(etype) for etype in etypes]
    if not kept:
        raise DGLError("a graph must keep at least one type of edge")
    ends = sorted({end for at in kept for end in graph._types.ends[at]})
    types = Types.of([graph._types.nodes[at] for at in ends], [graph._types.edges[at] for at in kept])
    return graph._of_types(types, ends, kept).to(output_device)


def node_type_subgraph(graph: DGLGraph, ntypes: Iterable[str], output_device: Device = None) -> DGLGraph:
    """The edges between nodes of these types. It shares the graph's features."""
    kept = {graph.get_ntype_id(ntype) for ntype in ntypes}
    etypes = [edge for edge, ends in zip(graph._types.edges, graph._types.ends, strict=True) if kept >= set(ends)]
    return edge_type_subgraph(graph, etypes, output_device)


def refuse_block(graph: DGLGraph) -> None:
    """A block's two sides share their names, so nodes cannot be asked for by type."""
    if graph.is_block:
        raise DGLError("this is for graphs, not for blocks")


def selections(
    graph: DGLGraph, given: Nodes | EdgeIds, frames: list[Frame], number_of: Callable[[Kind], int], name: str
) -> list[Tensor]:
    """For each type, ids from ids or from a mask. A type that is left out has none."""
    chosen = [graph._count_to(0)] * len(frames)
    for at, each in by_type(given, number_of).items():
        if str(getattr(each, "dtype", "")).endswith("bool"):
            if (mask := torch.as_tensor(each)).shape != (frames[at].size,):
                raise DGLError(f"a mask of {name} must have shape ({frames[at].size},), got {tuple(mask.shape)}")
            each = mask.nonzero()[:, 0].to(graph.device, graph.idtype)
        chosen[at] = graph._ids(each, name, frames[at].size)
    return chosen


def with_edges(graph: DGLGraph, edges: list[Tensor], *, store_ids: bool) -> DGLGraph:
    """All nodes, and these edges of each type."""
    relations = [each.taking(ids) for each, ids in zip(graph._relations, edges, strict=True)]
    return DGLGraph._of(
        graph._types,
        relations,
        [each.copy() for each in graph._node_frames],
        _taken(graph._edge_frames, edges, EID if store_ids else None),
    )._batched_like(graph)


def renumber_ends(
    graph: DGLGraph, leading: list[Tensor], relations: list[Relation], ends: Iterable[tuple[int, int]]
) -> tuple[list[Tensor], list[Relation]]:
    """Each type's nodes, which begin with `leading` and go on by first appearance, and the edges between those."""
    ends, met = list(ends), [[ids] for ids in leading]
    for relation, (u, v) in zip(relations, ends, strict=True):
        met[u].append(relation.src)
        met[v].append(relation.dst)
    numbered = [_numbered(torch.cat(parts), frame.size) for parts, frame in zip(met, graph._node_frames, strict=True)]
    nodes = [each[0] for each in numbered]
    places = [iter(each[1].split([*map(len, parts)])[1:]) for each, parts in zip(numbered, met, strict=True)]
    return nodes, [Relation(next(places[u]), next(places[v]), len(nodes[u]), len(nodes[v])) for u, v in ends]


def _induced(graph: DGLGraph, chosen: list[Tensor], relabel_nodes: bool, store_ids: bool) -> DGLGraph:
    parts = [
        ts.submatrix(each.side("out"), chosen[u], chosen[v])
        for each, (u, v) in zip(graph._relations, graph._types.ends, strict=True)
    ]
    edges = [part.entry_ids for part in parts]
    if not relabel_nodes:
        return with_edges(graph, edges, store_ids=store_ids)
    relations = [Relation.of(part.matrix.T) for part in parts]
    return _renumbered(graph, relations, chosen, edges, store_ids)


def _numbered(ids: Tensor, bound: int) -> tuple[Tensor, Tensor]:
    """`by_first_appearance` of ids below a bound. On the CPU a table saves sorting, and only their rows are touched."""
    if not ids.is_cpu or bound > _TABLE_ROWS_PER_ID * len(ids):
        return by_first_appearance(ids)
    positions = torch.arange(len(ids))
    table = positions.new_empty(bound).scatter_reduce_(0, ids.long(), positions, "amin", include_self=False)
    firsts = table.index_select(0, ids)
    is_first = firsts == positions
    return ids.masked_select(is_first), is_first.cumsum(0, dtype=ids.dtype).sub_(1).index_select(0, firsts)


def _neighbourhood(
    graph: DGLGraph, nodes: Nodes, k: int, direction: str, relabel_nodes: bool, store_ids: bool, device: Device
) -> Neighbourhood:
    refuse_block(graph)
    if k < 0:
        raise DGLError(f"k must not be negative, got {k}")
    seeds = selections(graph, nodes, graph._node_frames, graph.get_ntype_id, "nodes")
    reached = frontier = [ids.unique() for ids in seeds]
    for _ in range(k):
        met = [[ids] for ids in reached]
        for relation, ends in zip(graph._relations, graph._types.ends, strict=True):
            near, far = ends if direction == "out" else ends[::-1]
            if len(frontier[near]):
                edges = ts.slice_rows(relation.side(direction), frontier[near]).entry_ids
                met[far].append((relation.dst if direction == "out" else relation.src).index_select(0, edges))
        reached, frontier = map(list, zip(*map(_with_newcomers, met), strict=True))
    made = _induced(graph, reached, relabel_nodes, store_ids).to(device)
    if not relabel_nodes:
        return made
    new_ids = [torch.searchsorted(*pair).to(made.device) for pair in zip(reached, seeds, strict=True)]
    if isinstance(nodes, Mapping):
        return made, {ntype: new_ids[graph.get_ntype_id(ntype)] for ntype in nodes}
    return made, new_ids[0]


def _with_newcomers(parts: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The distinct ids of all parts in order, and those of them that the first part lacks."""
    ids, places = torch.cat(parts).unique(return_inverse=True)
    is_new = torch.ones_like(ids, dtype=torch.bool).index_fill_(0, places[: len(parts[0])], False)
    return ids, ids.masked_select(is_new)


def _incident(graph: DGLGraph, nodes: Nodes, direction: str) -> list[Tensor]:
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
    taken = [relation.taking(ids) for relation, ids in zip(graph._relations, edges, strict=True)]
    nodes, relations = renumber_ends(graph, [graph._count_to(0)] * len(graph._node_frames), taken, graph._types.ends)
    return _renumbered(graph, relations, nodes, edges, store_ids)


def _renumbered(
    graph: DGLGraph, relations: list[Relation], nodes: list[Tensor], edges: list[Tensor], store_ids: bool
) -> DGLGraph:
    frames = (
        _taken(graph._node_frames, nodes, NID if store_ids else None),
        _taken(graph._edge_frames, edges, EID if store_ids else None),
    )
    return DGLGraph._of(graph._types, relations, *frames)


def _taken(frames: list[Frame], chosen: list[Tensor], store_as: str | None) -> list[Frame]:
    return [frame.taking(ids, store_as) for frame, ids in zip(frames, chosen, strict=True)]
