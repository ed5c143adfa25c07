"""The fused layer of graph convolutions."""

from typing import Literal, cast

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.dense import Precision, accept_floats
from tilesparse.api.checks.promotion import promote_types
from tilesparse.api.matrix.construct import MatrixLike, operand_of
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.frameworks import NUMPY
from tilesparse.ops.products import graph_conv as ops


def graph_conv(
    A: MatrixLike,
    X: TensorT,
    weight: TensorT,
    *,
    root_weight: TensorT | None = None,
    bias: TensorT | None = None,
    activation: Literal["relu"] | None = None,
    reduce: Literal["sum", "mean"] = "sum",
) -> TensorT:
    """A layer of GCN or GraphSAGE, fused: `activation(A @ X @ weight + X[:m] @ root_weight + bias)`.

    It multiplies by `weight` first where that is less work, as it is for a square `A` and a layer that narrows.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        A row holds the edges into one node. For GCN, use `gcn_norm(A)`.
    X : array or tensor of shape (n, in)
    weight : array or tensor of shape (in, out)
    root_weight : array or tensor of shape (in, out), optional
        Maps each node's own features. Those are the first `m` rows of `X`, as in a sampled block.
    bias : array or tensor of shape (out,), optional
    activation : {None, "relu"}
    reduce : {"sum", "mean"}
        How row `i` combines `values[k] * X[j]` over its entries `k = (i, j)`. An empty row gives 0.

    Returns
    -------
    array or tensor of shape (m, out)
        Half types are computed in float32 and rounded once. Gradients reach every tensor, and live values.

    Examples
    --------
    >>> A = ts.from_edge_index([[0, 1], [1, 0]])
    >>> X, weight = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([[1.0], [1.0]])
    >>> ts.graph_conv(A, X, weight, root_weight=-weight, bias=np.array([0.5]), activation="relu")
    array([[4.5],
           [0. ]])
    """
    check_choice(activation, "activation", (None, "relu"))
    check_choice(reduce, "reduce", ("sum", "mean"))
    named = {"X": X, "weight": weight, "root_weight": root_weight, "bias": bias}
    precision, arrays = accept_floats(named, required=2, is_matmul=True)
    operand = operand_of(A, precision.framework)
    _check_shapes(operand.shape, *arrays)
    values = None if operand.live is None else operand.live.compute()
    value_type = operand.value_type(values)
    if value_type in ("complex64", "complex128"):
        raise TypeError(f"A must have real values, got {value_type}")
    if precision.framework is NUMPY and value_type is not None:
        precision = Precision(NUMPY, promote_types(value_type, precision.element))
    optional = [None if array is None else precision.widened(array) for array in arrays[2:]]
    inputs = ops.Inputs(values, precision.widened(arrays[0]), precision.widened(arrays[1]), *optional)
    result = ops.graph_conv(operand, inputs, is_mean=reduce == "mean", has_relu=activation == "relu")
    return cast(TensorT, precision.result(result, tuple(result.shape)))


def _check_shapes(
    shape: tuple[int, int], x: Tensor, weight: Tensor, root_weight: Tensor | None, bias: Tensor | None
) -> None:
    if x.ndim != 2 or x.shape[0] != shape[1]:
        raise ValueError(f"X must have shape ({shape[1]}, in) for a matrix of shape {shape}, got {tuple(x.shape)}")
    if weight.ndim != 2 or weight.shape[0] != x.shape[1]:
        raise ValueError(f"weight must have shape ({x.shape[1]}, out) to follow X, got {tuple(weight.shape)}")
    if root_weight is not None and tuple(root_weight.shape) != tuple(weight.shape):
        raise ValueError(f"root_weight must have weight's shape {tuple(weight.shape)}, got {tuple(root_weight.shape)}")
    if root_weight is not None and shape[0] > shape[1]:
        raise ValueError(f"root_weight needs a row of X for each row of the matrix, got a matrix of shape {shape}")
    if bias is not None and tuple(bias.shape) != (weight.shape[1],):
        raise ValueError(f"bias must have shape ({weight.shape[1]},), got {tuple(bias.shape)}")
