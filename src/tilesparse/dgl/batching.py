"""Many graphs as one, and back."""

import itertools
import operator
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import ALL, EID, NID, DGLError, is_all
from tilesparse.dgl.frames import Frame, joined
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Ids
from tilesparse.dgl.ids import as_tensor
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Counts, by_type
from tilesparse.dgl.subgraphs import refuse_block

__all__ = ["batch", "slice_batch", "unbatch"]

Names = Sequence[str] | None  # or `ALL`


def batch(graphs: Sequence[DGLGraph], ndata: Names = ALL, edata: Names = ALL) -> DGLGraph:
    """Graphs of the same types side by side, with all their features, the named ones, or with None none."""
    if not len(graphs):
        raise DGLError("a batch needs at least one graph")
    if strays := [each for each in graphs if not isinstance(each, DGLGraph)]:
        raise DGLError(f"graphs must hold only DGLGraphs, got {type(strays[0]).__name__}")
    for name, names in (("ndata", ndata), ("edata", edata)):
        if isinstance(names, str) and not is_all(names):
            raise DGLError(f"{name} must be a list of names, dgl.ALL or None, got {names!r}")
    first = graphs[0]
    refuse_block(first)
    sources = [g._relations[0].src for g in graphs]
    other_types = (g._types for g in graphs if g._types is not first._types)
    if any(each[:2] != first._types[:2] for each in other_types) or len({(s.dtype, s.device) for s in sources}) > 1:
        raise DGLError("the graphs of a batch must have the same types of node and edge, idtype and device")
    node_parts, edge_parts = (
        list(zip(*frames, strict=True))
        for frames in ([g._node_frames for g in graphs], [g._edge_frames for g in graphs])
    )
    nodes, edges = (
        [joined(frames, None if is_all(names) else names or ()) for frames in parts]
        for parts, names in ((node_parts, ndata), (edge_parts, edata))
    )
    node_counts, edge_counts = (
        [first._ids(np.array([each.size for each in frames]), "") for frames in parts]
        for parts in (node_parts, edge_parts)
    )

    def offsets(at: int, ntype: int) -> Tensor:
        """For each edge of one type, its graph's first node of a type."""
        counts = node_counts[ntype]
        return _repeated(counts.cumsum(0, dtype=counts.dtype) - counts, edge_counts[at], edges[at].size)

    relations = []
    for at, (u, v) in enumerate(first._types.ends):
        parts, before_src = [g._relations[at] for g in graphs], offsets(at, u)
        src = torch.cat([each.src for each in parts]).add_(before_src)
        dst = torch.cat([each.dst for each in parts]).add_(before_src if u == v else offsets(at, v))
        relations.append(Relation(src, dst, nodes[u].size, nodes[v].size))
    made = DGLGraph._of(first._types, relations, nodes, edges)
    if any(g._batch_nodes for g in graphs):  # A batch of batches is a batch of their graphs.
        node_counts = [torch.cat([g.batch_num_nodes(name) for g in graphs]) for name in first._types.nodes]
        edge_counts = [torch.cat([g.batch_num_edges(name) for g in graphs]) for name in first._types.edges]
    made._batch_nodes, made._batch_edges = node_counts, edge_counts
    return made


def _repeated(values: Tensor, counts: Tensor, total: int) -> Tensor:
    """On the host, NumPy's repeat takes a quarter of the time of PyTorch's."""
    if values.is_cpu:
        return torch.from_numpy(values.numpy().repeat(counts.numpy()))
    return values.repeat_interleave(counts, output_size=total)


