"""Products with a normalised adjacency matrix, and polynomials of one. They take and give wide features."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.nn.pytorch.conv.common import plus
from tilesparse.dgl.nn.pytorch.conv.joined import add_product, sum_of_products
from tilesparse.dgl.ops.kernels import on_edges, reduce_messages
from tilesparse.dgl.precision import widened, without_autocast
from tilesparse.dgl.relation import Relation

Operator = Callable[[Tensor], Tensor]  # from features to a new tensor, which is some matrix times them


def square_relation(graph: DGLGraph, *features: Tensor) -> Relation:
    """The edges, for a layer whose sources are its destinations. Each of the features has a row for every node."""
    if not graph.is_homogeneous:
        raise DGLError("the layer needs a homogeneous graph: one type of node and of edge, and not a block")
    relation = graph._relation()
    for each in features:
        if not isinstance(each, Tensor) or each.shape[:1] != (relation.num_dst,):
            got = tuple(each.shape) if isinstance(each, Tensor) else type(each).__name__
            raise DGLError(f"the features must have a row for each of {relation.num_dst} nodes, got {got}")
    return relation


def at_both_ends(relation: Relation, of_sources: Tensor, of_destinations: Tensor) -> Tensor:
    """For each edge, the product of its source's and its destination's number."""
    return of_sources.index_select(0, relation.src) * of_destinations.index_select(0, relation.dst)


@translated
def normalized_weights(relation: Relation, edge_weight: Tensor, norm: str, eps: float = 0.0) -> Tensor:
    """The weights over their sum at the destination ("right"), the roots of their sums at "both" ends, or "none"."""
    weights = widened(on_edges(relation, "e", edge_weight))
    if weights.ndim != 1:
        raise DGLError(f"only a scalar weight for each edge can be normalised, got shape {tuple(weights.shape)}")
    if norm == "none":
        return weights.clone()
    into = ts.scatter(weights, relation.dst, relation.num_dst) + eps
    if norm == "right":
        return weights / into.index_select(0, relation.dst)
    if (weights <= 0).any():
        raise DGLError("the norm 'both' takes roots of the edges' weights, so they must be positive")
    out_of = ts.scatter(weights, relation.src, relation.num_src) + eps
    return weights * at_both_ends(relation, out_of.rsqrt(), into.rsqrt())


def degree_weights(relation: Relation, source_direction: str, dtype: torch.dtype) -> Tensor:
    """One over the roots of each destination's "in" degree, and of each source's "in" or "out" degree."""

    def make() -> Tensor:
        ends = (relation.degrees(direction).to(dtype).clamp(min=1).rsqrt() for direction in (source_direction, "in"))
        return at_both_ends(relation, *ends)

    return relation.kept(("degree weights", source_direction, dtype), make)


def weighted_adjacency(relation: Relation, weights: Tensor) -> Operator:
    """With a wide weight for each edge."""
    return lambda features: reduce_messages(relation, "mul", "sum", features, weights.to(features.dtype))


def normalized_adjacency(relation: Relation, edge_weight: Tensor | None, source_direction: str = "in") -> Operator:
    """With `degree_weights`, or with the given weights under the norm "both"."""
    if edge_weight is not None:
        return weighted_adjacency(relation, normalized_weights(relation, edge_weight, "both"))
    return functools.partial(_propagate, relation, source_direction)


@translated
def _propagate(relation: Relation, source_direction: str, features: Tensor) -> Tensor:
    operand, dtype = relation.operand(features), features.dtype
    matrix = relation.kept(
        ("normalized", source_direction, type(operand), dtype),
        lambda: operand.with_values(degree_weights(relation, source_direction, dtype)),
    )
    with without_autocast(features):
        return ts.spmm(matrix, features)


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
        terms.append(product.lerp_(terms[-2], -1) if is_chebyshev and len(terms) > 1 else product)  # 2 * product - last
    return terms


def polynomial_filter(
    matrix: Operator, features: Tensor, weights: Sequence[Tensor], bias: Tensor | None, *, is_chebyshev: bool
) -> Tensor:
    """The bias, plus each of the `polynomial_terms` times its weight."""
    if len(weights) == 1 or not maps_first(features, weights[0].shape[1]):
        terms = polynomial_terms(matrix, features, len(weights), is_chebyshev=is_chebyshev)
        return sum_of_products(terms, weights, bias)
    # Horner's rule, or Clenshaw's, from the highest term down. It multiplies by the matrix at the result's width.
    mapped = add_product(None, features, torch.cat(list(weights), 1)).chunk(len(weights), -1)
    total, above = mapped[-1], None
    for degree in reversed(range(len(weights) - 1)):
        lower = torch.add(mapped[degree], matrix(total), alpha=2 if is_chebyshev and degree else 1)
        total, above = lower.sub_(above) if is_chebyshev and above is not None else lower, total
    return total if bias is None else plus(total, bias)
