"""Products of SciPy's compressed arrays. Each gives None for what it leaves to SciPy, such as long doubles."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import scipy.sparse

from tilesparse.api.matrix.conversion import data_of
from tilesparse.api.matrix.sparse_product import multiply_sparse
from tilesparse.backends.cpu.products.borrowed import Lines, multiply_columns, multiply_rows
from tilesparse.formats.csr import Array, id_type
from tilesparse.frameworks.numpy.adapter import is_supported
from tilesparse.runtime.limits import MAX_DIMENSION

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csc_matrix, csr_array, csr_matrix

Compressed: TypeAlias = "csr_array | csc_array | csr_matrix | csc_matrix"

_FLOATS = frozenset(map(np.dtype, ("float32", "float64")))
_INDICES = frozenset(map(np.dtype, ("int32", "int64")))
# What a kernel can convert to a float as it reads it.
_VALUES = _FLOATS | frozenset(map(np.dtype, ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")))


def check_indices(matrix: Compressed) -> None:
    """Raise `ValueError` where SciPy's kernels would leave their arrays. Unlike `check_format`, it changes nothing."""
    (lines, bound), (indptr, indices, _) = _sizes(matrix), _arrays(matrix)
    if indptr[0] != 0 or indptr[-1] > len(indices) or (indptr[1:] < indptr[:-1]).any():
        raise ValueError(f"the {lines + 1:,} items of indptr must rise from 0 to at most {len(indices):,}, the entries")
    used = indices[: indptr[-1]]
    if len(used) and int(used.view(f"u{used.itemsize}").max()) >= bound:  # A negative index is a large one here.
        at = int(np.argmax((used < 0) | (used >= bound)))
        raise ValueError(f"indices[{at}] is {used[at]}, which is out of range for an axis of {bound:,}")


def times_dense(matrix: Compressed, x: Array, *, transposed: bool = False) -> Array | None:
    """The matrix or its transpose times an array of one or two axes."""
    shape = matrix.shape[::-1] if transposed else matrix.shape
    if len(shape) != 2 or x.ndim not in (1, 2) or len(x) != shape[1] or not (x.size and shape[0]):
        return None
    lines = _arrays(matrix)
    if lines.values.dtype not in _VALUES or x.dtype.kind not in "biuf" or lines.indptr[0] != 0:
        return None
    dtype = np.promote_types(lines.values.dtype, x.dtype)
    if dtype not in _FLOATS or not {lines.indptr.dtype, lines.indices.dtype} <= _INDICES:
        return None
    operand = np.require(x, dtype, "A").reshape(len(x), -1)
    is_by_rows = (matrix.format == "csr") != transposed
    product = multiply_rows(lines, operand) if is_by_rows else multiply_columns(lines, shape[0], operand)
    if product is None:
        check_indices(matrix)
        raise ValueError("the matrix's indices changed while it was multiplied")
    return product.reshape(shape[0], *x.shape[1:])


def times_sparse(left: Compressed, right: Compressed) -> "Compressed | None":
    """For SciPy's arrays of any format. As in SciPy, the result has no stored zeros, and is CSC if `left` is."""
    if (
        not (left.ndim == right.ndim == 2 and left.shape[1] == right.shape[0])
        or max(*left.shape, *right.shape) > MAX_DIMENSION
    ):
        return None
    if not all(is_supported(each.dtype) and each.dtype != np.float16 for each in (left, right)):
        return None
    is_by_columns = left.format == "csc"
    first, second = (data_of(_pruned(each)) for each in (left, right))
    product = (
        multiply_sparse(second._transposed(), first._transposed()) if is_by_columns else multiply_sparse(first, second)
    )
    csr, values = product._operand.compressed().csr, product._operand.values
    index_type = np.result_type(id_type(csr.nnz), *(getattr(each, "indices", np.int32) for each in (left, right)))
    arrays = values, csr.indices.astype(index_type, copy=False), csr.indptr.astype(index_type)
    kind = "matrix" if isinstance(left, scipy.sparse.spmatrix) else "array"
    result = getattr(scipy.sparse, f"{'csc' if is_by_columns else 'csr'}_{kind}")(
        arrays, (left.shape[0], right.shape[1])
    )
    result.has_canonical_format = True
    if not result.data.all():
        result.eliminate_zeros()
    return result  # type: ignore[no-any-return]


def _pruned(matrix: Compressed) -> Compressed:
    """Without any room after its last entry, which SciPy allows."""
    if matrix.format not in ("csr", "csc") or matrix.indptr[-1] == len(matrix.indices):
        return matrix
    return type(matrix)(matrix)


def _sizes(matrix: Compressed) -> tuple[int, int]:
    """The number of lines, and the bound of the indices."""
    rows, cols = (1, *matrix.shape)[-2:]
    return (rows, cols) if matrix.format == "csr" else (cols, rows)


def _arrays(matrix: Compressed) -> Lines:
    """Its arrays, with their shapes checked. They are copied only if they are strided or misaligned."""
    arrays = matrix.indptr, matrix.indices, matrix.data
    indptr, indices, values = (each if each.flags.carray else np.require(each, None, ["C", "A"]) for each in arrays)
    lines = _sizes(matrix)[0]
    if indptr.shape != (lines + 1,) or indices.ndim != 1 or values.shape != indices.shape:
        shapes = f"{indptr.shape}, {indices.shape} and {values.shape}"
        raise ValueError(f"indptr must have {lines + 1:,} items, and indices as many as data, got shapes {shapes}")
    return Lines(indptr, indices, values)
