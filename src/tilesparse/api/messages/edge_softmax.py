"""The softmax over a row's or a column's entries."""

import math
from typing import Literal, cast

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.dense import accept_floats, check_rows, expanded, reshaped
from tilesparse.api.matrix.construct import MatrixLike, operand_of
from tilesparse.formats.tensor import TensorT
from tilesparse.ops.messages.edge_softmax import EdgeSoftmax


def edge_softmax(A: MatrixLike, scores: TensorT, *, over: Literal["row", "col"] = "row") -> TensorT:
    """The softmax of `(nnz, ...)` scores among the entries of each "row" or each "col", for each trailing position."""
    check_choice(over, "over", ("row", "col"))
    precision, [given] = accept_floats({"scores": scores}, required=1)
    operand = operand_of(A, precision.framework)
    check_rows(given, "scores", operand.nnz, "entry of the matrix")
    given = expanded(precision.framework, given, "scores", tuple(given.shape[1:]))
    flat = reshaped(precision.widened(given), (operand.nnz, math.prod(given.shape[1:])))
    weights = EdgeSoftmax().apply(operand if over == "row" else operand.transposed(), flat)
    return cast(TensorT, precision.result(weights, tuple(given.shape)))
