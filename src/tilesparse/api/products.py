"""Products of a sparse matrix and a dense array."""

from typing import Any

from tilesparse.api.construct import operand_of
from tilesparse.api.dense import multiply, multiply_and_add


def spmm(A: Any, X: Any, *, out: Any = None, alpha: complex = 1, beta: complex = 0) -> Any:
    """`alpha * A @ X + beta * out`, for `X` of shape `(cols, ...)`.

    `A` is a matrix, a plan, or anything that `asmatrix` takes. The result is of the same framework as `X`.
    `out` is returned, and with `beta=0` is not read. It may not overlap an input, nor be given while a gradient
    is being recorded.
    """
    if out is None and type(alpha) is int and type(beta) is int and alpha == 1 and beta == 0:
        return multiply(operand_of(A), X)
    return multiply_and_add(operand_of(A), X, out, alpha, beta)
