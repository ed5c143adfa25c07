"""Row-wise SpGEMM (Gustavson): bin the rows, count their columns, allocate, write the columns, then sum the values."""

import numpy as np

from tilesparse.backends.cpu.products.spgemm_bins import DISTINCT, Survey, bin_rows, survey_rows
from tilesparse.backends.cpu.products.spgemm_numeric import gradient_kernel, multiply_kernel, numeric_pass
from tilesparse.backends.cpu.products.spgemm_symbolic import BitRows, bit_rows, visit
from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime import memory

_INT32 = np.dtype(np.int32)


def spgemm(left: Csr, right: Csr, cache: dict[str, Survey], is_partial: bool = False) -> "Passes":
    """The passes for two structures. The survey of `right` is cached, since it depends on nothing else."""
    return Passes(left, right, cache.get("survey") or cache.setdefault("survey", survey(right)), is_partial)


def survey(right: Csr) -> Survey:
    """The column range and the number of distinct columns of each row of the right operand."""
    found = survey_rows(right)
    if not found.is_canonical:  # A row's distinct columns are those of its product with the identity.
        found.rows[:, DISTINCT] = -1
        identity = Csr(np.arange(right.rows + 1), np.arange(right.rows, dtype=np.int32), right.rows)
        found.rows[:, DISTINCT] = np.diff(Passes(identity, right, found).count())
    return found


class Passes:
    """The CPU's `contract.SpgemmPasses`. A pattern passes an empty array for its values."""

    def __init__(self, left: Csr, right: Csr, surveyed: Survey, is_partial: bool = False) -> None:
        self._left, self._right, self._survey, self._is_partial = left, right, surveyed, is_partial
        self.bins = bin_rows(left, right, surveyed)
        self.most = self.bins.most
        self._packed: BitRows

    def count(self) -> Array:
        self._packed, indptr = bit_rows(self._right, self._survey, self.bins), np.zeros(self._left.rows + 1, np.int64)
        self._visit(Csr(indptr, np.empty(0, np.int32), self._right.cols), sort=False)
        return np.cumsum(indptr, out=indptr)

    def fill(self, indptr: Array, nnz: int, *, sort: bool) -> Array:
        """The result's columns. Call it once, after `count`, and only if the result has entries."""
        result = Csr(indptr, memory.long_lived(nnz, _INT32), self._right.cols)
        self._visit(result, sort=sort)
        del self._packed
        return result.indices

    def multiply(self, result: Csr, a: Array, b: Array) -> Array:
        structures = self._left, self._right, result
        return numeric_pass(multiply_kernel, structures, self.bins, a, b, result.nnz, self._is_partial)

    def left_gradient(self, result: Csr, c: Array, b: Array) -> Array:
        structures = self._left, self._right, result
        return numeric_pass(gradient_kernel, structures, self.bins, c, b, self._left.nnz, self._is_partial)

    def _visit(self, result: Csr, *, sort: bool) -> None:
        visit(self._left, self._right, self._survey, self.bins, self._packed, result, sort=sort)
