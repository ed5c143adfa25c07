"""Sums and scalings of a matrix's values. They run in the values' framework, so that it can differentiate them."""

import functools
import operator
import typing

import numpy as np

from tilesparse.api.checks.arguments import check_count, check_number
from tilesparse.api.checks.promotion import Operation, is_exact, promote_types, scaled
from tilesparse.api.types import Scalar
from tilesparse.backends.cpu.operands import concatenated
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, convert_like, framework_of, is_sparse
from tilesparse.frameworks.adapter import FLOAT_TYPES, HALF_TYPES, sum_type_name
from tilesparse.frameworks.mindspore.fallbacks import needs_numpy, through_numpy
from tilesparse.ops.live import Live, hold
from tilesparse.ops.messages.scatter import UnsortedGroups, scatter
from tilesparse.ops.operand import Operand
from tilesparse.ops.products.spmm import spmm
from tilesparse.ops.structure import Structure


def ones_like(model: Tensor, count: int) -> Tensor:
    """A vector of ones with the framework, type and device of `model`."""
    framework = framework_of(model)
    return framework.ones((count,), framework.type_name(model), framework.device_of(model))


def row_sums(operand: Operand, values: Tensor) -> Tensor:
    """Each row's sum of `values`, in their type."""
    framework = framework_of(values)
    if needs_numpy(values) or (framework is not NUMPY and framework.type_name(values) not in FLOAT_TYPES):
        return through_numpy(lambda numbers: row_sums(operand, numbers), values)
    if isinstance(values, np.ndarray) and values.dtype.char in "fd" and (rows := operand.unsorted_rows()) is not None:
        groups = typing.cast(Operand, UnsortedGroups(rows, operand.shape[0]))
        return scatter(groups, values.reshape(-1, 1)).reshape(-1)
    ones = framework.xp.broadcast_to(ones_like(values, 1), (operand.shape[1], 1))
    sums: Tensor = spmm(framework, operand, values, ones)[:, 0]
    return sums


def _binning_pattern(bins: Array, count: int) -> Operand:
    """A pattern of `count` rows with entry `k` in row `bins[k]`. Its `row_sums` are a scatter-add by bin."""
    return Operand.of(Structure((count, 1), (bins.astype(np.int32), np.zeros(len(bins), np.int32))), None)


def total(operand: Operand, axis: int | None, values: Tensor) -> Tensor:
    """Sums along an axis, or of everything. Integers and booleans are summed in 64 bits, as NumPy does."""
    if needs_numpy(values):
        return through_numpy(lambda numbers: total(operand, axis, numbers), values)
    framework = framework_of(values)
    element = framework.type_name(values)
    if is_exact(element):
        values = framework.cast(values, "uint64" if element[0] == "u" and framework is NUMPY else "int64")
    if axis is not None:
        along_rows = check_count(axis, "axis", -2, 1) % 2
        return row_sums(operand if along_rows else operand.transposed(), values)
    if element in HALF_TYPES:
        return framework.cast(framework.cast(values, "float32").sum(), element)
    return typing.cast(Tensor, values.sum())


def diagonal(operand: Operand, k: int, values: Tensor) -> Tensor:
    """The diagonal of the cells `(i, i + k)`, with duplicates summed."""
    (rows, cols), (row, col) = operand.shape, operand.coordinates()
    k = max(-rows, min(check_count(k, "k", -(2**63)), cols))
    entry_ids = np.flatnonzero(col - row == k)
    bins = _binning_pattern(np.minimum(row[entry_ids], col[entry_ids]), min(rows + min(k, 0), cols - max(k, 0)))
    framework = framework_of(values)
    if needs_numpy(values) or (framework.NAME == "mindspore" and not len(entry_ids)):
        return through_numpy(lambda numbers: row_sums(bins, numbers[entry_ids]), values)
    element = framework.type_name(values)
    gathered = framework.cast(values, sum_type_name(element))[convert_like(entry_ids, values)]
    return framework.cast(row_sums(bins, gathered), element)


