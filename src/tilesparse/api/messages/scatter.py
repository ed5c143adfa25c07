"""Operators on groups of an array's rows that an index gives, in any order."""

from typing import Literal, cast, overload

from tilesparse.api.checks.arguments import check_count
from tilesparse.api.messages.group_reductions import Extremes, GroupReduction, accept_rows, gather_groups, reduce_groups
from tilesparse.api.messages.groups import groups_of
from tilesparse.api.types import Ids
from tilesparse.formats.tensor import Tensor, TensorT


@overload
def scatter(
    values: TensorT,
    index: Ids,
    size: int | None = None,
    *,
    reduce: GroupReduction = ...,
    correction: int = ...,
    return_positions: Literal[False] = ...,
) -> TensorT: ...
@overload
def scatter(
    values: Tensor, index: Ids, size: int | None = None, *, reduce: GroupReduction, return_positions: Literal[True]
) -> Extremes: ...
def scatter(
    values: Tensor,
    index: Ids,
    size: int | None = None,
    *,
    reduce: GroupReduction = "sum",
    correction: int = 1,
    return_positions: bool = False,
) -> Tensor | Extremes:
    """Reduce the rows of an array that share an index. This is `segment_reduce` for unsorted groups.

    Parameters
    ----------
    values : array or tensor of shape (n, ...)
        Integers are added and multiplied in 64 bits. Their mean is float64 in NumPy and float32 for a tensor.
    index : list, array or tensor of integers, of shape (n,)
        Each row's group, from 0 to `size - 1`.
    size : int, optional
        The number of groups. By default the highest index plus one, which a compiled graph cannot read.
    reduce : {"sum", "mean", "mul", "max", "min", "std", "softmax", "log_softmax", "logsumexp"}
        An empty group gives 0. "softmax" and "log_softmax" normalise within each group, and keep the shape of `values`.
    correction : int
        For "std": a group of `k` rows divides by `k - correction`, and gives 0 if that is not positive.
    return_positions : bool
        For "max" and "min": also return the row that gave each number.

    Returns
    -------
    array or tensor of shape (size, ...), or Extremes
        With `return_positions`, the named tuple `(values, positions)`.

    Raises
    ------
    ValueError
        If an index is out of range.

    Examples
    --------
    >>> ts.scatter(np.array([1.0, 2.0, 4.0]), [2, 0, 2])
    array([2., 0., 5.])
    """
    framework, given = accept_rows(values)
    count = size if size is None or framework.is_tracing() else check_count(size, "size", 0)
    groups = groups_of(framework, given, index, "index", count, given.shape[0])
    return reduce_groups(groups, given, reduce, correction, return_positions)


def gather(values: TensorT, index: Ids) -> TensorT:
    """The rows of an array that an index names. Its gradient is `scatter`, with the same bits on every run.

    Parameters
    ----------
    values : array or tensor of shape (groups, ...)
    index : list, array or tensor of integers, of shape (n,)
        Each from 0 to `groups - 1`.

    Returns
    -------
    array or tensor of shape (n, ...)

    Raises
    ------
    ValueError
        If an index is out of range.

    Examples
    --------
    >>> ts.gather(np.array([1.0, 2.0, 4.0]), [2, 0, 2])
    array([4., 1., 4.])
    """
    framework, given = accept_rows(values)
    return cast(TensorT, gather_groups(groups_of(framework, given, index, "index", given.shape[0], None), given))
