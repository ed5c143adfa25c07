"""A function of each entry's row and column."""

import math
from typing import Literal, cast

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.dense import accept_floats, check_rows, common_shape, expanded, reshaped
from tilesparse.api.matrix.construct import MatrixLike, operand_of
from tilesparse.backends.contract import BINARY_OPS, BinaryOp
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.ops.messages.aggregate import EdgeCombine, EdgeDot


def sddmm(A: MatrixLike, X: TensorT, Y: Tensor, *, op: Literal["dot"] | BinaryOp = "dot") -> TensorT:
    """Combine row and column features at each entry (sampled dense-dense matrix product, SDDMM).

    Entry `(i, j)` gets `op(X[i], Y[j])`. The trailing axes of `X` and `Y` broadcast.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        Only its structure is used: the result is not scaled by its values.
    X : array or tensor of shape (m, ...)
        Features of the rows.
    Y : array or tensor of shape (n, ...)
        Features of the columns.
    op : {"dot", "add", "sub", "mul", "div"}
        "dot" multiplies and sums over the last axis. For two vectors it only multiplies.

    Returns
    -------
    array or tensor of shape (nnz, ...)
        In entry order. With "dot", the last axis is removed.

    Examples
    --------
    >>> X = np.array([[1.0, 2.0], [3.0, 4.0]])
    >>> ts.sddmm(ts.from_coo([0, 0, 1], [0, 1, 1]), X, X)
    array([ 5., 11., 25.])
    """
    check_choice(op, "op", ("dot", *BINARY_OPS))
    precision, (x, y) = accept_floats({"X": X, "Y": Y}, required=2)
    framework, operand = precision.framework, operand_of(A, precision.framework)
    check_rows(x, "X", operand.shape[0], "row of the matrix")
    check_rows(y, "Y", operand.shape[1], "column of the matrix")
    trailing = common_shape({"X": x, "Y": y})
    outer = trailing[:-1] if op == "dot" else trailing
    flat = (math.prod(outer), math.prod(trailing[-1:])) if op == "dot" else (math.prod(outer),)

    def prepared(array: Tensor, name: str) -> Tensor:
        is_narrow = op == "dot" and flat[0] == 1 and x.shape[1:] == y.shape[1:]
        is_narrow = is_narrow and framework.type_name(x) == framework.type_name(y) == precision.element
        array = expanded(framework, array if is_narrow else precision.widened(array), name, trailing)
        return reshaped(array, (array.shape[0], *flat))

    left, right = prepared(x, "X"), prepared(y, "Y")
    result = EdgeDot().apply(operand, left, right) if op == "dot" else EdgeCombine(op).apply(operand, left, right)
    return cast(TensorT, precision.result(result, (operand.nnz, *outer)))