def cast(values: Tensor, type_name: str) -> Tensor:
    """The values in another type."""
    return framework_of(values).cast(values, type_name)


def move(values: Tensor, device: str) -> Tensor:
    """The values on another device of their framework."""
    return framework_of(values).move(values, device)


def check_factor(value: Scalar, symbol: str) -> complex | Live:
    """A matrix's scale factor as a Python number, or as a `Live` if it is a parameter or requires gradients."""
    if getattr(value, "ndim", 0) != 0 or is_sparse(value):
        advice = "a product is `@`, and that of each cell `multiply`"
        raise TypeError(f"`{symbol}` scales a matrix by a number, got {type(value).__name__}; {advice}")
    array = typing.cast(Tensor, value)
    return hold(array, "the factor") if framework_of(value).is_live(array) else check_number(value, "the factor")


def check_divisor(value: Scalar) -> complex | Live:
    """`check_factor` for a divisor, which may not be a constant zero."""
    number = check_factor(value, "/")
    if not isinstance(number, Live) and number == 0:
        raise ValueError(f"a matrix must be divided by a number other than zero, got {number}")
    return number


def scale(values: Tensor, factor: complex | Tensor, operation: Operation = operator.mul) -> Tensor:
    """`values` multiplied or divided by a Python number, or by the 0-D tensor of a live factor."""
    if isinstance(factor, int | float | complex):
        return _real_if_live(scaled(values, factor, "the factor", operation))
    framework = framework_of(factor)
    # The factor's gradient needs the values. Constant ones are copied below, since autograd cannot save a tensor
    # that was made in inference mode.
    values = values if framework_of(values) is framework else convert_like(values, factor)
    if (element := framework.type_name(values)) in HALF_TYPES and framework.type_name(factor) in FLOAT_TYPES:
        # The factor may not fit in the type, and its gradient is a sum over all the entries.
        return framework.cast(operation(framework.cast(values, "float32"), factor), element)
    return _real_if_live(operation(values if framework.is_live(values) else framework.copy(values), factor))


def _real_if_live(values: Tensor) -> Tensor:
    """Refuse complex values that require gradients: their sums run in NumPy, which would silently drop those."""
    framework = framework_of(values)
    if "complex" in framework.type_name(values) and framework.needs_gradient(values):
        raise TypeError(f"values that require gradients must be one of {', '.join(FLOAT_TYPES)}, got {values.dtype}")
    return values


def negate(values: Tensor) -> Tensor:
    """`-values`. Unsigned integers wrap, so that a difference of matrices equals that of the dense arrays."""
    if needs_numpy(values):
        return through_numpy(negate, values)
    element = framework_of(values).type_name(values)
    if element == "bfloat16":  # MindSpore 2.7 cannot negate it.
        return scaled(values, -1, "the sign")
    return -(cast(values, "int64") if element == "bool" else values)


def conjugate(values: Tensor) -> Tensor:
    """The complex conjugate. It can run in NumPy, because complex values never have gradients."""
    return through_numpy(np.conj, values)


def join(lead: int, *sources: Tensor | int) -> Tensor:
    """Concatenate vectors of values in their common type, in the framework and on the device of `sources[lead]`.

    An integer `n` stands for the `n` ones of a pattern, which take no part in type promotion.
    """
    model, framework = typing.cast(Tensor, sources[lead]), framework_of(sources[lead])
    parts = [ones_like(model, each) if isinstance(each, int) else convert_like(each, model) for each in sources]
    common = functools.reduce(promote_types, [framework.type_name(part) for part in parts])
    parts = [framework.cast(part, common) for part in parts]
    if framework.NAME == "mindspore":  # Its kernels refuse empty arrays.
        parts = [part for part in parts if part.shape[0]] or parts[:1]
    if framework is NUMPY and common not in HALF_TYPES:
        return concatenated(typing.cast(list[Array], parts))
    return _real_if_live(framework.xp.concatenate(parts))
