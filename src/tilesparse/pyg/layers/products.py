"""Layers whose message is a neighbour's features, perhaps times the edge's weight: a sparse product."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import cast

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.backends.contract import Reduction
from tilesparse.pyg.adjacency import Adjacency
from tilesparse.pyg.layers import graphs
from tilesparse.pyg.layers.extremes import ExtremeOfNeighbours
from tilesparse.pyg.layers.graphs import Graph
from tilesparse.pyg.layers.small_graphs import is_small, reduce_over_edges
from tilesparse.pyg.layers.stand_in import Features, StandIn, is_plain, is_pygs_own, repays_matrix, sides
from tilesparse.pyg.saved import copy_of_input


class Weighted(StandIn):
    """The weights are the one other argument of `propagate`, or a sparse matrix's values."""

    def propagate(
        self, graph: Graph, size: Sequence[int] | None = None, *, x: Features, **named: Tensor | None
    ) -> Tensor:
        weights = next(iter(named.values()), None) if graphs.is_edge_list(graph) else self._values(graph)
        found = self._product(graph, size, x, weights)
        return cast(Tensor, self.layer.propagate(graph, size=size, x=x, **named)) if found is None else found

    def _product(self, graph: Graph, size: Sequence[int] | None, x: Features, weights: Tensor | None) -> Tensor | None:
        source, reduce, axis = sides(x)[0], self.reduction(), self.layer.node_dim
        if not (reduce and is_plain(source) and source.dim() >= 2 and self._takes(graph, source, weights, reduce)):
            return None
        sizes = self.sizes(graph, size, x, source.numel() // max(source.shape[axis], 1))
        weights = weights if weights is None or weights.dim() == 1 else weights.view(-1)
        is_plain_sum = reduce in ("sum", "mean") and axis in (0, -2)
        if sizes and is_plain_sum and isinstance(graph, Tensor) and is_small(source, graph, weights):
            try:
                return reduce_over_edges(source, graph, weights, int(not sizes.is_reversed), sizes.destinations, reduce)
            except IndexError:
                return None
        if not (sizes and repays_matrix(graph, sizes.numbers) and (adjacency := self.adjacency(graph, sizes))):
            return None
        if source.dim() == 2 and axis in (0, -2):
            return neighbours(adjacency, source, weights, reduce, graph)
        return neighbours(adjacency, source.movedim(axis, 0), weights, reduce, graph).movedim(0, axis).contiguous()

    def __norm__(self, graph: Graph, *args: object, **kwargs: object) -> object:
        """`ChebConv`'s scaled Laplacian."""
        laplacian = self.layer.__norm__
        return (graphs.remembered(laplacian) if is_pygs_own(laplacian) else laplacian)(graph, *args, **kwargs)

    def _values(self, graph: Graph) -> Tensor | None:
        return graphs.values_of(graph) if graphs.is_supported(graph) else None

    def _takes(self, graph: Graph, source: Tensor, weights: Tensor | None, reduce: str) -> bool:
        if not graphs.is_supported(graph):
            return False
        # PyG multiplies a sparse matrix as `aggr` says, which a program may have changed without `aggr_module`.
        named = "sum" if self.layer.aggr == "add" else self.layer.aggr
        if not (graphs.is_edge_list(graph) or (self.layer.fuse and named == reduce)):
            return False
        if isinstance(graph, Tensor) and graph.layout != torch.strided and source.dim() != 2:  # PyG refuses these.
            return False
        if weights is None:
            return True
        shares_ties = reduce in ("max", "min") and graphs.is_edge_list(graph)
        is_one_each = weights.shape in ((count := graphs.edge_count(graph),), (count, 1)) and weights.is_contiguous()
        return is_one_each and not (shares_ties or weights.is_complex()) and weights.device == source.device


class Unweighted(Weighted):
    """These layers drop the values of a `SparseTensor`, though not those of PyTorch's sparse tensors."""

    def _values(self, graph: Graph) -> Tensor | None:
        return super()._values(graph) if isinstance(graph, Tensor) else None


def neighbours(adjacency: Adjacency, x: Tensor, weights: Tensor | None, reduce: str, graph: Graph) -> Tensor:
    """Each node's reduction of its neighbours' weighted features, along axis 0.

    For an edge list the type and the ties are those of PyG's messages, and otherwise those of its sparse products.
    """
    as_messages = graphs.is_edge_list(graph)
    if weights is not None and as_messages:
        x = x.to(torch.promote_types(x.dtype, weights.dtype))
        x = copy_of_input(x) if weights.requires_grad else x
    matrix = adjacency.operand(x, weights, graphs.owner_of_values(graph))
    if as_messages and reduce in ("max", "min") and x.requires_grad and torch.is_grad_enabled():
        rows = copy_of_input(x).flatten(1)
        found: Tensor = ExtremeOfNeighbours.apply(rows, matrix, reduce)  # type: ignore[no-untyped-call]
        return found.view(-1, *x.shape[1:])
    with _without_autocast(x):
        return ts.spmm(matrix, x, reduce=cast(Reduction, reduce))


def _without_autocast(x: Tensor) -> AbstractContextManager[object]:
    """PyG's aggregation is no matrix product, so autocast does not lower it."""
    kind = x.device.type
    return torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else nullcontext()
