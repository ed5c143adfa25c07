"""A function of each entry's row and column."""

import math
from typing import Any

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.dense import accept_floats, check_rows, common_shape, expanded, reshaped, structure_of
from tilesparse.api.messages.aggregate import OPS
from tilesparse.ops.messages.sddmm import dots, pairs


def sddmm(A: Any, X: Any, Y: Any, *, op: str = "dot") -> Any:
    """For each entry `(i, j)`, in entry order, `op(X[i], Y[j])`. The values of `A` are ignored.

    `X` is `(rows, ...)` and `Y` is `(cols, ...)`, and their trailing axes broadcast. `op` is "dot", which sums over the
    last axis, or "add", "sub", "mul" or "div".
    """
    check_choice(op, "op", ("dot", *OPS))
    dense, (x, y) = accept_floats({"X": X, "Y": Y}, required=2)
    framework, operand = dense.framework, structure_of(dense, A)
    check_rows(x, "X", operand.shape[0], "row of the matrix")
    check_rows(y, "Y", operand.shape[1], "column of the matrix")
    trailing = common_shape({"X": x, "Y": y})
    kept = trailing[:-1] if op == "dot" else trailing
    flat = (math.prod(kept), math.prod(trailing[-1:])) if op == "dot" else (math.prod(kept),)

    def prepared(array: Any, name: str) -> Any:
        is_narrow = op == "dot" and flat[0] == 1 and x.shape[1:] == y.shape[1:]
        is_narrow = is_narrow and framework.type_name(x) == framework.type_name(y) == dense.element
        array = expanded(framework, array if is_narrow else dense.widened(array), name, trailing)
        return reshaped(array, (array.shape[0], *flat))

    left, right = prepared(x, "X"), prepared(y, "Y")
    result = dots(framework, operand, left, right) if op == "dot" else pairs(framework, operand, left, right, op)
    return dense.result(result, (operand.nnz, *kept))
