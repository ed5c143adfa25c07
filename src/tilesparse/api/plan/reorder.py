"""The planner's order, for callers who relabel their own data."""

from typing import Any, NamedTuple

from tilesparse.api.matrix.construct import asmatrix
from tilesparse.frameworks.untraced import untraced
from tilesparse.planning.ordering.reorder import locality_orders


class Reordering(NamedTuple):
    """Two permutations, each with `order[new] = old`."""

    row_order: Any
    col_order: Any


@untraced
def reorder(A: Any) -> Reordering:
    """Orders of the rows and columns in which communities are contiguous. A symmetric structure gets one for both."""
    matrix = asmatrix(A)
    return Reordering(*(matrix._home.indices(order, 0) for order in locality_orders(matrix._operand.compressed().csr)))
