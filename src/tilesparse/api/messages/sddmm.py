"""A function of each entry's row and column."""

import math
from typing import Literal, cast

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.dense import accept_floats, check_rows, common_shape, expanded, reshaped
from tilesparse.api.matrix.construct import MatrixLike, operand_of
from tilesparse.backends.contract import BINARY_OPS, BinaryOp
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.ops.messages.aggregate import EdgeCombine, EdgeDot


def sddmm(A: MatrixLike, X: TensorT, Y: TensorT, *, op: Literal["dot"] | BinaryOp = "dot") -> TensorT:
    """For each entry `(i, j)`, in entry order, `op(X[i], Y[j])`. The values of `A` are ignored.

    `X` is `(rows, ...)` and `Y` is `(cols, ...)`, and their trailing axes broadcast. `op` is "dot", which sums over the
    last axis, or "add", "sub", "mul" or "div".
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
