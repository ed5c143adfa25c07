"""Layers that filter features by a polynomial of the normalised adjacency matrix.

Where one takes an `edge_weight`, that is a positive number for each edge, normalised as by `EdgeWeightNorm("both")`.
"""

import math
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Activation
from tilesparse.dgl.nn.pytorch.conv.parts.common import RELU_GAIN, NeedsEdges
from tilesparse.dgl.nn.pytorch.conv.parts.joined import add_product, blocks_of, run_joined, sum_of_products, unshared
from tilesparse.dgl.nn.pytorch.conv.propagation import (
    ByDegrees,
    Operator,
    convolve,
    degree_weights,
    maps_first,
    normalized_adjacency,
    normalized_weights,
    polynomial_filter,
    polynomial_terms,
    square_relation,
    weighted_adjacency,
)
from tilesparse.dgl.nn.pytorch.wide import is_plain, output_type, run, wide_products
from tilesparse.dgl.precision import common_type, widened, without_autocast
from tilesparse.dgl.readout import broadcast_nodes

__all__ = ["APPNPConv", "ChebConv", "GCN2Conv", "SGConv", "TAGConv"]


class APPNPConv(nn.Module):
    """Personalised PageRank, of Gasteiger, Bojchevski and Günnemann.

    Each of `k` steps propagates the features, and returns to the first ones with probability `alpha`.
    """

    def __init__(self, k: int, alpha: float, edge_drop: float = 0.0) -> None:
        super().__init__()
        self._k, self._alpha = k, alpha
        self.edge_drop = nn.Dropout(edge_drop)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """In training, each step drops other edges."""
        relation, h = square_relation(graph, feat), widened(feat)
        drops = not is_plain(self.edge_drop, nn.Dropout) or (self.edge_drop.training and self.edge_drop.p > 0)
        if not drops:
            adjacency = normalized_adjacency(relation, edge_weight, "out")
        elif edge_weight is None:
            weights = degree_weights(relation, "out", h.dtype)
        else:
            weights = normalized_weights(relation, edge_weight, "both")
        restart = self._alpha * h
        for _ in range(self._k):
            if drops:
                adjacency = weighted_adjacency(relation, self.edge_drop(weights.clone()))
            h = torch.add(restart, adjacency(h), alpha=1 - self._alpha)
        return h.to(feat.dtype)


class SGConv(NeedsEdges):
    """The simple graph convolution of Wu and others: `k` steps of propagation, `norm`, and one linear map.

    If `cached`, every call reuses what the first one gave to that map.
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        k: int = 1,
        cached: bool = False,
        bias: bool = True,
        norm: Activation = None,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__()
        self.fc = nn.Linear(in_feats, out_feats, bias=bias)
        self.norm = norm
        self._k, self._cached, self._allow_zero_in_degree = k, cached, allow_zero_in_degree
        self._cached_h: Tensor | None = None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.fc.weight)
        if self.fc.bias is not None:
            nn.init.zeros_(self.fc.bias)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        self._relation_of(graph)
        dtype, h = output_type(self, feat), self._cached_h
        if h is None:
            adjacency = normalized_adjacency(square_relation(graph, feat), edge_weight)
            if self._k > 0 and not self._cached and self.norm is None and is_plain(self.fc, nn.Linear):
                with wide_products(feat):
                    return self._propagate_and_map(adjacency, widened(feat)).to(dtype)
            h = _repeated(adjacency, widened(feat), self._k)
            h = h if self.norm is None else widened(self.norm(h.to(feat.dtype)))
            self._cached_h = h if self._cached else None
        with wide_products(h):
            return run(self.fc, h).to(dtype)

    def _propagate_and_map(self, adjacency: Operator, h: Tensor) -> Tensor:
        [weight], bias = blocks_of(self.fc, self.fc.in_features)
        if maps_first(h, self.fc.out_features):
            h = _repeated(adjacency, add_product(None, h, weight), self._k)
            return h if bias is None else h + bias
        h = unshared(h) if self._k == 1 else _repeated(adjacency, h, self._k - 1)
        return convolve(adjacency, h, weight, None, bias)


def _repeated(matrix: Operator, h: Tensor, count: int) -> Tensor:
    for _ in range(count):
        h = matrix(h)
    return h


class TAGConv(nn.Module):
    """The topology-adaptive convolution of Du and others: a linear map of the features after 0 to `k` steps."""

    def __init__(
        self, in_feats: int, out_feats: int, k: int = 2, bias: bool = True, activation: Activation = None
    ) -> None:
        super().__init__()
        self._in_feats, self._out_feats, self._k, self._activation = in_feats, out_feats, k, activation
        self.lin = nn.Linear(in_feats * (k + 1), out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_normal_(self.lin.weight, RELU_GAIN)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        adjacency = normalized_adjacency(square_relation(graph, feat), edge_weight)
        h = _map_of_terms(self.lin, adjacency, feat, self._k + 1, is_chebyshev=False)
        return h if self._activation is None else self._activation(h)


class ChebConv(nn.Module):
    """The convolution of Defferrard, Bresson and Vandergheynst, by `k` Chebyshev polynomials of the Laplacian."""

    def __init__(
        self, in_feats: int, out_feats: int, k: int, activation: Activation = nn.functional.relu, bias: bool = True
    ) -> None:
        super().__init__()
        self._in_feats, self._out_feats, self._k = in_feats, out_feats, k
        self.activation = activation
        self.linear = nn.Linear(k * in_feats, out_feats, bias=bias)

    def forward(self, graph: DGLGraph, feat: Tensor, lambda_max: Tensor | Sequence[float] | None = None) -> Tensor:
        """`lambda_max` is the Laplacian's largest eigenvalue, for each graph of a batch. Without it, 2 is assumed."""
        relation = square_relation(graph, feat)
        if lambda_max is None:
            warnings.warn("lambda_max is taken to be 2; dgl.laplacian_lambda_max computes it", stacklevel=2)
            laplacian: Operator = ByDegrees(relation, "in", sign=-1)
        else:
            laplacian = _scaled_laplacian(graph, feat, lambda_max)
        h = _map_of_terms(self.linear, laplacian, feat, self._k, is_chebyshev=True)
        return h if self.activation is None else self.activation(h)


