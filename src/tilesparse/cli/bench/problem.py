"""The matrix that every contender gets."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tilesparse import SparseMatrix
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.operands import random_array
from tilesparse.formats.csr import Array


class Problem(NamedTuple):
    """A CSR matrix as peers want it: sorted rows without duplicates, and 32-bit indices where those suffice."""

    name: str
    indptr: Array
    indices: Array
    values: Array  # ones for a pattern
    shape: tuple[int, int]
    dtype: str
    is_pattern: bool = False

    def to_scipy(self) -> sp.csr_array:
        """Over the same arrays, except that SciPy needs half types as float32."""
        values = self.values.astype(np.promote_types(self.values.dtype, np.float32), copy=False)
        return sp.csr_array((values, self.indices, self.indptr), shape=self.shape)


def matrix_to_time(source: Source) -> SparseMatrix:
    """The source's matrix, which must have entries."""
    matrix = source.matrix()
    if matrix.nnz == 0:
        raise ValueError(f"{source.text} has no entries, so there is nothing to time")
    return matrix


def load_problem(source: Source, dtype: str) -> Problem:
    """The source's structure, with random values."""
    matrix = matrix_to_time(source)
    indptr, indices = matrix.csr()[:2]
    index_type = np.int32 if matrix.nnz < 2**31 else np.int64
    arrays = (np.ones(matrix.nnz, bool), indices.astype(index_type), indptr.astype(index_type))
    merged = sp.csr_array(arrays, shape=matrix.shape)
    merged.sum_duplicates()
    values = random_array((merged.nnz,), dtype, seed=0)
    return Problem(source.name, merged.indptr, merged.indices, values, matrix.shape, dtype)


def rows_to_check(indptr: Array, count: int) -> Array:
    """About `count` random rows and the longest, for products that SciPy would take too long to check whole."""
    lengths = np.diff(indptr)
    return np.union1d(np.random.default_rng(0).integers(len(lengths), size=count), [lengths.argmax()])
