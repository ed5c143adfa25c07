"""Neighbour sampling in a graph with one type of edge, whose edges are of several kinds: by a tag, or by their ids."""

import itertools
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, DGLError, check_choice, lacking, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device, Ids
from tilesparse.dgl.ids import as_tensor, pointers
from tilesparse.dgl.random import next_seed
from tilesparse.dgl.sampling.hints import Edges, Nodes
from tilesparse.dgl.sampling.neighbor import exclusions, frontier_of, seeds_of
from tilesparse.dgl.transforms.common import homogeneous_relation
from tilesparse.dgl.transforms.tags import TaggedRelation

__all__ = ["sample_etype_neighbors", "sample_neighbors_biased"]


@translated
def sample_neighbors_biased(
    g: DGLGraph,
    nodes: Ids,
    fanout: int,
    bias: Tensor | Sequence[float],
    edge_dir: str = "in",
    tag_offset_name: str = "_TAG_OFFSET",
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    output_device: Device = None,
) -> DGLGraph:
    """As `sample_neighbors`, where an edge of tag `t` is drawn in proportion to `bias[t]`.

    The graph must come from `sort_csc_by_tag`, or for `edge_dir="out"` from `sort_csr_by_tag`.
    """
    check_choice(edge_dir, "edge_dir", ("in", "out"))
    relation, frame = g._relation(), g._node_frames[g._types.ends[0][edge_dir == "in"]]
    if not isinstance(relation, TaggedRelation) or edge_dir not in relation.orders or tag_offset_name not in frame:
        sorter = "sort_csc_by_tag" if edge_dir == "in" else "sort_csr_by_tag"
        raise DGLError(f"the graph must come from {sorter}, with its offsets in {tag_offset_name!r}")
    seeds, bias = g._ids(nodes, "nodes", frame.size), torch.as_tensor(bias).detach().to(g.device)
    offsets, degrees = frame[tag_offset_name].index_select(0, seeds), relation.degrees(edge_dir)[seeds]
    counts = offsets.diff(dim=1)
    if (counts < 0).any() or (counts.sum(1) != degrees).any():
        raise DGLError(f"the offsets in {tag_offset_name!r} must rise from 0 to each node's degree")
    if bias.ndim != 1 or len(bias) < counts.shape[1] or not ((bias >= 0) & (bias < torch.inf)).all():
        raise DGLError(f"bias must have a finite number, not negative, for each of {counts.shape[1]} tags")
    # The seeds' edges by tag, as a matrix of one column, and the place of each seed's first in the whole order.
    indptr = pointers(degrees)
    weights = ts.segment_gather(bias[: counts.shape[1]].repeat(len(seeds)), pointers(counts.reshape(-1)))
    own = ts.from_csr(indptr, seeds.new_zeros(len(weights)), shape=(len(seeds), 1))
    groups, drawn = ts.sample_rows(own, slice(None), fanout, weights=weights, replace=bool(replace), seed=next_seed())
    firsts = relation.kept(("pointers", edge_dir), lambda: pointers(relation.degrees(edge_dir)))[seeds]
    edges = relation.orders[edge_dir][drawn + (firsts - indptr[:-1]).repeat_interleave(groups.diff())]
    sample = frontier_of(g, [edges], copy_ndata, copy_edata)
    sample.edata[EID] = edges
    return sample.to(output_device)


@translated
def sample_etype_neighbors(
    g: DGLGraph,
    nodes: Nodes,
    etype_offset: Ids,
    fanout: Ids,
    edge_dir: str = "in",
    prob: Sequence[Tensor | None] | None = None,
    exclude_edges: Edges | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    etype_sorted: bool = False,
    _dist_training: bool = False,
    output_device: Device = None,
) -> DGLGraph:
    """As `sample_neighbors`, for a graph from `to_homogeneous`, with a `fanout` for each of the old types of edge.

    Type `t` has the edges from `etype_offset[t]` up to `etype_offset[t + 1]`, and `prob[t]` has their weights or None.
    """
    del etype_sorted  # It only concerns DGL's speed.
    if _dist_training:
        raise DGLError(lacking("distributed training"))
    check_choice(edge_dir, "edge_dir", ("in", "out"))
    relation = homogeneous_relation(g, "sample_etype_neighbors")
    [seeds], [barred] = seeds_of(g, nodes), exclusions(g, exclude_edges)
    offsets, fanouts = as_tensor(etype_offset, "etype_offset").tolist(), as_tensor(fanout, "fanout").tolist()
    weights = [None] * len(fanouts) if prob is None else prob
    if offsets[:1] != [0] or offsets[-1] != relation.num_edges or offsets != sorted(offsets):
        raise DGLError(f"etype_offset must rise from 0 to {relation.num_edges}, got {offsets}")
    if not len(fanouts) == len(weights) == len(offsets) - 1:
        raise DGLError(f"fanout and prob must have an item for each of {len(offsets) - 1} types")
    edges = [g._count_to(0)]
    for (first, end), count, own in zip(itertools.pairwise(offsets), fanouts, weights, strict=True):
        matrix = relation.kept(("run", first, end), partial(_run_of_edges, g, first, end))
        left_out = None if barred is None else barred[(barred >= first) & (barred < end)] - first
        rows = matrix if edge_dir == "in" else matrix.T
        drawn = ts.sample_rows(
            rows, seeds, count, weights=own, replace=bool(replace), exclude=left_out, seed=next_seed()
        )
        edges.append(drawn.entry_ids + first)
    return frontier_of(g, [torch.cat(edges)], copy_ndata, copy_edata).to(output_device)


def _run_of_edges(g: DGLGraph, first: int, end: int) -> ts.SparseMatrix:
    relation = g._relation()
    return ts.from_coo(relation.dst[first:end], relation.src[first:end], shape=(relation.num_dst, relation.num_src))
