"""The softmax over a row's or a column's entries."""

import math
from typing import Any

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.dense import accept_floats, check_rows, expanded, reshaped, structure_of
from tilesparse.ops.messages import edge_softmax as ops


def edge_softmax(A: Any, scores: Any, *, over: str = "row") -> Any:
    """The softmax of `(nnz, ...)` scores among the entries of each "row" or each "col", for each trailing position."""
    check_choice(over, "over", ("row", "col"))
    dense, [given] = accept_floats({"scores": scores}, required=1)
    operand = structure_of(dense, A)
    check_rows(given, "scores", operand.nnz, "entry of the matrix")
    given = expanded(dense.framework, given, "scores", tuple(given.shape[1:]))
    flat = reshaped(dense.widened(given), (operand.nnz, math.prod(given.shape[1:])))
    weights = ops.edge_softmax(dense.framework, operand if over == "row" else operand.transposed(), flat)
    return dense.result(weights, tuple(given.shape))
