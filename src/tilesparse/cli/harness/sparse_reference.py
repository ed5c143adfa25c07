"""A sparse product held to SciPy's in double precision, some rows at a time."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.cli.harness.operands import to_numpy
from tilesparse.cli.harness.reference import Block, WrongResultError, check_no_wrap, magnitudes, shares_of_bound
from tilesparse.formats.csr import Array
from tilesparse.runtime.progress import step

_BLOCK_PRODUCTS = 1 << 22


def rows_of(matrix: SparseMatrix) -> sp.csr_array:
    """The matrix as SciPy's compressed rows, with its duplicates and the order of its columns."""
    indptr, indices, entry_ids = map(to_numpy, matrix.csr())
    values = to_numpy(matrix.values)[entry_ids]
    return sp.csr_array(
        (values.astype(np.float32) if values.dtype == np.float16 else values, indices, indptr), matrix.shape
    )


def count_products(left: sp.csr_array, right: sp.csr_array) -> int:
    """The multiplications that a product takes."""
    return int(np.diff(right.indptr)[left.indices].sum())


def check_product(left: sp.csr_array, right: sp.csr_array, found: sp.csr_array, dtype: str) -> float:
    """Raise unless `found` has the product's entries, in order, and their values. Return `reference.check`'s share."""
    used, columns = np.unique(right.indices, return_inverse=True)  # SciPy's memory grows with the columns.
    wide = np.dtype(dtype) if "int" in dtype else np.result_type(left.dtype, right.dtype, np.float64)
    rights = _versions(sp.csr_array((right.data, columns, right.indptr), (right.shape[0], len(used))), wide)
    work = np.append(0, np.cumsum(np.diff(right.indptr)[left.indices]))[left.indptr]
    cuts = np.unique([0, *np.searchsorted(work, np.arange(0, work[-1], _BLOCK_PRODUCTS)), left.shape[0]])
    worst = 0.0
    with step("Checking", left.shape[0]) as advance, np.errstate(all="ignore"):
        for first, end in pairwise(cuts):
            lefts, own = _versions(left[first:end], wide), found[first:end]
            terms, sizes, exact = (a @ b for a, b in zip(lefts, rights, strict=True))
            terms.sort_indices()
            if not (np.array_equal(own.indptr, terms.indptr) and np.array_equal(own.indices, used[terms.indices])):
                raise WrongResultError(f"the result is wrong: rows {first} to {end - 1} lack the reference's entries")
            expected = _at_cells(exact, terms)
            if wide.kind in "iu":
                unwrapped = lefts[2].astype(np.float64) @ rights[2].astype(np.float64)
                check_no_wrap(expected, _at_cells(unwrapped, terms), first + _rows(terms))
            block = Block(slice(0), slice(0), expected[:, None], terms.data, _at_cells(sizes, terms), np.ones(1))
            shares = shares_of_bound(block, own.data[:, None], dtype, random_operand=False)[:, 0]
            worst = max(worst, float(shares.max(initial=0)))
            if worst > 1:
                at = shares.argmax()
                raise WrongResultError(
                    f"the result is wrong: row {first + _rows(terms)[at]}, column {own.indices[at]} is {own.data[at]}, "
                    f"and the reference product has {expected[at]}"
                )
            advance(end - first)
    return worst


def _versions(matrix: sp.csr_array, wide: DTypeLike) -> list[sp.csr_array]:
    """With ones, with magnitudes, and with its own values."""
    values = np.ones(matrix.nnz), magnitudes(matrix.data), matrix.data.astype(wide)
    return [sp.csr_array((each, matrix.indices, matrix.indptr), matrix.shape) for each in values]


def _rows(matrix: sp.csr_array) -> Array:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _at_cells(matrix: sp.csr_array, pattern: sp.csr_array) -> Array:
    """Its values at a sorted pattern's entries. SciPy drops those that are zero."""
    matrix.sort_indices()
    cells, own = (_rows(each) * each.shape[1] + each.indices for each in (pattern, matrix))
    values = np.zeros(len(cells), matrix.dtype)
    values[np.searchsorted(cells, own)] = matrix.data
    return values
