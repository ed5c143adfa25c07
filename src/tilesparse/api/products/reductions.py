"""SpMM with a mean, maximum or minimum over each row's `values[k] * X[j]` instead of their sum."""

from typing import cast

import numpy as np

from tilesparse.backends.contract import Reduction
from tilesparse.backends.cpu.operands import gather
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, Framework, sum_type_name
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.messages.aggregate import aggregate
from tilesparse.ops.messages.entry_values import entry_values
from tilesparse.ops.operand import Operand
from tilesparse.ops.products.spmm import spmm


def reduce_products(
    framework: Framework, operand: Operand, values: Tensor | None, x: Tensor, reduce: Reduction
) -> Tensor:
    """`x` has one or two axes and is already promoted. `values` are the live ones, or None for the constant ones."""
    element, shape = framework.type_name(x), (operand.shape[0], *x.shape[1:])
    if element not in FLOAT_TYPES:
        return _reduce_in_numpy(framework, operand, values, cast(Array, x), reduce)
    x = framework.cast(x, sum_type_name(element)).reshape(x.shape[0], 1, x.shape[1] if x.ndim == 2 else 1)
    weights = None if operand.is_pattern else entry_values(framework, operand, values, x).reshape(operand.nnz, 1)
    return framework.cast(aggregate(operand, x, weights, "mul", reduce).reshape(shape), element)


@untraced
def _reduce_in_numpy(
    framework: Framework, operand: Operand, values: Tensor | None, x: Array, reduce: Reduction
) -> Array:
    """The cases without a kernel: means of integers or complex numbers, and maxima and minima of integers."""
    if reduce == "mean":
        counts = np.maximum(np.diff(operand.compressed().csr.indptr), 1)
        sums = cast(Array, spmm(framework, operand, values, x))
        return np.asarray((sums.T / counts).T, sums.dtype, "C")
    if x.dtype.kind == "c":
        raise TypeError(f"reduce={reduce!r} needs real numbers, got products of {x.dtype}")
    (csr, entry_ids), source = operand.compressed(), operand.constants.values if values is None else values
    weights = 1 if source is None else gather(framework_of(source).to_numpy(source).astype(x.dtype), entry_ids)
    filled, extreme = np.flatnonzero(np.diff(csr.indptr)), np.maximum if reduce == "max" else np.minimum
    result = np.zeros((csr.rows, *x.shape[1:]), x.dtype)
    for column in np.ndindex(x.shape[1:]):
        result[filled, *column] = extreme.reduceat(weights * x[csr.indices, *column], csr.indptr[filled])
    return result
