"""Products of a sparse matrix and a dense array."""

from typing import Any

from tilesparse.api.construct import operand_of
from tilesparse.api.dense import multiply, multiply_and_add
from tilesparse.frameworks import framework_of
from tilesparse.ops.operand import Operand


def spmm(A: Any, X: Any, *, out: Any = None, alpha: complex = 1, beta: complex = 0) -> Any:
    """`alpha * A @ X + beta * out`, for `X` of shape `(cols, ...)`.

    `A` is a matrix, a plan, or anything that `asmatrix` takes. The result is of the same framework as `X`.
    `out` is returned, and with `beta=0` is not read. It may not overlap an input, nor be given while a gradient
    is being recorded.
    """
    return _scaled_product(operand_of(A), X, out, alpha, beta)


def spmv(A: Any, x: Any, *, out: Any = None, alpha: complex = 1, beta: complex = 0) -> Any:
    """`alpha * A @ x + beta * out`, for a vector `x`. All else is as for `spmm`. Plan for it with `width=1`."""
    x = framework_of(x).accept(x, "x")
    if x.shape != ((operand := operand_of(A)).shape[1],):
        raise ValueError(
            f"x must have shape ({operand.shape[1]},) to follow a matrix of shape {operand.shape}, got {tuple(x.shape)}"
        )
    return _scaled_product(operand, x, out, alpha, beta)


def _scaled_product(operand: Operand, x: Any, out: Any, alpha: complex, beta: complex) -> Any:
    if out is None and type(alpha) is int and type(beta) is int and alpha == 1 and beta == 0:
        return multiply(operand, x)
    return multiply_and_add(operand, x, out, alpha, beta)
