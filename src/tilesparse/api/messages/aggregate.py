"""Each row's reduction of its entries' messages."""

import math
from typing import cast, overload

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.dense import (
    accept_floats,
    aligned,
    check_rows,
    common_shape,
    expanded,
    reshaped,
)
from tilesparse.api.matrix.construct import MatrixLike, operand_of
from tilesparse.backends.contract import BINARY_OPS, REDUCTIONS, BinaryOp, Reduction
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.ops.messages import aggregate as ops
from tilesparse.ops.messages.outer import OuterSum


@overload
def aggregate(
    A: MatrixLike, X: TensorT, E: Tensor | None = None, *, op: BinaryOp = ..., reduce: Reduction = ...
) -> TensorT: ...
@overload
def aggregate(
    A: MatrixLike, X: TensorT | None = None, E: TensorT | None = None, *, op: BinaryOp = ..., reduce: Reduction = ...
) -> TensorT: ...
def aggregate(
    A: MatrixLike,
    X: TensorT | None = None,
    E: Tensor | None = None,
    *,
    op: BinaryOp = "mul",
    reduce: Reduction = "sum",
) -> TensorT:
    """Reduce the messages along each row's entries (generalised SpMM).

    Row `i` of the result reduces `op(X[j], E[k])` over the entries `k = (i, j)`. If only one of `X` and `E` is given,
    it is the message. Their trailing axes broadcast.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        Only its structure is used. To weight by its values, use `spmm`.
    X : array or tensor of shape (n, ...), optional
        Features of the columns, which are the source nodes.
    E : array or tensor of shape (nnz, ...), optional
        Features of the entries, in entry order.
    op : {"mul", "add", "sub", "div"}
        How `X[j]` and `E[k]` are combined, in that order.
    reduce : {"sum", "mean", "max", "min"}
        An empty row gives 0. In a tie, the gradient goes to the lowest entry id.

    Returns
    -------
    array or tensor of shape (m, ...)

    Examples
    --------
    >>> A = ts.from_edge_index([[0, 1, 1], [2, 2, 0]])  # 0 -> 2, 1 -> 2 and 1 -> 0
    >>> X = np.array([[1.0, 5.0], [3.0, 2.0], [0.0, 4.0]])
    >>> ts.aggregate(A, X, reduce="max")
    array([[3., 2.],
           [0., 0.],
           [3., 5.]])
    """
    check_choice(op, "op", BINARY_OPS)
    check_choice(reduce, "reduce", REDUCTIONS)
    if X is None and E is None:
        raise ValueError("aggregate needs X, E or both, got neither")
    precision, (x, e) = accept_floats({"X": X, "E": E})
    framework, operand = precision.framework, operand_of(A, precision.framework)
    if x is not None:
        check_rows(x, "X", operand.shape[1], "column of the matrix")
    if e is not None:
        check_rows(e, "E", operand.nnz, "entry of the matrix")
    trailing = common_shape({name: array for name, array in (("X", x), ("E", e)) if array is not None})

    # The kernels take X as (n, heads, depth) and E as (nnz, heads). So the trailing axes along which E varies are
    # flattened into heads, and the others into depth, after a permutation if the two kinds are interleaved.
    varying = aligned(() if e is None else tuple(e.shape[1:]), len(trailing))
    head_axes = [axis for axis, size in enumerate(varying) if size != 1]
    order = head_axes + [axis for axis, size in enumerate(varying) if size == 1]
    is_permuted = any(trailing[axis] != 1 and varying[axis] == 1 for axis in range(head_axes[-1] if head_axes else 0))
    heads, depth = math.prod(varying), math.prod([trailing[axis] for axis in order[len(head_axes) :]])
    e = None if e is None else reshaped(e, (operand.nnz, heads))
    element = precision.element if reduce == "sum" and ops.is_product(x, e, op, reduce) else None
    x, e = (
        array if array is None else framework.cast(array, element) if element else precision.widened(array)
        for array in (x, e)
    )
    is_shared = x is not None and heads > 1 and math.prod(x.shape[1:]) == depth > 1  # One vector serves every head.
    if x is not None and e is not None and is_shared and op == "mul" and reduce in ("sum", "mean"):
        result = OuterSum().apply(operand, reshaped(x, (operand.shape[1], depth)), e)
        result = ops.over_row_counts(operand, result) if reduce == "mean" else result
    else:
        if x is not None:
            x = expanded(framework, x, "X", trailing)
            x = framework.permute(x, [0, *[axis + 1 for axis in order]]) if is_permuted else x
            x = reshaped(x, (operand.shape[1], heads, depth))
        result = ops.aggregate(operand, x, e, op, reduce)
    if is_permuted:
        result = result.reshape(operand.shape[0], *[trailing[axis] for axis in order])
        result = framework.contiguous(
            framework.permute(result, [0, *[order.index(axis) + 1 for axis in range(len(order))]])
        )
    return cast(TensorT, precision.result(result, (operand.shape[0], *trailing)))
