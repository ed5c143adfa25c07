"""The softmax over a row's or a column's entries."""

import math
from typing import Literal, cast

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.dense import accept_floats, check_rows, expanded, reshaped
from tilesparse.api.matrix.construct import MatrixLike, operand_of
from tilesparse.formats.tensor import TensorT
from tilesparse.ops.messages.edge_softmax import EdgeSoftmax


def edge_softmax(A: MatrixLike, scores: TensorT, *, over: Literal["row", "col"] = "row") -> TensorT:
    """Softmax of per-entry scores within each row, or each column, of a sparse matrix.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        Only its structure is used.
    scores : array or tensor of shape (nnz, ...)
        In entry order. Each trailing position, such as a head, is normalised separately. A score of minus infinity
        gets the weight 0, provided that its row has a finite one.
    over : {"row", "col"}
        With `from_edge_index`, a row holds the edges into one node.

    Returns
    -------
    array or tensor of the shape of `scores`

    Examples
    --------
    >>> ts.edge_softmax(ts.from_coo([0, 0, 1], [0, 1, 1]), np.zeros(3))
    array([0.5, 0.5, 1. ])
    """
    check_choice(over, "over", ("row", "col"))
    precision, [given] = accept_floats({"scores": scores}, required=1)
    operand = operand_of(A, precision.framework)
    check_rows(given, "scores", operand.nnz, "entry of the matrix")
    given = expanded(precision.framework, given, "scores", tuple(given.shape[1:]))
    flat = reshaped(precision.widened(given), (operand.nnz, math.prod(given.shape[1:])))
    weights = EdgeSoftmax().apply(operand if over == "row" else operand.transposed(), flat)
    return cast(TensorT, precision.result(weights, tuple(given.shape)))
