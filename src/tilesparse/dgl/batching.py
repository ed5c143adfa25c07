"""Many graphs as one, and back."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tilesparse.dgl.base import ALL, DGLError, is_all
from tilesparse.dgl.frames import Frame, joined
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import as_tensor
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import by_type
from tilesparse.dgl.subgraphs import refuse_block

__all__ = ["batch", "unbatch"]


def batch(graphs: Sequence[DGLGraph], ndata: Any = ALL, edata: Any = ALL) -> DGLGraph:
    """Graphs of the same types side by side, with all their features, the named ones, or with None none."""
    if not len(graphs):
        raise DGLError("a batch needs at least one graph")
    first = graphs[0]
    refuse_block(first)
    kind = first._types[:2], first.idtype, first.device
    if any((each._types[:2], each.idtype, each.device) != kind for each in graphs):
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
        [first._ids([each.size for each in frames], "") for frames in parts] for parts in (node_parts, edge_parts)
    )

    def ends(at: int, end: int) -> Tensor:
        counts = node_counts[first._types.ends[at][end]]
        offsets = (counts.cumsum(0, dtype=counts.dtype) - counts).repeat_interleave(
            edge_counts[at], output_size=edges[at].size
        )
        return torch.cat([g._relations[at].dst if end else g._relations[at].src for g in graphs]).add_(offsets)

    relations = [
        Relation(ends(at, 0), ends(at, 1), nodes[u].size, nodes[v].size) for at, (u, v) in enumerate(first._types.ends)
    ]
    made = DGLGraph._of(first._types, relations, nodes, edges)
    if any(g._batch_nodes for g in graphs):  # A batch of batches is a batch of their graphs.
        node_counts = [torch.cat([g.batch_num_nodes(name) for g in graphs]) for name in first._types.nodes]
        edge_counts = [torch.cat([g.batch_num_edges(name) for g in graphs]) for name in first._types.edges]
    made._batch_nodes, made._batch_edges = node_counts, edge_counts
    return made


def unbatch(g: DGLGraph, node_split: Any = None, edge_split: Any = None) -> list[DGLGraph]:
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


def _split(frames: list[Frame], given: Any, number_of: Any, own: list[Tensor]) -> list[list[Frame]]:
    """For each type, each graph's frame."""
    counts, found = dict(enumerate(own)) | ({} if given is None else by_type(given, number_of)), []
    for at, frame in enumerate(frames):
        sizes = as_tensor(counts[at], "a split").tolist()
        if sum(sizes) != frame.size or min(sizes, default=0) < 0:
            raise DGLError(f"a split must be counts that add up to {frame.size}, got {sizes}")
        parts = {name: feature.split(sizes) for name, feature in frame.items()}
        found.append(
            [Frame(size, frame.device, {name: parts[name][k] for name in parts}) for k, size in enumerate(sizes)]
        )
    return found


def _within(ids: Tensor, sizes: list[int], firsts: Tensor) -> Any:
    """Each graph's ids, counted from its own first node."""
    graph = torch.repeat_interleave(torch.tensor(sizes, dtype=torch.int64, device=ids.device))
    if ((ids < firsts[graph]) | (ids >= firsts[graph + 1])).any():
        raise DGLError("an edge leaves the nodes of its graph, so the graph cannot be split in this way")
    return (ids - firsts[graph]).split(sizes)
