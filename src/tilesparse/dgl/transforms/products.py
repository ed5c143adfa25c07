"""Graphs whose edges are paths or sums of other graphs' edges. Their edges come by source and then destination."""

import itertools
from collections.abc import Sequence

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

__all__ = ["adj_product_graph", "adj_sum_graph", "khop_adj", "khop_graph", "line_graph", "metapath_reachable_graph"]


def line_graph(g: DGLGraph, backtracking: bool = True, shared: bool = False) -> DGLGraph:
    """A node for each edge, which leads to every other edge that starts where it ends.

    Without `backtracking` it does not lead to its own reverses. With `shared` the nodes have the edges' features.
    """
    relation = homogeneous_relation(g, "line_graph")
    src, dst = relation.src.long(), relation.dst.long()
    # This is a slice of the compressed rows, written out since a molecule's edges take less time than making a matrix.
    degrees = src.bincount(minlength=relation.num_src)
    followers = degrees.index_select(0, dst)
    first = torch.repeat_interleave(followers)
    shifts = degrees.cumsum(0).index_select(0, dst) - followers.cumsum(0)
    positions = shifts.index_select(0, first).add_(torch.arange(len(first), device=src.device))
    second = src.argsort(stable=True).index_select(0, positions)
    is_kept = first != second if backtracking else src.index_select(0, first) != dst.index_select(0, second)
    if not is_kept.all():
        first, second = first.masked_select(is_kept), second.masked_select(is_kept)
    made = plain_graph(first.to(g.idtype), second.to(g.idtype), relation.num_edges)
    if shared:
        made._node_frames[0] = g._edge_frames[0].copy()
    return made


def khop_adj(g: DGLGraph, k: int) -> Tensor:
    """The dense matrix of how many paths of `k` edges lead from each row to each column, in float32 on the CPU."""
    return _count_paths(g, k, "khop_adj").to_dense().to("cpu", torch.float32)


def khop_graph(g: DGLGraph, k: int, copy_ndata: bool = True) -> DGLGraph:
    """An edge for each path of exactly `k` edges."""
    paths = _count_paths(g, k, "khop_graph")
    cells = torch.repeat_interleave(paths.values.long())
    src, dst = (ids.to(g.idtype).index_select(0, cells) for ids in paths.coo())
    made = plain_graph(src, dst, g.num_nodes())
    if copy_ndata:
        made._node_frames[0] = g._node_frames[0].copy()
    return made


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
    src, dst = torch.cat([each.src for each in relations]), torch.cat([each.dst for each in relations])
    weights = torch.cat([edge_weights(g._edges(None), weight_name) for g in graphs])
    total = ts.coalesce(ts.from_coo(src, dst, weights, shape=shapes.pop()))
    made = DGLGraph._of(
        first._types, [_relation_of(total, first.idtype)], [frame.cleared() for frame in first._node_frames]
    )
    made.edata[weight_name] = total.values
    return made


def _count_paths(g: DGLGraph, k: int, caller: str) -> ts.SparseMatrix:
    """The adjacency's power, in float64 where the device has it, so that counts are exact."""
    adjacency, hops = homogeneous_relation(g, caller).side("out"), check_count(k, "k")
    if not hops:
        return ts.from_coo(g.nodes(), g.nodes(), shape=adjacency.shape)
    if hops == 1:
        return ts.coalesce(adjacency)
    paths = ts.spgemm(adjacency, adjacency)
    for _ in range(hops - 2):
        paths = ts.spgemm(paths if g.device.type == "npu" else paths.astype("float64"), adjacency)
    return paths


def _relation_of(matrix: ts.SparseMatrix, idtype: torch.dtype) -> Relation:
    """The edges of a matrix whose rows are sources."""
    src, dst = matrix.coo()
    return Relation(src.to(idtype), dst.to(idtype), *matrix.shape)


def _check_alike(graphs: Sequence[DGLGraph]) -> None:
    if len({(g.idtype, g.device) for g in graphs}) != 1 or any(len(g.etypes) > 1 for g in graphs):
        raise DGLError("there must be graphs, each with one type of edge, and all with one idtype and device")
