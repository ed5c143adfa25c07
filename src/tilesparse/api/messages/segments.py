"""Operators on groups of an array's rows."""

from typing import Literal, cast, overload

from tilesparse.api.checks.arguments import check_count
from tilesparse.api.checks.dense import accept_floats
from tilesparse.api.messages.group_reductions import Extremes, GroupReduction, accept_rows, gather_groups, reduce_groups
from tilesparse.api.messages.groups import groups_of
from tilesparse.api.types import Ids
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.ops.messages.segment_mm import SegmentMm


@overload
def segment_reduce(
    values: TensorT,
    indptr: Ids,
    *,
    reduce: GroupReduction = ...,
    correction: int = ...,
    return_positions: Literal[False] = ...,
) -> TensorT: ...
@overload
def segment_reduce(
    values: Tensor, indptr: Ids, *, reduce: GroupReduction, return_positions: Literal[True]
) -> Extremes: ...
def segment_reduce(
    values: Tensor, indptr: Ids, *, reduce: GroupReduction = "sum", correction: int = 1, return_positions: bool = False
) -> Tensor | Extremes:
    """Reduce contiguous segments of an array's first axis.

    Parameters
    ----------
    values : array or tensor of shape (n, ...)
        Integers are added and multiplied in 64 bits. Their mean is float64 in NumPy and float32 for a tensor.
    indptr : list, array or tensor of integers, of shape (segments + 1,)
        Segment `s` is `values[indptr[s]:indptr[s + 1]]`. The pointers run from 0 to `n` and never decrease.
    reduce : {"sum", "mean", "mul", "max", "min", "std", "softmax", "log_softmax", "logsumexp"}
        An empty segment gives 0. "softmax" and "log_softmax" keep the shape of `values`.
    correction : int
        For "std", as in `scatter`.
    return_positions : bool
        For "max" and "min": also return the row that gave each number.

    Returns
    -------
    array or tensor of shape (segments, ...), or Extremes
        With `return_positions`, the named tuple `(values, positions)`.

    Examples
    --------
    >>> ts.segment_reduce(np.array([1.0, 2.0, 4.0]), [0, 2, 2, 3])
    array([3., 0., 4.])
    """
    framework, given = accept_rows(values)
    groups = groups_of(framework, given, indptr, "indptr", None, given.shape[0])
    return reduce_groups(groups, given, reduce, correction, return_positions)


def segment_gather(values: TensorT, indptr: Ids, size: int | None = None) -> TensorT:
    """Repeat each segment's row for every member of the segment. Its gradient is `segment_reduce`.

    Parameters
    ----------
    values : array or tensor of shape (segments, ...)
    indptr : list, array or tensor of integers, of shape (segments + 1,)
        Rows `indptr[s]` up to `indptr[s + 1]` of the result are `values[s]`. They start at 0 and never decrease.
    size : int, optional
        The last pointer, which a compiled graph cannot read.

    Returns
    -------
    array or tensor of shape (size, ...)

    Examples
    --------
    >>> ts.segment_gather(np.array([1.0, 2.0, 4.0]), [0, 2, 2, 3])
    array([1., 1., 4.])
    """
    framework, given = accept_rows(values)
    count = size if size is None or framework.is_tracing() else check_count(size, "size", 0)
    return cast(TensorT, gather_groups(groups_of(framework, given, indptr, "indptr", given.shape[0], count), given))


def segment_mm(X: TensorT, W: Tensor, indptr: Ids) -> TensorT:
    """Multiply each contiguous segment of rows by its own weight matrix.

    Parameters
    ----------
    X : array or tensor of shape (n, a) or (n, heads, a)
    W : array or tensor of shape (segments, a, b) or (segments, heads, a, b)
        With heads, each has a matrix of its own, like the blocks of a block-diagonal one.
    indptr : list, array or tensor of integers, of shape (segments + 1,)
        `X[indptr[s]:indptr[s + 1]]` is multiplied by `W[s]`. The pointers run from 0 to `n` and never decrease.

    Returns
    -------
    array or tensor of shape (n, b) or (n, heads, b)

    Examples
    --------
    >>> W = np.stack([np.eye(2), 10 * np.eye(2)])
    >>> ts.segment_mm(np.ones((3, 2)), W, [0, 2, 3])
    array([[ 1.,  1.],
           [ 1.,  1.],
           [10., 10.]])
    """
    return _multiply(X, W, indptr, "indptr")


def gather_mm(X: TensorT, W: Tensor, index: Ids) -> TensorT:
    """Multiply each row by the weight matrix that an index chooses: `X[i] @ W[index[i]]`.

    Parameters
    ----------
    X : array or tensor of shape (n, a) or (n, heads, a)
    W : array or tensor of shape (r, a, b) or (r, heads, a, b)
        With heads, each has a matrix of its own.
    index : list, array or tensor of integers, of shape (n,)
        Each from 0 to `r - 1`, in any order.

    Returns
    -------
    array or tensor of shape (n, b) or (n, heads, b)

    Raises
    ------
    ValueError
        If an index is out of range.

    Examples
    --------
    >>> W = np.stack([np.eye(2), 10 * np.eye(2)])
    >>> ts.gather_mm(np.ones((3, 2)), W, [1, 0, 1])
    array([[10., 10.],
           [ 1.,  1.],
           [10., 10.]])
    """
    return _multiply(X, W, index, "index")


def _multiply(X: TensorT, W: Tensor, ids: Ids, name: str) -> TensorT:
    precision, (x, w) = accept_floats({"X": X, "W": W}, required=2, is_matmul=True)
    if x.ndim not in (2, 3) or tuple(x.shape[1:]) != tuple(w.shape[1:-1]):
        shapes = "(n, a) and (matrices, a, b), or (n, heads, a) and (matrices, heads, a, b)"
        raise ValueError(f"X and W must have shapes {shapes}, got {tuple(x.shape)} and {tuple(w.shape)}")
    groups = groups_of(precision.framework, x, ids, name, w.shape[0], x.shape[0])
    product = SegmentMm().apply(groups, precision.widened(x), precision.widened(w))
    return cast(TensorT, precision.result(product, (*x.shape[:-1], w.shape[-1])))