def _scaled_laplacian(graph: DGLGraph, feat: Tensor, lambda_max: Tensor | Sequence[float]) -> Operator:
    """`2 / lambda_max * (I - adjacency) - I`, whose eigenvalues lie between -1 and 1."""
    largest = torch.as_tensor(lambda_max, dtype=widened(feat[:0]).dtype, device=feat.device)
    if largest.numel() != graph.batch_size:
        raise DGLError(f"lambda_max must have a number for each of {graph.batch_size} graphs, got {largest.numel()}")
    scales = broadcast_nodes(graph, 2 / largest.reshape(-1, *[1] * (feat.ndim - 1)))
    negated, own = ByDegrees(graph._relation(), "in", sign=-1), scales - 1
    return lambda h: (negated(h) * scales).addcmul_(h, own)


def _map_of_terms(linear: nn.Linear, matrix: Operator, feat: Tensor, count: int, *, is_chebyshev: bool) -> Tensor:
    dtype, h = output_type(linear, feat), widened(feat)
    with wide_products(h):
        if is_plain(linear, nn.Linear):
            weights, bias = blocks_of(linear, linear.in_features // count)
            return polynomial_filter(matrix, h, weights, bias, is_chebyshev=is_chebyshev).to(dtype)
        return run_joined(linear, *polynomial_terms(matrix, h, count, is_chebyshev=is_chebyshev)).to(dtype)


class GCN2Conv(NeedsEdges):
    """GCNII, of Chen and others: one step of propagation, mixed with the first layer's features by `alpha`.

    The mixture is multiplied by `(1 - beta) * I + beta * weight1`, where `beta` is `log(lambda_ / layer + 1)`. Without
    `project_initial_features`, the first layer's features have `weight2` instead.
    """

    def __init__(
        self,
        in_feats: int,
        layer: int,
        alpha: float = 0.1,
        lambda_: float = 1,
        project_initial_features: bool = True,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
        activation: Activation = None,
    ) -> None:
        super().__init__()
        self._in_feats, self._allow_zero_in_degree, self._activation = in_feats, allow_zero_in_degree, activation
        self.alpha, self.beta = alpha, math.log(lambda_ / layer + 1)
        self.weight1 = nn.Parameter(torch.empty(in_feats, in_feats))
        self.weight2 = None if project_initial_features else nn.Parameter(torch.empty(in_feats, in_feats))
        self.bias = nn.Parameter(torch.empty(in_feats)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight1)
        if self.weight2 is not None:
            nn.init.normal_(self.weight2)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, graph: DGLGraph, feat: Tensor, feat_0: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """`feat_0` holds the first layer's features. Rows beyond the graph's nodes are left out."""
        nodes = self._relation_of(graph).num_dst
        feat_0 = feat_0[:nodes] if len(feat_0) > nodes else feat_0
        adjacency = normalized_adjacency(square_relation(graph, feat, feat_0), edge_weight)
        dtype = common_type(feat, feat_0, self.weight1)
        propagated, first = adjacency(widened(feat)), widened(feat_0)
        if self.weight2 is None:
            parts, weights = [propagated.lerp(first, self.alpha)], [self._near_identity(self.weight1)]
        else:
            parts = [propagated, unshared(first)]
            weights = [
                (1 - self.alpha) * self._near_identity(self.weight1),
                self.alpha * self._near_identity(self.weight2),
            ]
        with without_autocast(feat):  # The product carries the identity, which a deep model needs unrounded.
            h = sum_of_products(parts, weights, None if self.bias is None else widened(self.bias)).to(dtype)
        return h if self._activation is None else self._activation(h)

    def _near_identity(self, weight: Tensor) -> Tensor:
        weight = widened(weight)
        return torch.eye(len(weight), dtype=weight.dtype, device=weight.device).lerp(weight, self.beta)

    def extra_repr(self) -> str:
        return f"in={self._in_feats}, alpha={self.alpha}, beta={self.beta}"
