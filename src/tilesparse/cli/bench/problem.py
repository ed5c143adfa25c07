"""The inputs that every contender gets."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tilesparse import SparseMatrix
from tilesparse.cli.common.sources import Source
from tilesparse.formats.csr import Array


class Problem(NamedTuple):
    """A CSR matrix from `canonical_structure`, and a dense operand. A pattern's `values` are ones."""

    indptr: Array
    indices: Array
    values: Array
    operand: Array
    dtype: str
    is_pattern: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, len(self.operand)


def matrix_to_time(source: Source) -> SparseMatrix:
    """The source's matrix, which must have entries."""
    matrix = source.matrix()
    if matrix.nnz == 0:
        raise ValueError(f"{source.text} has no entries, so there is nothing to time")
    return matrix


def canonical_structure(source: Source) -> tuple[Array, Array, tuple[int, int]]:
    """Sorted rows without duplicates, which is what peers want, and 32-bit indices where those suffice."""
    matrix = matrix_to_time(source)
    indptr, indices = matrix.csr()[:2]
    index_type = np.int32 if matrix.nnz < 2**31 else np.int64
    arrays = (np.ones(matrix.nnz, bool), indices.astype(index_type), indptr.astype(index_type))
    merged = sp.csr_array(arrays, shape=matrix.shape)
    merged.sum_duplicates()
    return merged.indptr, merged.indices, matrix.shape


def rows_to_check(indptr: Array, count: int) -> Array:
    """About `count` random rows and the longest, for products that SciPy would take too long to check whole."""
    lengths = np.diff(indptr)
    return np.union1d(np.random.default_rng(0).integers(len(lengths), size=count), [lengths.argmax()])
