"""Operators on groups of an array's rows."""

import math
from typing import cast

import numpy as np

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.dense import Precision, accept_floats, accept_together, expanded, reshaped
from tilesparse.api.checks.exact_sums import integer_sum_type
from tilesparse.api.checks.promotion import is_exact
from tilesparse.api.messages.groups import groups_of
from tilesparse.api.types import Ids
from tilesparse.backends.contract import REDUCTIONS, Reduction
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.ops.messages.aggregate import aggregate
from tilesparse.ops.messages.segment_mm import SegmentMm


def segment_reduce(values: TensorT, indptr: Ids, *, reduce: Reduction = "sum") -> TensorT:
    """Reduce contiguous segments of an array's first axis.

    Parameters
    ----------
    values : array or tensor of shape (n, ...)
        Integers are summed exactly, in 64 bits. Their mean is float64 in NumPy and float32 for a tensor.
    indptr : list, array or tensor of integers, of shape (segments + 1,)
        Segment `s` is `values[indptr[s]:indptr[s + 1]]`. The pointers run from 0 to `n` and never decrease.
    reduce : {"sum", "mean", "max", "min"}
        An empty segment gives 0.

    Returns
    -------
    array or tensor of shape (segments, ...)

    Examples
    --------
    >>> ts.segment_reduce(np.array([1.0, 2.0, 4.0]), [0, 2, 2, 3])
    array([3., 0., 4.])
    """
    check_choice(reduce, "reduce", REDUCTIONS)
    framework, [given] = accept_together({"values": values}, required=1)
    if not given.ndim:
        raise ValueError("values must have an axis to reduce, got shape ()")
    element, trailing = framework.type_name(given), tuple(given.shape[1:])
    groups, given = groups_of(framework, given, indptr, "indptr"), expanded(framework, given, "values", trailing)
    flip = 0
    if not is_exact(element):
        precision, _ = accept_floats({"values": given})
        numbers = precision.widened(given)
    elif reduce == "mean":
        precision = Precision(framework, "float64" if framework.NAME == "numpy" else "float32")
        numbers = precision.widened(given)
    else:
        summed = "int64" if element == "bool" else integer_sum_type(given)
        precision = Precision(framework, summed if reduce == "sum" else element)
        numbers = framework.cast(given, "int64")
        flip = np.iinfo(np.int64).min if element == "uint64" and reduce != "sum" else 0

    def reduced(array: Tensor) -> Tensor:
        return aggregate(groups, None, reshaped(array, (given.shape[0], math.prod(trailing))), reduce=reduce)

    found = reduced(numbers + flip if flip else numbers)
    if flip:  # Flipping the sign bit made int64 compare as uint64. Flip it back, except in an empty segment's 0.
        ones = framework.ones((given.shape[0], 1), "int64", framework.device_of(given))
        found = framework.xp.where(aggregate(groups, None, ones) == 0, 0, found + flip)
    return cast(TensorT, precision.result(found, (groups.shape[0], *trailing)))


def segment_mm(X: TensorT, W: Tensor, indptr: Ids) -> TensorT:
    """Multiply each contiguous segment of rows by its own weight matrix.

    Parameters
    ----------
    X : array or tensor of shape (n, a)
    W : array or tensor of shape (segments, a, b)
    indptr : list, array or tensor of integers, of shape (segments + 1,)
        `X[indptr[s]:indptr[s + 1]]` is multiplied by `W[s]`. The pointers run from 0 to `n` and never decrease.

    Returns
    -------
    array or tensor of shape (n, b)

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
    X : array or tensor of shape (n, a)
    W : array or tensor of shape (r, a, b)
    index : list, array or tensor of integers, of shape (n,)
        Each from 0 to `r - 1`, in any order.

    Returns
    -------
    array or tensor of shape (n, b)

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
    if x.ndim != 2 or w.ndim != 3 or x.shape[1] != w.shape[1]:
        raise ValueError(
            f"X and W must have shapes (n, a) and (matrices, a, b), got {tuple(x.shape)} and {tuple(w.shape)}"
        )
    groups = groups_of(precision.framework, x, ids, name, w.shape[0])
    product = SegmentMm().apply(groups, precision.widened(x), precision.widened(w))
    return cast(TensorT, precision.result(product, (x.shape[0], w.shape[2])))
