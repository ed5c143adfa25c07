"""What `scatter` and `segment_reduce` compute once they have their groups, and likewise the two gathers."""

import math
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np

from tilesparse.api.checks.arguments import check_choice, check_count
from tilesparse.api.checks.dense import Precision, accept_floats, accept_together, expanded, reshaped
from tilesparse.api.checks.exact_sums import integer_sum_type
from tilesparse.api.checks.promotion import is_exact
from tilesparse.backends.contract import Fold
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.autodiff import as_tuple
from tilesparse.ops.messages.edge_softmax import EdgeSoftmax
from tilesparse.ops.messages.scatter import Scatter, gather, group_sizes, scatter
from tilesparse.ops.operand import Operand

GroupReduction = Literal["sum", "mean", "mul", "max", "min", "std", "softmax", "log_softmax", "logsumexp"]
_REDUCTIONS, _EXACT, _EXTREMES = get_args(GroupReduction), ("sum", "mul", "max", "min"), ("max", "min")


class Extremes(NamedTuple):
    """The result of `scatter` or `segment_reduce` with `return_positions=True`.

    Attributes
    ----------
    values : array or tensor of shape (groups, ...)
        The maxima or minima.
    positions : array or tensor of int64, of the same shape
        The row that gave each: the first in a tie, and -1 in an empty group.

    Examples
    --------
    >>> ts.scatter(np.array([1.0, 5.0, 2.0]), [0, 0, 2], reduce="max", return_positions=True).positions
    array([ 1, -1,  2])
    """

    values: Any
    positions: Any


def accept_rows(values: object) -> tuple[Framework, Tensor]:
    """The argument `values`, as an array that has a first axis."""
    framework, [given] = accept_together({"values": values}, required=1)
    if not given.ndim:
        raise ValueError("values must have an axis to reduce, got shape ()")
    return framework, expanded(framework, given, "values", tuple(given.shape[1:]))


def reduce_groups(
    groups: Operand, given: Tensor, reduce: GroupReduction, correction: int, return_positions: bool
) -> Tensor | Extremes:
    check_choice(reduce, "reduce", _REDUCTIONS)
    check_choice(return_positions, "return_positions", (False, True) if reduce in _EXTREMES else (False,))
    precision, numbers = _widened(given, reduce)
    framework, trailing = precision.framework, tuple(given.shape[1:])
    shape = (groups.nnz if reduce in ("softmax", "log_softmax") else groups.shape[0], *trailing)
    if reduce in _EXTREMES and (return_positions or precision.element == "uint64"):
        flip = np.iinfo(np.int64).min if precision.element == "uint64" else 0  # so that int64 compares as uint64
        found, argmax = as_tuple(
            Scatter(cast(Fold, reduce), True).record(groups, (numbers + flip if flip else numbers,))
        )
        positions = framework.cast(argmax, "int64") if groups.nnz else framework.cast(argmax, "int64") - 1
        found = precision.result(framework.xp.where(positions < 0, 0, found + flip) if flip else found, shape)
        return Extremes(found, reshaped(positions, shape)) if return_positions else cast(Tensor, found)
    if reduce in (*_EXACT, "mean"):
        found = scatter(groups, numbers, cast(Fold, reduce))
    elif framework is NUMPY:
        with np.errstate(all="ignore"):
            found = _composed(groups, numbers, reduce, correction)
    else:
        found = _composed(groups, numbers, reduce, correction)
    return cast(Tensor, precision.result(found, shape))


def gather_groups(groups: Operand, given: Tensor) -> Tensor:
    precision, numbers = _widened(given, "max")
    return cast(Tensor, precision.result(gather(groups, numbers), (groups.nnz, *given.shape[1:])))


def _widened(given: Tensor, reduce: GroupReduction) -> tuple[Precision, Tensor]:
    """The result's type, and the values as the 2-D array that the kernels take."""
    framework, flat = framework_of(given), reshaped(given, (given.shape[0], math.prod(given.shape[1:])))
    element = framework.type_name(given)
    if not is_exact(element):
        precision = accept_floats({"values": given})[0]
    elif reduce not in _EXACT:
        precision = Precision(framework, "float64" if framework is NUMPY else "float32")
    else:
        wide = "int64" if element == "bool" else integer_sum_type(given)
        return Precision(framework, element if reduce in _EXTREMES else wide), framework.cast(flat, "int64")
    return precision, precision.widened(flat)


def _composed(groups: Operand, numbers: Tensor, reduce: GroupReduction, correction: int) -> Tensor:
    framework = framework_of(numbers)
    xp = framework.xp
    if reduce == "softmax":
        return EdgeSoftmax().apply(groups, numbers)
    if reduce == "std":
        deviations = numbers - gather(groups, scatter(groups, numbers, "mean"))
        freedom = group_sizes(groups, numbers) - check_count(correction, "correction", 0)
        variances = scatter(groups, deviations * deviations) / xp.where(freedom < 1, 1, freedom)
        is_zero = xp.where(freedom < 1, 0, variances) == 0  # The square root has no derivative there.
        return xp.where(is_zero, 0, xp.sqrt(xp.where(is_zero, 1, variances)))
    peaks = scatter(groups, framework.detached(numbers), "max")
    peaks = xp.where(peaks - peaks == 0, peaks, 0)  # An infinite shift would give NaN.
    shifted = numbers - gather(groups, peaks)
    logs = xp.log(xp.where(group_sizes(groups, numbers) == 0, 1, scatter(groups, xp.exp(shifted))))
    return logs + peaks if reduce == "logsumexp" else shifted - gather(groups, logs)
