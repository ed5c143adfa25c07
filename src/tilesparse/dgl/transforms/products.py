"""Graphs whose edges are paths or sums of other graphs' edges."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import EType
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.transforms.common import (
    check_count,
    edge_weights,
    featureless,
    homogeneous_relation,
    nodes_by_type,
    plain_graph,
    typed_graph,
)
from tilesparse.dgl.transforms.host import Adjacency, Integers

__all__ = ["adj_product_graph", "adj_sum_graph", "khop_adj", "khop_graph", "line_graph", "metapath_reachable_graph"]


def line_graph(g: DGLGraph, backtracking: bool = True, shared: bool = False) -> DGLGraph:
    """A node for each edge, which leads to every other edge that starts where it ends.

    Without `backtracking` it does not lead to its own reverses. With `shared` the nodes have the edges' features.
    """
    src, dst, _, size = Adjacency.of(g, "line_graph")
    first, second = _continuations(dst, src, size)
    is_kept = first != second if backtracking else src[first] != dst[second]
    return _graph_of(g, first[is_kept], second[is_kept], g._edge_frames[0], shared)


def khop_graph(g: DGLGraph, k: int, copy_ndata: bool = True) -> DGLGraph:
    """An edge for each path of exactly `k` edges, by source."""
    src, dst, _, size = Adjacency.of(g, "khop_graph")
    # For each step from the last, the edges after which a path can be completed. Dead ends could far outnumber paths.
    usable, goes_on = [], np.ones(size, bool)
    for _ in range(check_count(k, "k")):
        usable.append(goes_on[dst])
        goes_on = np.bincount(src[usable[-1]], minlength=size) > 0
    starts = ends = np.flatnonzero(goes_on)
    for is_usable in reversed(usable):
        paths, edges = _continuations(ends, src[is_usable], size)
        starts, ends = starts[paths], dst[is_usable][edges]
    return _graph_of(g, starts, ends, g._node_frames[0], copy_ndata)


def khop_adj(g: DGLGraph, k: int) -> Tensor:
    """The dense matrix of how many paths of `k` edges lead from each row to each column, in float32 on the CPU."""
    relation = homogeneous_relation(g, "khop_adj")
    if not (hops := check_count(k, "k")):
        return torch.eye(relation.num_src, dtype=torch.float32)
    paths = adjacency = relation.side("out").to("cpu").astype("float64")
    for _ in range(hops - 1):
        paths = ts.spgemm(paths, adjacency)
    return paths.to_dense().float()


@translated
def metapath_reachable_graph(g: DGLGraph, metapath: Sequence[EType]) -> DGLGraph:
    """One edge between each pair of nodes that a path of these types of edge joins. The nodes keep their features."""
    nodes, steps = nodes_by_type(g), [g.to_canonical_etype(etype) for etype in metapath]
    if not steps or any(before[2] != after[0] for before, after in itertools.pairwise(steps)):
        raise DGLError(f"a metapath must be types of edge that each start where the last one ends, got {steps}")
    reached = g._relation(steps[0]).side("out")
    for step in steps[1:]:
        reached = ts.spgemm(reached, g._relation(step).side("out")).with_values(None)
    if len(steps) == 1:
        reached = ts.coalesce(reached)
    source, destination = steps[0][0], steps[-1][2]
    edges = {(source, "_E", destination): featureless(_relation_of(reached, g.idtype))}
    return typed_graph({ntype: nodes[ntype] for ntype in (source, destination)}, edges)


@translated
def adj_product_graph(A: DGLGraph, B: DGLGraph, weight_name: str, etype: str = "_E") -> DGLGraph:
    """The graph whose weighted adjacency is the product of two graphs', with gradients. Rows are sources."""
    _check_alike([A, B])
    (source, _, _), (_, _, destination) = A.canonical_etypes[0], B.canonical_etypes[0]
    left, right = A._relation(), B._relation()
    if left.num_dst != right.num_src:
        raise DGLError(f"A must have as many destinations as B has sources, got {left.num_dst} and {right.num_src}")
    if source == destination and left.num_src != right.num_dst:
        raise DGLError(f"A and B must have equally many nodes of {source!r}, got {left.num_src} and {right.num_dst}")
    factors = [g._relation().side("out").with_values(edge_weights(g._edges(None), weight_name)) for g in (A, B)]
    product = ts.spgemm(*factors)
    nodes = {source: Frame(left.num_src, A.device), destination: Frame(right.num_dst, A.device)}
    made = typed_graph(nodes, {(source, etype, destination): featureless(_relation_of(product, A.idtype))})
    made.edata[weight_name] = product.values
    return made


@translated
def adj_sum_graph(graphs: Sequence[DGLGraph], weight_name: str) -> DGLGraph:
    """The graph whose weighted adjacency is the sum of these graphs', with gradients."""
    _check_alike(graphs)
    first, relations = graphs[0], [g._relation() for g in graphs]
    if len(shapes := {(each.num_src, each.num_dst) for each in relations}) > 1:
        raise DGLError(f"the graphs must have the same numbers of sources and destinations, got {sorted(shapes)}")
    num_src, num_dst = shapes.pop()
    keys = torch.cat([each.src.long() * num_dst + each.dst for each in relations])
    weights = torch.cat([edge_weights(g._edges(None), weight_name) for g in graphs])
    cells, places = keys.unique(return_inverse=True)
    total = Relation((cells // num_dst).to(first.idtype), (cells % num_dst).to(first.idtype), num_src, num_dst)
    made = DGLGraph._of(first._types, [total], [frame.cleared() for frame in first._node_frames])
    made.edata[weight_name] = ts.scatter(weights, places, len(cells))
    return made


def _continuations(ends: Integers, src: Integers, size: int) -> tuple[Integers, Integers]:
    """Every pair of a path and an edge out of its end, in order.

    This is `ts.slice_rows`, written out since a molecule's pairs take less time than making its matrix would.
    """
    degrees = np.bincount(src, minlength=size)
    counts = degrees[ends]
    paths = np.arange(len(ends)).repeat(counts)
    positions = (degrees.cumsum()[ends] - counts.cumsum())[paths] + np.arange(len(paths))
    return paths, src.argsort(kind="stable")[positions]


def _graph_of(g: DGLGraph, src: Integers, dst: Integers, nodes: Frame, keeps_features: bool) -> DGLGraph:
    """A graph with ids like those of `g`, which has a node for each row of a frame."""
    sources, destinations = (torch.from_numpy(ids).to(g.device, g.idtype) for ids in (src, dst))
    made = plain_graph(sources, destinations, nodes.size)
    if keeps_features:
        made._node_frames[0] = nodes.copy()
    return made


def _relation_of(matrix: ts.SparseMatrix, idtype: torch.dtype) -> Relation:
    """The edges of a matrix whose rows are sources."""
    src, dst = matrix.coo()
    return Relation(src.to(idtype), dst.to(idtype), *matrix.shape)


def _check_alike(graphs: Sequence[DGLGraph]) -> None:
    if len({(g.idtype, g.device) for g in graphs}) != 1 or any(len(g.etypes) > 1 for g in graphs):
        raise DGLError("there must be graphs, each with one type of edge, and all with one idtype and device")
