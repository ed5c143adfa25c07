"""A matrix in other libraries' forms. Duplicates are summed."""

from typing import Any

import numpy as np
import scipy.sparse

from tilesparse.api.arithmetic import merge_duplicates
from tilesparse.formats.csr import id_type
from tilesparse.frameworks import convert, framework_named, framework_of
from tilesparse.ops.operand import Operand
from tilesparse.runtime.limits import check_fits


def to_scipy(operand: Operand, values: Any) -> Any:
    """A canonical `csr_array` that shares nothing with the matrix."""
    numbers = framework_of(values).to_numpy(values)
    csr, entry_ids = operand.compressed()
    data = np.array(
        numbers if entry_ids is None else numbers[entry_ids],
        np.float32 if numbers.dtype == np.float16 else None,
    )
    index_type = id_type(csr.nnz)
    result = scipy.sparse.csr_array(
        (data, csr.indices.astype(index_type), csr.indptr.astype(index_type)), operand.shape
    )
    result.sum_duplicates()
    return result


def to_torch(operand: Operand, values: Any, index_type: str) -> Any:
    """A CSR tensor, through which gradients reach live values."""
    torch, (rows, cols) = framework_named("torch"), operand.shape
    check_fits(24 * rows, f"indexing the rows of a {rows:,} x {cols:,} matrix")
    row, col, summed = merge_duplicates(*operand.coordinates(), cols, values)
    indptr, dtype = np.searchsorted(row, np.arange(rows + 1)), np.promote_types(index_type, id_type(len(row)))
    indices = (torch.from_numpy(ids.astype(dtype)) for ids in (indptr, col))
    return torch.xp.sparse_csr_tensor(*indices, convert(summed, torch), operand.shape, check_invariants=False)


def to_dense(operand: Operand, values: Any) -> Any:
    """An array in the values' framework."""
    framework, (rows, cols) = framework_of(values), operand.shape
    check_fits(rows * cols * values.itemsize, f"a dense {rows:,} x {cols:,} array")
    row, col, summed = merge_duplicates(*operand.coordinates(), cols, values)
    dense = framework.xp.zeros(operand.shape, dtype=values.dtype)
    dense[framework.from_numpy(row), framework.from_numpy(col)] = summed
    return dense
