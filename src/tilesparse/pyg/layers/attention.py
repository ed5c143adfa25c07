"""The attention layers. Their weights are never stored, unless they are returned, dropped out or have edge features.

Dropout is PyTorch's, on weights in PyG's order, so a seed gives the mask that it gives without us.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

from torch import Tensor
from torch.nn import functional

import tilesparse as ts
from tilesparse.pyg.adjacency import Adjacency
from tilesparse.pyg.layers import graphs, private
from tilesparse.pyg.layers.graphs import Graph
from tilesparse.pyg.layers.stand_in import (
    Features,
    StandIn,
    initialize_if_lazy,
    is_plain,
    is_plain_linear,
    repays_matrix,
    sides,
)
from tilesparse.pyg.saved import copy_of_result


class _Deferred(NamedTuple):
    """Additive scores, which `propagate` turns into weights as it goes."""

    adjacency: Adjacency
    query: Tensor
    key: Tensor


class _Attending(StandIn):
    def run(self, x: Features, edge_index: Graph, *args: object, **kwargs: object) -> object:  # type: ignore[override]
        """The choice is made first, so that a small mini-batch costs no more than in PyG."""
        width = self.layer.heads * self.layer.out_channels
        is_ours = graphs.is_supported(edge_index) and repays_matrix(edge_index, graphs.edge_count(edge_index) * width)
        return (super().run if is_ours else self.layer.forward)(x, edge_index, *args, **kwargs)

    def _adjacency(self, graph: Graph, size: Sequence[int] | None, x: Features) -> Adjacency | None:
        """A sparse matrix's values count as features of the edges if they have more than one axis."""
        values = graphs.values_of(graph) if graphs.is_supported(graph) else None
        if self.reduction() != "sum" or (values is not None and values.dim() > 1):
            return None
        sizes = self.sizes(graph, size, x, self.layer.heads * self.layer.out_channels)
        return None if sizes is None else self.adjacency(graph, sizes)

    @property
    def _stores_weights(self) -> bool:
        return self.shows_graph or (self.layer.training and self.layer.dropout > 0)

    def _dropped_out(self, weights: Tensor) -> Tensor:
        return functional.dropout(weights, self.layer.dropout, self.layer.training)

    def propagate(
        self, graph: Graph, size: Sequence[int] | None = None, *, x: Features, alpha: Tensor | _Deferred
    ) -> Tensor:
        """The second step of the two GAT layers."""
        source = sides(x)[0]
        if isinstance(alpha, _Deferred):
            matrix, slope = alpha.adjacency.operand(source), self.layer.negative_slope
            found = ts.attention(matrix, alpha.query, alpha.key, source, score="additive", negative_slope=slope)
            return copy_of_result(found) if self.layer.bias is None else found  # Adding a bias makes a new tensor.
        adjacency = self._adjacency(graph, size, x) if is_plain(alpha) else None
        if adjacency is None:
            return cast(Tensor, self.layer.propagate(graph, size=size, x=x, alpha=alpha))
        return ts.aggregate(adjacency.operand(source), source, alpha[:, :, None])


class Gat(_Attending):
    def edge_updater(
        self, graph: Graph, size: Sequence[int] | None = None, *, alpha: Features, edge_attr: Tensor | None
    ) -> Tensor | _Deferred:
        layer, (key, query) = self.layer, sides(alpha)
        has_features = edge_attr is not None and layer.lin_edge is not None
        is_ours = not has_features or self._takes_features(edge_attr, graph)
        adjacency = self._adjacency(graph, size, alpha) if is_ours else None
        if adjacency is None:
            return cast(Tensor, layer.edge_updater(graph, size=size, alpha=alpha, edge_attr=edge_attr))
        query = key.new_zeros(adjacency.pattern.shape[0], layer.heads) if query is None else query
        if not (has_features or self._stores_weights):
            return _Deferred(adjacency, query, key)
        scores = ts.sddmm(adjacency.pattern, query, key, op="add")
        if edge_attr is not None and has_features:  # Two linear maps in a row are one, with a number for each head.
            by_head = layer.lin_edge.weight.view(layer.heads, layer.out_channels, -1) * layer.att_edge[0, :, :, None]
            scores = scores + functional.linear(edge_attr.reshape(len(edge_attr), -1), by_head.sum(1))
        return self._dropped_out(
            ts.edge_softmax(adjacency.pattern, functional.leaky_relu(scores, layer.negative_slope))
        )

    def _takes_features(self, features: Tensor | None, graph: Graph) -> bool:
        """Whether these are a number or a vector for each edge, and their map is only a product."""
        if features is None or not (is_plain(features) and graphs.is_supported(graph)):
            return False
        if features.dim() > 2 or features.shape[:1] != (graphs.edge_count(graph),):
            return False
        linear = self.layer.lin_edge
        initialize_if_lazy(linear, features[:, None] if features.dim() == 1 else features)
        return is_plain_linear(linear) and linear.bias is None


class Gatv2(_Attending):
    def edge_updater(self, graph: Graph, *, x: Features, edge_attr: Tensor | None) -> Tensor:
        layer, (key, query) = self.layer, sides(x)
        adjacency = self._adjacency(graph, None, x) if edge_attr is None else None
        if adjacency is None or query is None:
            return cast(Tensor, layer.edge_updater(graph, x=x, edge_attr=edge_attr))
        scores = ts.gatv2_scores(adjacency.operand(key), query, key, layer.att[0], negative_slope=layer.negative_slope)
        return self._dropped_out(ts.edge_softmax(adjacency.pattern, scores))


class Transformer(_Attending):
    def propagate(  # type: ignore[override]
        self, graph: Graph, *, query: Tensor, key: Tensor, value: Tensor, edge_attr: Tensor | None
    ) -> Tensor:
        layer = self.layer
        is_ours = edge_attr is None and layer.lin_edge is None and is_plain(query) and is_plain(value)
        adjacency = self._adjacency(graph, None, (key, query)) if is_ours else None
        if adjacency is None:
            return cast(Tensor, layer.propagate(graph, query=query, key=key, value=value, edge_attr=edge_attr))
        if not self._stores_weights:
            found = ts.attention(adjacency.operand(value), query, key, value)
            return found if layer.root_weight else copy_of_result(found)  # Adding the root makes a new tensor.
        matrix = adjacency.operand(value)
        weights = ts.edge_softmax(matrix, ts.sddmm(matrix, query, key) / math.sqrt(layer.out_channels))
        private.keep_attention(layer, weights)
        return ts.aggregate(matrix, value, self._dropped_out(weights)[:, :, None])
