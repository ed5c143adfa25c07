"""Conversions of a matrix to SciPy, to sparse tensors and to a dense array. All of them sum duplicates."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tilesparse.api.checks.exact_sums import integer_sum_type, narrowed_if_exact, sum_exactly
from tilesparse.api.matrix.arithmetic import merge_cells
from tilesparse.formats.csr import Array, id_type
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert, convert_like, framework_named, framework_of
from tilesparse.frameworks.adapter import Framework, sum_type_name
from tilesparse.frameworks.mindspore.fallbacks import needs_numpy, through_numpy
from tilesparse.ops.operand import Operand
from tilesparse.runtime.limits import check_fits

if TYPE_CHECKING:
    import torch


def to_scipy(operand: Operand, values: Tensor) -> Any:
    """A canonical `csr_array` that shares nothing with the matrix."""
    numbers = framework_of(values).to_numpy(values)
    numbers = numbers.astype(np.float32) if numbers.dtype == np.float16 else numbers
    result = _summed_by_scipy(operand, numbers)
    if result.nnz < operand.nnz:  # SciPy summed duplicates in their own type, which may overflow or round.
        wide = {"f": np.float64, "c": np.complex128}.get(numbers.dtype.kind) or integer_sum_type(numbers)
        sums = _summed_by_scipy(operand, numbers.astype(wide)).data
        is_count = operand.is_pattern or numbers.dtype.kind in "iu"
        result.data = narrowed_if_exact(sums, numbers.dtype.name) if is_count else sums.astype(numbers.dtype)
    return result


def _summed_by_scipy(operand: Operand, numbers: Array) -> Any:
    import scipy.sparse

    csr, entry_ids = operand.compressed()
    data, index_type = numbers.copy() if entry_ids is None else numbers[entry_ids], id_type(csr.nnz)
    result = scipy.sparse.csr_array(
        (data, csr.indices.astype(index_type), csr.indptr.astype(index_type)), operand.shape
    )
    result.sum_duplicates()
    return result


def to_torch(operand: Operand, values: Tensor, index_type: str) -> "torch.Tensor":
    """A CSR tensor, through which gradients reach live values."""
    framework = framework_named("torch")
    arrays = _canonical_csr(framework, operand, values, index_type)
    return cast("torch.Tensor", framework.xp.sparse_csr_tensor(*arrays, operand.shape, check_invariants=False))


def to_mindspore(operand: Operand, values: Tensor, index_type: str) -> Any:
    """A `CSRTensor`, through which gradients reach live values."""
    mindspore = framework_named("mindspore")
    if not operand.nnz:
        raise ValueError("the matrix must have an entry, because MindSpore has no empty sparse tensor")
    return mindspore.xp.CSRTensor(*_canonical_csr(mindspore, operand, values, index_type), operand.shape)


def _merged(operand: Operand, values: Tensor) -> tuple[Array, Array, Tensor]:
    row, col, sum_cells = merge_cells(*operand.coordinates(), operand.shape[1])
    return row, col, sum_exactly(sum_cells, values, operand.is_pattern)


def _canonical_csr(
    framework: Framework, operand: Operand, values: Tensor, index_type: str
) -> tuple[Tensor, Tensor, Tensor]:
    rows, cols = operand.shape
    check_fits(24 * rows, f"indexing the rows of a {rows:,} x {cols:,} matrix")
    row, col, summed = _merged(operand, values)
    indptr, dtype = np.searchsorted(row, np.arange(rows + 1)), np.promote_types(index_type, id_type(len(row)))
    summed = convert(summed, framework)
    return convert_like(indptr.astype(dtype), summed), convert_like(col.astype(dtype), summed), summed


def to_dense(operand: Operand, values: Tensor) -> Any:
    """An array in the values' framework."""
    framework, (rows, cols) = framework_of(values), operand.shape
    check_fits(rows * cols * values.itemsize, f"a dense {rows:,} x {cols:,} array")
    if needs_numpy(values):
        return through_numpy(lambda numbers: to_dense(operand, numbers), values)
    row, col, summed = _merged(operand, values)
    if framework.NAME == "mindspore":
        element, cells = framework.type_name(summed), convert_like(np.stack([row, col], 1).astype(np.int64), values)
        spread = framework.xp.scatter_nd(cells, framework.cast(summed, sum_type_name(element)), operand.shape)
        return framework.cast(spread, element)
    dense = framework.ones(operand.shape, framework.type_name(summed), framework.device_of(values))
    dense[...] = 0
    dense[convert_like(row, values), convert_like(col, values)] = summed
    return dense
