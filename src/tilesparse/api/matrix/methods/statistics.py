"""Means, extremes and counts of a matrix's cells, in which every empty cell is a zero."""

import operator
from typing import Any, cast

import numpy as np

from tilesparse.api.checks.arguments import check_count
from tilesparse.api.checks.promotion import is_exact, scaled
from tilesparse.api.matrix import arithmetic, entries
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.methods.indexing import nonzero_cells
from tilesparse.api.matrix.values import values_or_zeros
from tilesparse.backends.contract import Reduction
from tilesparse.backends.cpu.operands import gather
from tilesparse.backends.cpu.structure.extremes import peak, row_extremes, row_peaks
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import sum_type_name
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import HOST


class Statistics(MatrixData):
    @untraced
    def mean(self, axis: int | None = None) -> Any:
        """The mean of all the cells, of each column or of each row.

        Parameters
        ----------
        axis : int, optional
            As for `sum`.

        Returns
        -------
        array or tensor of shape (n,) or (m,), or a scalar
            Integers give float64.

        Examples
        --------
        >>> ts.from_coo([0, 0, 1], [0, 1, 1], [1.0, 2.0, 3.0]).mean(axis=1)
        array([1.5, 1.5])
        """
        matrix = entries.without_duplicates(self) if "bool" in str(self.dtype).lower() else self
        values = matrix._current_values()
        framework, (rows, cols) = framework_of(values), self.shape
        element = "float64" if is_exact(framework.type_name(values)) else framework.type_name(values)
        count = rows * cols if axis is None else self.shape[check_count(axis, "axis", -2, 1)]
        if not count:
            raise ZeroDivisionError(f"a matrix of shape {self.shape} has no cells to take the mean of")
        sums = arithmetic.total(matrix._operand, axis, framework.cast(values, sum_type_name(element)))
        means = scaled(framework.accept(sums, "the sums"), count, "the number of cells", operator.truediv)
        return framework.cast(framework.accept(means, "the means"), element)[()]

    def max(self, axis: int | None = None, *, explicit: bool = False) -> Any:
        """The largest of all the cells, of each column or of each row. NaN propagates.

        Parameters
        ----------
        axis : int, optional
            As for `sum`.
        explicit : bool
            Whether to leave out the empty cells. Where all are empty, the result is 0.

        Returns
        -------
        array or tensor of shape (n,) or (m,), or a scalar
            It is dense, where SciPy's is sparse. The gradient goes to the cell that `argmax` gives.

        Examples
        --------
        >>> A = ts.from_coo([0, 1, 1], [0, 0, 1], [-1.0, -2.0, -3.0])
        >>> A.max(axis=1), A.max(axis=1, explicit=True)
        (array([ 0., -2.]), array([-1., -2.]))
        """
        return _extremes(self, axis, "max", explicit)

    def min(self, axis: int | None = None, *, explicit: bool = False) -> Any:
        """The smallest of all the cells, of each column or of each row.

        Parameters
        ----------
        axis, explicit
            As for `max`.

        Returns
        -------
        array or tensor of shape (n,) or (m,), or a scalar

        Examples
        --------
        >>> ts.from_coo([0, 1, 1], [0, 0, 1], [1.0, 2.0, 3.0]).min(axis=0)
        array([1., 0.])
        """
        return _extremes(self, axis, "min", explicit)

    def argmax(self, axis: int | None = None, *, explicit: bool = False) -> Any:
        """Where the first largest cell is, as in NumPy: in the flattened matrix, in each column or in each row.

        Parameters
        ----------
        axis, explicit
            As for `max`.

        Returns
        -------
        int, or array or tensor of int64 of shape (n,) or (m,)

        Examples
        --------
        >>> ts.from_coo([0, 1, 1], [0, 0, 1], [-1.0, 2.0, 3.0]).argmax(axis=1)
        array([1, 1])
        """
        return _places(self, axis, "max", explicit)

    def argmin(self, axis: int | None = None, *, explicit: bool = False) -> Any:
        """Where the first smallest cell is.

        Parameters
        ----------
        axis, explicit
            As for `max`.

        Returns
        -------
        int, or array or tensor of int64 of shape (n,) or (m,)

        Examples
        --------
        >>> ts.from_coo([0, 1, 1], [0, 0, 1], [1.0, 2.0, 3.0]).argmin()
        1
        """
        return _places(self, axis, "min", explicit)

    @untraced
    def count_nonzero(self, axis: int | None = None) -> Any:
        """The number of cells that are not 0. Unlike `nnz`, it leaves out duplicates and stored zeros.

        Parameters
        ----------
        axis : int, optional
            As for `sum`.

        Returns
        -------
        int, or array or tensor of int64 of shape (n,) or (m,)

        Examples
        --------
        >>> ts.from_coo([0, 0, 1], [0, 1, 1], [0.0, 2.0, 3.0]).count_nonzero(axis=0)
        array([0, 2])
        """
        kept = entries.without_zeros(entries.without_duplicates(self))
        return (
            kept.nnz if axis is None else _integers(self, np.diff(_along(kept, axis)._operand.compressed().csr.indptr))
        )

    @untraced
    def nonzero(self) -> tuple[Any, Any]:
        """The cells that are not 0, sorted by row and column.

        Returns
        -------
        (row, col) : arrays or tensors of int64

        Examples
        --------
        >>> ts.from_coo([1, 0, 0], [1, 0, 1], [3.0, 0.0, 2.0]).nonzero()
        (array([0, 1]), array([1, 1]))
        """
        row, col = nonzero_cells(self)
        return _integers(self, row), _integers(self, col)


