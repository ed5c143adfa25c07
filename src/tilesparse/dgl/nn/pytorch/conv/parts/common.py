"""What the layers share."""

from collections.abc import Callable, Mapping
from typing import overload

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Features
from tilesparse.dgl.nn.pytorch.wide import is_plain, run
from tilesparse.dgl.ops.kernels import combine, reduce_messages
from tilesparse.dgl.precision import autocast_type, widened
from tilesparse.dgl.relation import NORMS, Relation
from tilesparse.dgl.torch_private import is_view
from tilesparse.dgl.udf import EdgeBatch
from tilesparse.dgl.utils import expand_as_pair

RELU_GAIN = nn.init.calculate_gain("relu")


class NeedsEdges(nn.Module):
    """A layer whose result means nothing for a node without incoming edges."""

    _allow_zero_in_degree: bool

    def set_allow_zero_in_degree(self, set_value: bool) -> None:
        self._allow_zero_in_degree = set_value

    def _relation_of(self, graph: DGLGraph) -> Relation:
        relation = graph._relation()
        if not self._allow_zero_in_degree and relation.has_unreached_nodes:
            raise DGLError(
                "there are 0-in-degree nodes in the graph, whose output would ignore their features: add loops with "
                "dgl.add_self_loop, or make the layer with allow_zero_in_degree=True"
            )
        return relation


def check_rows(features: Tensor, name: str, count: int, owners: str) -> None:
    """That an argument is a tensor with a row for each of so many nodes or edges."""
    if not isinstance(features, Tensor) or features.shape[:1] != (count,):
        given = f"shape {tuple(features.shape)}" if isinstance(features, Tensor) else type(features).__name__
        raise DGLError(f"{name} must have a row for each of {count} {owners}, got {given}")


def both_ends(graph: DGLGraph, feat: Features) -> tuple[Tensor, Tensor]:
    """The sources' and the destinations' features, checked and wide."""
    relation, (src, dst) = graph._relation(), expand_as_pair(feat, graph)
    check_rows(src, "the features", relation.num_src, "source nodes")
    check_rows(dst, "the features", relation.num_dst, "destination nodes")
    wide = widened(src)
    return wide, wide if dst is src else widened(dst)


def incidence(relation: Relation) -> ts.SparseMatrix:
    """The matrix with a row for each destination and a column for each edge, by which to weigh the edges' own data."""

    def make() -> ts.SparseMatrix:
        edges = torch.arange(relation.num_edges, dtype=relation.dst.dtype, device=relation.dst.device)
        return ts.from_coo(relation.dst, edges, shape=(relation.num_dst, relation.num_edges))

    matrix: ts.SparseMatrix = relation.kept("incidence", make)
    return matrix


def weighted_sum(relation: Relation, heads: Tensor, weights: Tensor) -> Tensor:
    """Each node's sum of `(sources, heads or 1, depth)` features, under `(edges, heads)` weights."""
    return reduce_messages(relation, "mul", "sum", heads, weights.unsqueeze(-1))


def scaled_by_edge(weights: Tensor, edge_weight: Tensor | None) -> Tensor:
    """Wide `(edges, heads)` weights, times the user's number for each edge if there is one."""
    if edge_weight is None:
        return weights
    if edge_weight.numel() != len(weights):
        raise DGLError(
            f"edge_weight must have a number for each of {len(weights)} edges, got {tuple(edge_weight.shape)}"
        )
    return weights * edge_weight.reshape(len(weights), 1)


def ends_plus_edge(relation: Relation, src: Tensor, dst: Tensor, linear: nn.Module, edge_feat: Tensor) -> Tensor:
    """For each edge, the sum of its ends' wide features and of `linear` of its own. The caller may write to it."""
    edge_feat = widened(edge_feat)
    if (
        not isinstance(linear, nn.Linear)
        or not is_plain(linear, nn.Linear)
        or autocast_type(edge_feat)
        or edge_feat.ndim != 2
    ):
        return plus(combine(relation, "add", ("v", "u"), dst, src), run(linear, edge_feat))
    ends = combine(relation, "add", ("v", "u"), dst if linear.bias is None else dst + widened(linear.bias), src)
    return (ends.addmm if is_view(ends) else ends.addmm_)(edge_feat, widened(linear.weight).T)


def messages_of(
    graph: DGLGraph,
    message: Callable[[EdgeBatch], dict[str, Tensor]],
    src: Mapping[str, Tensor],
    edge: Mapping[str, Tensor | None],
    dst: Mapping[str, Tensor],
) -> dict[str, Tensor]:
    """The edges' data after a message function, which sees the graph's features and those given here."""
    with graph.local_scope():
        graph.srcdata.update(src)
        graph.edata.update({name: each for name, each in edge.items() if each is not None})
        graph.dstdata.update(dst)
        graph.apply_edges(message)
        return dict(graph.edata)


@translated
def neighbour_sum(relation: Relation, features: Tensor, norm: str, edge_weight: Tensor | None) -> Tensor:
    """Each destination's sum of wide features under one of `NORMS`, which counts edges and not their weights."""
    if features.shape[:1] != (relation.num_src,):
        raise DGLError(
            f"the features must have a row for each of {relation.num_src} sources, got {tuple(features.shape)}"
        )
    if edge_weight is None:
        return relation.product(features, norm)
    before, after = NORMS[norm]
    summed = reduce_messages(relation, "mul", "sum", relation.scale(features, "out", before), widened(edge_weight))
    return relation.scale(summed, "in", after)


def can_fuse(relation: Relation, features: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Whether to give these wide features to `Relation.convolve`.

    On other devices and under autocast, PyTorch's settings choose the precision of the dense products.
    """
    is_alike = all(each is None or widened(each).dtype == features.dtype for each in (weight, bias))
    is_shaped = weight.ndim == 2 and features.shape == (relation.num_src, weight.shape[0])
    is_shaped = is_shaped and (bias is None or bias.shape == weight.shape[1:])
    return is_alike and is_shaped and features.is_cpu and autocast_type(features) is None


def is_relu(activation: object) -> bool:
    """Whether it is PyTorch's ReLU, with nothing attached."""
    if isinstance(activation, nn.Module):
        return is_plain(activation, nn.ReLU)
    return activation is torch.relu or activation is nn.functional.relu


@overload
def dropped(dropout: nn.Module, feat: Tensor) -> Tensor: ...
@overload
def dropped(dropout: nn.Module, feat: Features) -> Features: ...
def dropped(dropout: nn.Module, feat: Features) -> Features:
    """One tensor or a pair, widened and after dropout."""
    if isinstance(feat, tuple):
        return run(dropout, widened(feat[0])), run(dropout, widened(feat[1]))
    return run(dropout, widened(feat))


def plus(fresh: Tensor, other: Tensor) -> Tensor:
    """The sum, in the place of a tensor that nothing else has seen, where that can hold it."""
    return fresh.add_(other) if fresh.dtype == other.dtype and not is_view(fresh) else fresh + other
