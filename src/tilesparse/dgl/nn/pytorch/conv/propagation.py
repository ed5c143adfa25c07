"""Products with a normalised adjacency matrix, and polynomials of one. They take and give wide features."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.nn.pytorch.conv.parts.common import can_fuse, plus
from tilesparse.dgl.nn.pytorch.conv.parts.joined import add_product, sum_of_products, unshared
from tilesparse.dgl.ops.kernels import reduce_messages
from tilesparse.dgl.precision import widened, without_autocast
from tilesparse.dgl.relation import Operand, Relation

Operator = Callable[[Tensor], Tensor]  # from features to a new tensor, which is some matrix times them


def square_relation(graph: DGLGraph, *features: Tensor) -> Relation:
    """The edges, for a layer whose sources are its destinations. Each of the features has a row for every node."""
    if not graph.is_homogeneous:
        raise DGLError("the layer needs a homogeneous graph: one type of node and of edge, and not a block")
    relation = graph._relation()
    for each in features:
        relation.checked("v", each)
    return relation


def with_loops(relation: Relation) -> Relation:
    """The edges, and then one to each destination from the source of the same number."""
    nodes = torch.arange(relation.num_dst, dtype=relation.src.dtype, device=relation.src.device)
    src, dst = torch.cat([relation.src, nodes]), torch.cat([relation.dst, nodes])
    return Relation(src, dst, relation.num_src, relation.num_dst)


def at_both_ends(relation: Relation, of_sources: Tensor, of_destinations: Tensor) -> Tensor:
    """For each edge, the product of its source's and its destination's number."""
    return of_sources.index_select(0, relation.src) * of_destinations.index_select(0, relation.dst)


@translated
def normalized_weights(relation: Relation, edge_weight: Tensor, norm: str, eps: float = 0.0) -> Tensor:
    """The weights over their sum at the destination ("right"), the roots of their sums at "both" ends, or "none"."""
    weights = widened(relation.checked("e", edge_weight))
    if weights.ndim != 1:
        raise DGLError(f"only a scalar weight for each edge can be normalised, got shape {tuple(weights.shape)}")
    if norm == "none":
        return weights.clone()
    into = weights.new_full((relation.num_dst,), eps).index_add(0, relation.dst, weights)
    if norm == "right":
        return weights / into.index_select(0, relation.dst)
    if (weights <= 0).any():
        raise DGLError("the norm 'both' takes roots of the edges' weights, so they must be positive")
    out_of = weights.new_full((relation.num_src,), eps).index_add(0, relation.src, weights)
    return weights * at_both_ends(relation, out_of.rsqrt(), into.rsqrt())


def degree_weights(relation: Relation, source_direction: str, dtype: torch.dtype) -> Tensor:
    """One over the roots of each destination's "in" degree, and of each source's "in" or "out" degree."""
    factors = {way: relation.degrees(way).to(dtype).clamp_(min=1).rsqrt_() for way in {source_direction, "in"}}
    return at_both_ends(relation, factors[source_direction], factors["in"])


def weighted_adjacency(relation: Relation, weights: Tensor) -> Operator:
    """With a wide weight for each edge."""
    return lambda features: reduce_messages(relation, "mul", "sum", features, weights.to(features.dtype))


def normalized_adjacency(relation: Relation, edge_weight: Tensor | None, source_direction: str = "in") -> Operator:
    """With `degree_weights`, or with the given weights under the norm "both"."""
    if edge_weight is not None:
        return weighted_adjacency(relation, normalized_weights(relation, edge_weight, "both"))
    return ByDegrees(relation, source_direction)


class ByDegrees:
    """The adjacency matrix with `degree_weights` times a `sign`. The graph keeps it."""

    def __init__(self, relation: Relation, source_direction: str, sign: int = 1) -> None:
        self.relation, self._source_direction, self._sign = relation, source_direction, sign

    @translated
    def __call__(self, features: Tensor) -> Tensor:
        with without_autocast(features):
            return ts.spmm(self.matrix_for(features), features)

    def matrix_for(self, features: Tensor) -> Operand:
        relation, direction, dtype = self.relation, self._source_direction, features.dtype
        operand = relation.operand(features)
        return relation.kept(
            ("by degrees", direction, self._sign, type(operand), dtype),
            lambda: operand.with_values(degree_weights(relation, direction, dtype).mul_(self._sign)),
        )


def convolve(matrix: Operator, h: Tensor, weight: Tensor, root_weight: Tensor | None, bias: Tensor | None) -> Tensor:
    """`matrix(h) @ weight + h @ root_weight + bias`, in one pass where that is possible."""
    if isinstance(matrix, ByDegrees) and can_fuse(matrix.relation, h, weight, bias):
        return ts.graph_conv(matrix.matrix_for(h), h, weight, root_weight=root_weight, bias=bias)
    total = add_product(bias, matrix(h), weight)
    return total if root_weight is None else add_product(total, h, root_weight)


def maps_first(features: Tensor, out_width: int) -> bool:
    """Whether to apply a weight before the matrix, and not after it.

    After the weight the matrix is needed in the backward pass too, which before it constant features are spared.
    """
    passes = 2 if torch.is_grad_enabled() and not features.requires_grad else 1
    return passes * out_width < features.shape[-1]


def polynomial_terms(matrix: Operator, features: Tensor, count: int, *, is_chebyshev: bool) -> list[Tensor]:
    """The matrix's first powers, or its first Chebyshev polynomials, times the features."""
    terms = [features]
    while len(terms) < count:
        product = matrix(terms[-1])
        terms.append((2 * product).sub_(terms[-2]) if is_chebyshev and len(terms) > 1 else product)
    return terms


def polynomial_filter(
    matrix: Operator, features: Tensor, weights: Sequence[Tensor], bias: Tensor | None, *, is_chebyshev: bool
) -> Tensor:
    """The bias, plus each of the `polynomial_terms` times its weight."""
    if len(weights) == 1:
        return add_product(bias, unshared(features), weights[0])
    if maps_first(features, weights[0].shape[1]):
        return _filter_from_the_top(matrix, features, weights, bias, is_chebyshev=is_chebyshev)
    *lower, top = weights
    if is_chebyshev and len(lower) > 1:  # The last term is never formed, so its recurrence goes into the weights.
        lower[-2], top = lower[-2] - top, 2 * top
    terms = polynomial_terms(matrix, unshared(features), len(lower), is_chebyshev=is_chebyshev)
    return sum_of_products(terms[:-1], lower[:-1], convolve(matrix, terms[-1], top, lower[-1], bias))


def _filter_from_the_top(
    matrix: Operator, features: Tensor, weights: Sequence[Tensor], bias: Tensor | None, *, is_chebyshev: bool
) -> Tensor:
    """By Horner's rule or Clenshaw's, which multiply by the matrix at the result's width."""
    mapped = add_product(None, features, torch.cat(list(weights), 1)).chunk(len(weights), -1)
    total, above = mapped[-1], None
    for degree in reversed(range(len(weights) - 1)):
        lower = torch.add(mapped[degree], matrix(total), alpha=2 if is_chebyshev and degree else 1)
        total, above = lower.sub_(above) if is_chebyshev and above is not None else lower, total
    return total if bias is None else plus(total, bias)