def _integers(matrix: MatrixData, ids: Array) -> Any:
    return matrix._spec._replace(index_type="int64").indices(ids, 0, is_fresh=True)


def _along(matrix: MatrixData, axis: int) -> MatrixData:
    """The matrix whose rows are reduced."""
    return matrix if check_count(axis, "axis", -2, 1) % 2 else matrix._transposed()


def _lines(matrix: MatrixData, axis: int | None, reduce: Reduction) -> MatrixData:
    """The matrix whose rows are searched, without duplicates."""
    lines = matrix if axis is None else _along(matrix, axis)
    if not lines.shape[1] or (axis is None and not lines.shape[0]):
        raise ValueError(f"a matrix of shape {matrix.shape} has no cells along that axis to take the {reduce} of")
    return entries.without_duplicates(lines)


def _winners(lines: MatrixData, axis: int | None, reduce: Reduction, explicit: bool) -> tuple[Tensor, Array, Array]:
    """The values, and for each line the entry id of its extreme, or -1 for a zero, and its place."""
    values, operand = lines._current_values(), lines._operand
    numbers, rows = (
        framework_of(values).to_numpy(values),
        operand.structure.indices(HOST).sorted_rows(operand.is_transposed),
    )
    if numbers.dtype.kind == "c":
        raise TypeError(f"the {reduce} needs real values, got {values.dtype}")
    entry_ids, places = row_extremes(rows, numbers, is_max=reduce == "max", counts_zeros=not explicit)
    if axis is not None:
        return values, entry_ids, places
    eligible = np.flatnonzero(entry_ids >= 0) if explicit and lines.nnz else np.arange(len(entry_ids))
    found = cast(Array, values_or_zeros(numbers, entry_ids[eligible]))
    row = eligible[found.argmax() if reduce == "max" else found.argmin()]
    return values, entry_ids[row : row + 1], row * lines.shape[1] + places[row : row + 1]


@untraced
def _extremes(matrix: MatrixData, axis: int | None, reduce: Reduction, explicit: bool) -> Any:
    lines = _lines(matrix, axis, reduce)
    if isinstance(numbers := lines._operand.source, np.ndarray) and numbers.dtype.char in "fd":  # No gradient is due.
        if axis is None:
            return peak(numbers, 0 if explicit else lines.shape[0] * lines.shape[1], is_max=reduce == "max")
        csr, entry_ids = lines._operand.compressed()
        return row_peaks(csr.indptr, gather(numbers, entry_ids), 0 if explicit else csr.cols, is_max=reduce == "max")
    values, entry_ids, _ = _winners(lines, axis, reduce, explicit)
    found = values_or_zeros(values, entry_ids)
    return found[0] if axis is None else found


@untraced
def _places(matrix: MatrixData, axis: int | None, reduce: Reduction, explicit: bool) -> Any:
    places = _winners(_lines(matrix, axis, reduce), axis, reduce, explicit)[2]
    return int(places[0]) if axis is None else _integers(matrix, places)
