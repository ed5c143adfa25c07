"""The planner's order, for callers who relabel their own data."""

from typing import Any, NamedTuple

from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.frameworks.untraced import untraced
from tilesparse.planning.ordering.reorder import locality_orders


class Reordering(NamedTuple):
    """Permutations of a matrix's rows and columns, as `reorder` returns them.

    Attributes
    ----------
    row_order : array or tensor of shape (m,)
        `row_order[new]` is the row's old id.
    col_order : array or tensor of shape (n,)
        `col_order[new]` is the column's old id.

    Examples
    --------
    >>> orders = ts.reorder(ts.from_coo([0, 1, 2, 3], [2, 3, 0, 1]))
    >>> np.array_equal(orders.row_order, orders.col_order)  # The structure is symmetric.
    True
    """

    row_order: Any
    col_order: Any


@untraced
def reorder(A: MatrixLike) -> Reordering:
    """Find permutations of the rows and columns that make each community contiguous.

    This is the planner's ordering, for renumbering your own data to improve locality. A plan does not need it.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        Only its structure is used.

    Returns
    -------
    Reordering
        `(row_order, col_order)`, each with `order[new] = old`. They are equal if the structure is symmetric.

    Examples
    --------
    >>> A = ts.from_coo([0, 1, 2, 3], [2, 3, 0, 1])  # the edges 0 - 2 and 1 - 3
    >>> ts.submatrix(A, *ts.reorder(A)).matrix.to_dense().tolist()
    [[0.0, 1.0, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0], [0.0, 0.0, 1.0, 0.0]]
    """
    matrix = asmatrix(A)
    return Reordering(*(matrix._spec.indices(order, 0) for order in locality_orders(matrix._operand.compressed().csr)))
