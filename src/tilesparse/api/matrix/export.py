"""Conversions of a matrix to SciPy, to sparse tensors and to a dense array. All of them sum duplicates."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.entries import coalesced, sorted_rows_of, without_duplicates
from tilesparse.backends.cpu.operands import bits_of, copied, gather
from tilesparse.backends.cpu.structure import convert as cpu
from tilesparse.formats.csr import Array, id_type
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert, convert_like, framework_named, framework_of
from tilesparse.frameworks.adapter import Framework, sum_type_name
from tilesparse.frameworks.mindspore.fallbacks import needs_numpy
from tilesparse.ops.executor import HOST
from tilesparse.runtime import memory
from tilesparse.runtime.limits import check_fits

if TYPE_CHECKING:
    import torch


def to_scipy(matrix: MatrixData, layout: str = "csr") -> Any:
    """A canonical array of SciPy in "csr", "csc" or "coo", which shares nothing with the matrix."""
    import scipy.sparse

    numbers = framework_of(values := matrix._current_values()).to_numpy(values)
    on_host = MatrixData(matrix._operand, matrix._spec._replace(framework="numpy", device="cpu"))
    if (not matrix.is_pattern and numbers is not matrix._operand.source) or numbers.dtype == np.float16:
        on_host = on_host._with_source(numbers.astype(np.float32) if numbers.dtype == np.float16 else numbers)
    summed = without_duplicates(on_host._transposed() if layout == "csc" else on_host)
    csr, entry_ids = summed._operand.structure.indices(HOST).sorted_rows(summed._operand.is_transposed)
    numbers, index_type = cast(Array, summed._current_values()), np.dtype(id_type(csr.nnz))
    bits = (
        _private(bits_of(numbers), bits_of(numbers).dtype) if entry_ids is None else gather(bits_of(numbers), entry_ids)
    )
    data, indices = bits.view(numbers.dtype), _private(csr.indices, index_type)
    if layout == "coo":
        result = scipy.sparse.coo_array(matrix.shape, dtype=data.dtype)  # Given the arrays, it would scan them.
        result.data, result.coords = data, (cpu.expand_rows(csr).astype(index_type, copy=False), indices)
    else:
        result = getattr(scipy.sparse, f"{layout}_array")((data, indices, csr.indptr.astype(index_type)), matrix.shape)
    result.has_canonical_format = True
    return result


def _private(vector: Array, dtype: np.dtype[Any]) -> Array:
    return copied(vector, memory.long_lived(len(vector), dtype))


def to_torch(matrix: MatrixData) -> "torch.Tensor":
    """A CSR tensor, through which gradients reach live values."""
    framework = framework_named("torch")
    arrays = _canonical_csr(framework, matrix)
    return cast("torch.Tensor", framework.xp.sparse_csr_tensor(*arrays, matrix.shape, check_invariants=False))


def to_mindspore(matrix: MatrixData) -> Any:
    """A `CSRTensor`, through which gradients reach live values."""
    mindspore = framework_named("mindspore")
    if not matrix.nnz:
        raise ValueError("the matrix must have an entry, because MindSpore has no empty sparse tensor")
    return mindspore.xp.CSRTensor(*_canonical_csr(mindspore, matrix), matrix.shape)


def _canonical_csr(framework: Framework, matrix: MatrixData) -> tuple[Tensor, Tensor, Tensor]:
    summed = coalesced(matrix)
    csr, values = sorted_rows_of(summed).csr, convert(summed._current_values(), framework)
    index_type = matrix._spec.id_name(csr.nnz)
    indptr, indices = (framework.copy(framework.cast(convert_like(ids, values), index_type)) for ids in csr[:2])
    return indptr, indices, values if framework.is_live(values) else framework.copy(values)


def to_dense(matrix: MatrixData) -> Any:
    """An array in the values' framework."""
    (rows, cols), values = matrix.shape, matrix._current_values()
    check_fits(rows * cols * values.itemsize, f"a dense {rows:,} x {cols:,} array")
    summed = without_duplicates(matrix)
    values, framework = summed._current_values(), framework_of(values)
    element = framework.type_name(values)
    if isinstance(values, np.ndarray):
        return cpu.to_dense(summed._operand.compressed(), values)
    if needs_numpy(values):
        dense = cpu.to_dense(summed._operand.compressed(), framework.to_numpy(values))
        return framework.cast(convert_like(dense, values), element)
    row, col = summed._operand.coordinates()
    if framework.NAME == "mindspore":
        cells = convert_like(np.stack([row, col], 1).astype(np.int64), values)
        spread = framework.xp.scatter_nd(cells, framework.cast(values, sum_type_name(element)), matrix.shape)
        return framework.cast(spread, element)
    tensor = framework.ops.zeros(matrix.shape, values)
    tensor[convert_like(row, values), convert_like(col, values)] = values
    return tensor
