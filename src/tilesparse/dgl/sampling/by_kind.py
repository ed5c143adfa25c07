"""Neighbour sampling in a graph with one type of edge, whose edges are of several kinds: by a tag, or by their ids."""

import itertools
import operator
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, DGLError, check_choice, lacking, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device, Ids
from tilesparse.dgl.ids import as_tensor, pointers
from tilesparse.dgl.random import generator, next_seed
from tilesparse.dgl.sampling.blocks import Drawn
from tilesparse.dgl.sampling.hints import Edges, Nodes
from tilesparse.dgl.sampling.neighbor import exclusions, frontier_of, seeds_of
from tilesparse.dgl.transforms.common import homogeneous_relation
from tilesparse.dgl.transforms.tags import TaggedRelation

__all__ = ["sample_etype_neighbors", "sample_neighbors_biased"]

_MOST_ROUNDS = 64  # Drawing one by one takes time in the square of the fanout.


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
    chances = bias[: counts.shape[1]]
    draw = _one_by_one if 0 <= operator.index(fanout) <= _MOST_ROUNDS else _by_weighing_all
    owners, places = draw(counts, chances, int(fanout), bool(replace))
    firsts = relation.kept(("pointers", edge_dir), lambda: pointers(relation.degrees(edge_dir))).index_select(0, seeds)
    edges = relation.orders[edge_dir].index_select(0, firsts.index_select(0, owners) + places)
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


def _one_by_one(counts: Tensor, bias: Tensor, fanout: int, replace: bool) -> tuple[Tensor, Tensor]:
    """For each edge drawn, its seed's row of `counts` and its place among that seed's edges by tag.

    In each round every seed draws a tag, and then one of that tag's remaining edges, so no edge is looked at.
    """
    left, weights = counts.numpy(force=True).T.astype(np.int64, order="C"), bias.cpu().double().numpy()[:, None]
    weights, seeds = weights / (weights.max(initial=0) or 1), np.arange(len(counts))
    eligible = (left * (weights > 0)).sum(0)
    wanted = fanout * (eligible > 0) if replace else np.minimum(eligible, fanout)
    places = np.empty((wanted.max(initial=0), len(seeds)), np.int64)
    for own, (for_tag, for_edge) in zip(places, generator().random((len(places), 2, len(seeds))), strict=True):
        sums = np.cumsum(left * weights, axis=0)
        is_passed = sums[:-1] <= for_tag * sums[-1]
        tags = is_passed.sum(0)
        own[:] = (left[:-1] * is_passed).sum(0) + (for_edge * left[tags, seeds]).astype(np.int64)
        if not replace:
            left[tags, seeds] -= 1  # What a seed draws after it has run out is dropped below.
    for earlier in reversed(range(0 if replace else len(places))):  # A place did not count the edges drawn before it.
        places[earlier + 1 :] += places[earlier + 1 :] >= places[earlier]
    is_wanted = np.arange(len(places)) < wanted[:, None]
    return torch.from_numpy(seeds.repeat(wanted)).to(counts.device), torch.from_numpy(places.T[is_wanted]).to(
        counts.device
    )


def _by_weighing_all(counts: Tensor, bias: Tensor, fanout: int, replace: bool) -> tuple[Tensor, Tensor]:
    """The same from a weight for each of the seeds' edges."""
    indptr, weights = pointers(counts.sum(1)), bias.repeat(len(counts)).repeat_interleave(counts.reshape(-1))
    edges = ts.from_csr(indptr, indptr.new_zeros(len(weights)), shape=(len(counts), 1))
    drawn = Drawn(*ts.sample_rows(edges, slice(None), fanout, weights=weights, replace=replace, seed=next_seed()))
    owners = drawn.seed_places()
    return owners, drawn.edges - indptr[owners]