def unbatch(g: DGLGraph, node_split: Counts | None = None, edge_split: Counts | None = None) -> list[DGLGraph]:
    """The graphs of a batch, or those that have so many nodes and edges each."""
    refuse_block(g)
    nodes = _split(g._node_frames, node_split, g.get_ntype_id, [*map(g.batch_num_nodes, g._types.nodes)])
    edges = _split(g._edge_frames, edge_split, g.get_etype_id, [*map(g.batch_num_edges, g._types.edges)])
    if len({*map(len, nodes), *map(len, edges)}) > 1:
        raise DGLError("nodes and edges of every type must be split into equally many graphs")
    firsts = [[0, *itertools.accumulate(frame.size for frame in frames)] for frames in nodes]
    relations = []
    for relation, (u, v), frames in zip(g._relations, g._types.ends, edges, strict=True):
        sizes = [frame.size for frame in frames]
        src, dst = (_within(ids, sizes, g._ids(firsts[end], "")) for ids, end in ((relation.src, u), (relation.dst, v)))
        parts = zip(src, dst, nodes[u], nodes[v], strict=True)
        relations.append([Relation(own_src, own_dst, a.size, b.size) for own_src, own_dst, a, b in parts])
    graphs = zip(*(map(list, zip(*part, strict=True)) for part in (relations, nodes, edges)), strict=True)
    return [DGLGraph._of(g._types, *each) for each in graphs]


def slice_batch(g: DGLGraph, gid: int, store_ids: bool = False) -> DGLGraph:
    """One graph of a batch, whose features are views of the batch's. `store_ids` adds its `NID` and `EID` there."""
    refuse_block(g)
    if not -g.batch_size <= (gid := operator.index(gid)) < g.batch_size:
        raise DGLError(f"gid must be below the batch's size, {g.batch_size}, got {gid}")
    node_spans = [_span(g.batch_num_nodes(name), gid, g.num_nodes(name)) for name in g._types.nodes]
    edge_spans = [_span(g.batch_num_edges(name), gid, g.num_edges(name)) for name in g._types.edges]

    def part(frame: Frame, span: slice, id_name: str) -> Frame:
        features = Frame(span.stop - span.start, frame.device, {name: each[span] for name, each in frame.items()})
        if store_ids:
            features[id_name] = g._count_to(features.size) + span.start
        return features

    def renumbered(ids: Tensor, span: slice) -> Tensor:
        return _within(ids, [len(ids)], g._ids([span.start, span.stop], ""))[0]

    nodes = [part(frame, span, NID) for frame, span in zip(g._node_frames, node_spans, strict=True)]
    edges = [part(frame, span, EID) for frame, span in zip(g._edge_frames, edge_spans, strict=True)]
    relations = []
    for relation, span, (u, v) in zip(g._relations, edge_spans, g._types.ends, strict=True):
        src, dst = renumbered(relation.src[span], node_spans[u]), renumbered(relation.dst[span], node_spans[v])
        relations.append(Relation(src, dst, nodes[u].size, nodes[v].size))
    return DGLGraph._of(g._types, relations, nodes, edges)


def _span(counts: Tensor, gid: int, total: int) -> slice:
    """The ids of one graph's nodes or edges, from each graph's count of them."""
    if not -len(counts) <= gid < len(counts) or int(counts.sum()) != total or int(counts.min()) < 0:
        raise DGLError(f"the batch's counts must add up to {total}; see set_batch_num_nodes and set_batch_num_edges")
    start = int(counts[:gid].sum())
    return slice(start, start + int(counts[gid]))


def _split(
    frames: list[Frame], given: Counts | None, number_of: Callable[..., int], own: list[Tensor]
) -> list[list[Frame]]:
    """For each type, each graph's frame."""
    counts: dict[int, Ids] = dict(enumerate(own))
    if given is not None:
        counts.update(by_type(given, number_of))
    found = []
    for at, frame in enumerate(frames):
        sizes = as_tensor(counts[at], "a split").tolist()
        if sum(sizes) != frame.size or min(sizes, default=0) < 0:
            raise DGLError(f"a split must be counts that add up to {frame.size}, got {sizes}")
        parts = {name: feature.split(sizes) for name, feature in frame.items()}
        found.append(
            [Frame(size, frame.device, {name: parts[name][k] for name in parts}) for k, size in enumerate(sizes)]
        )
    return found


def _within(ids: Tensor, sizes: list[int], firsts: Tensor) -> Sequence[Tensor]:
    """Each graph's ids, counted from its own first node."""
    graph = torch.repeat_interleave(torch.tensor(sizes, dtype=torch.int64, device=ids.device))
    if ((ids < firsts[graph]) | (ids >= firsts[graph + 1])).any():
        raise DGLError("an edge leaves the nodes of its graph, so the graph cannot be split in this way")
    return (ids - firsts[graph]).split(sizes)
