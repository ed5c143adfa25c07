"""GATv2's attention scores."""

from typing import cast

from tilesparse.api.checks.arguments import check_finite
from tilesparse.api.checks.dense import accept_floats
from tilesparse.api.matrix.construct import MatrixLike, operand_of
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.ops.messages.gates import Gatv2Scores


def gatv2_scores(A: MatrixLike, query: TensorT, key: Tensor, weight: Tensor, *, negative_slope: float = 0.2) -> TensorT:
    """GATv2's score of each entry, without an array of entries times width, in the gradient too.

    In each head, entry `(i, j)` gets the dot product of `weight` and `leaky_relu(query[i] + key[j], negative_slope)`.
    `edge_softmax` and `aggregate` make attention of the scores.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        Only its structure is used.
    query : array or tensor of shape (m, heads, d)
    key : array or tensor of shape (n, heads, d)
    weight : array or tensor of shape (heads, d)
    negative_slope : float

    Returns
    -------
    array or tensor of shape (nnz, heads)
        In entry order.

    Examples
    --------
    >>> H = np.array([[[1.0, -2.0]], [[3.0, -3.0]]])
    >>> ts.gatv2_scores(ts.from_coo([0, 0], [0, 1]), H[:1], H, np.ones((1, 2)), negative_slope=0.5)[:, 0]
    array([0. , 1.5])
    """
    precision, (x, y, w) = accept_floats({"query": query, "key": key, "weight": weight}, required=3)
    operand, slope = operand_of(A, precision.framework), check_finite(negative_slope, "negative_slope")
    if w.ndim != 2:
        raise ValueError(f"weight must have shape (heads, d), got {tuple(w.shape)}")
    for name, array, count in (("query", x, operand.shape[0]), ("key", y, operand.shape[1])):
        if tuple(array.shape) != (count, *w.shape):
            expected = f"{(count, *w.shape)}, for the matrix and weight"
            raise ValueError(f"{name} must have shape {expected}, got {tuple(array.shape)}")
    scores = Gatv2Scores(slope).apply(operand, precision.widened(x), precision.widened(y), precision.widened(w))
    return cast(TensorT, precision.result(scores, (operand.nnz, w.shape[0])))
