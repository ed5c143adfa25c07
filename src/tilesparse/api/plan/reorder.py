"""The planner's order, for callers who relabel their own data."""

from typing import Any, NamedTuple

from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.frameworks.untraced import untraced
from tilesparse.planning.ordering.reorder import locality_orders


class Reordering(NamedTuple):
    """Two permutations, each with `order[new] = old`."""

    row_order: Any
    col_order: Any


@untraced
def reorder(A: MatrixLike) -> Reordering:
    """Orders of the rows and columns in which communities are contiguous. A symmetric structure gets one for both."""
    matrix = asmatrix(A)
    return Reordering(*(matrix._spec.indices(order, 0) for order in locality_orders(matrix._operand.compressed().csr)))
