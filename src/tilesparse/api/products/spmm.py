"""Products of a sparse matrix and a dense array."""

from typing import Any

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.matrix.construct import operand_of
from tilesparse.api.matrix.dense_product import multiply, multiply_and_add
from tilesparse.api.messages.aggregate import REDUCTIONS
from tilesparse.frameworks import framework_of
from tilesparse.ops.operand import Operand


def spmm(A: Any, X: Any, *, out: Any = None, alpha: complex = 1, beta: complex = 0, reduce: str = "sum") -> Any:
    """`alpha * A @ X + beta * out`, for `X` of shape `(cols, ...)`.

    `A` is a matrix, a plan, or anything that `asmatrix` takes. The result is of the same framework as `X`.
    `out` is returned, and with `beta=0` is not read. It may not overlap an input, nor be given while a gradient
    is being recorded.

    With `reduce` as "mean", "max" or "min", row `i` takes that of `values[k] * X[j]` over its entries `k = (i, j)`,
    instead of the sum. An empty row gives 0.
    """
    check_choice(reduce, "reduce", REDUCTIONS)
    return _scaled_product(operand_of(A), X, out, alpha, beta, reduce)


def spmv(A: Any, x: Any, *, out: Any = None, alpha: complex = 1, beta: complex = 0) -> Any:
    """`alpha * A @ x + beta * out`, for a vector `x`. All else is as for `spmm`. Plan for it with `width=1`."""
    x = framework_of(x).accept(x, "x")
    if x.shape != ((operand := operand_of(A)).shape[1],):
        raise ValueError(
            f"x must have shape ({operand.shape[1]},) to follow a matrix of shape {operand.shape}, got {tuple(x.shape)}"
        )
    return _scaled_product(operand, x, out, alpha, beta, "sum")


def _scaled_product(operand: Operand, x: Any, out: Any, alpha: complex, beta: complex, reduce: str) -> Any:
    if out is None and type(alpha) is int and type(beta) is int and alpha == 1 and beta == 0 and reduce == "sum":
        return multiply(operand, x)
    return multiply_and_add(operand, x, out, alpha, beta, reduce)
