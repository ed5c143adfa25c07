"""Sums, differences and comparisons of matrices, cell by cell, with SciPy's meaning."""

import numbers
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from tilesparse.api.checks.arguments import check_number, type_name_of
from tilesparse.api.checks.exact_sums import narrowed_if_exact, sum_exactly, widened_integer
from tilesparse.api.checks.promotion import is_exact, promote_types
from tilesparse.api.matrix import arithmetic, export
from tilesparse.api.matrix.conversion import data_of, from_compressed
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.labels import Labels
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert, convert_like, framework_named, framework_of, is_sparse
from tilesparse.frameworks.adapter import FLOAT_TYPES
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live, Values, current, derive, following
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Structure
from tilesparse.runtime.limits import check_fits

Relation = Callable[[Any, Any], Any]

_BYTES_PER_CELL = 24  # SciPy's peak, where the result has an entry in nearly every cell


@untraced
def add(left: MatrixData, right: object, *, subtract: bool) -> MatrixData:
    """The sum or the difference, with one entry for each cell that either has. Entries that cancel stay."""
    if not isinstance(right, MatrixData):
        raise TypeError(f"a SparseMatrix adds to another, got {type(right).__name__}; see asmatrix")
    labels, spec = _labels_of_pair(left, right, "added"), left._spec
    types = [type_name_of(each.dtype, "dtype") for each in (left, right) if not each.is_pattern]
    # Adding a pattern's ones must not overflow the other's narrow integers, so sum in 64 bits and narrow if exact.
    wide = widened_integer(types[0], is_signed=True) if len(types) == 1 else None
    is_widened = wide is not None and wide != types[0]
    if wide and is_widened:
        left, right = (each if each.is_pattern else astype(each, wide) for each in (left, right))
    structure, values = _merge(left, _negated(right, left) if subtract else right, are_ones=not types)
    if is_widened:
        values = derive(narrowed_if_exact, values, types[0])
    if not isinstance(values, Live):
        values = convert(values, framework_named(spec.framework), spec.device)
    return MatrixData(Operand.of(structure, values), spec, labels)


def _negated(matrix: MatrixData, partner: MatrixData) -> MatrixData:
    """`-matrix`, to be added to `partner`. It is promoted first, or an unsigned type would wrap before it widened."""
    types = [type_name_of(each.dtype, "dtype") for each in (partner, matrix) if not each.is_pattern]
    # Live floating-point values are not cast, because a parameter's precision may change later.
    if not (partner.is_pattern or (matrix._operand.live is not None and not is_exact(types[-1]))):
        matrix = astype(matrix, promote_types(types[0], types[-1]))
    return matrix._with_source(derive(arithmetic.negate, matrix._source()))


def astype(matrix: MatrixData, element: str) -> MatrixData:
    """The matrix with values of another type."""
    if element not in FLOAT_TYPES and matrix._needs_gradient():
        raise TypeError(f"values that require gradients must be one of {', '.join(FLOAT_TYPES)}, got {element}")
    return matrix._with_source(derive(arithmetic.cast, matrix._source(), element))


def _merge(left: MatrixData, right: MatrixData, *, are_ones: bool) -> tuple[Structure, Values]:
    # A pattern is passed to `join` as its number of entries, which become ones of the other matrix's type.
    first = left.nnz if left.is_pattern and not right.is_pattern else left._source()
    second = right.nnz if right.is_pattern else right._source()
    lead = int(isinstance(first, int) or isinstance(second, Live))
    joined = derive(arithmetic.join, lead, following(first, second), following(second, first))
    pairs = zip(left._operand.coordinates(), right._operand.coordinates(), strict=True)
    row, col = (np.concatenate(pair) for pair in pairs)
    row, col, sum_cells = arithmetic.merge_cells(row, col, left.shape[1])
    values = sum_exactly(sum_cells, current(joined), True) if are_ones else derive(sum_cells, joined)
    return Structure(left.shape, (row, col)), values


def _labels_of_pair(left: MatrixData, right: MatrixData, verb: str) -> Labels:
    """The labels of a cell-by-cell result. The two matrices must match in shape and in any labels."""
    if left.shape != right.shape:
        raise ValueError(f"matrices must have one shape to be {verb}, got {left.shape} and {right.shape}")
    return left._labels.merged(right._labels)


@untraced
def compare(matrix: MatrixData, other: object, relation: Relation) -> Any:
    """A matrix of the cells where `relation` holds with a number or a matrix. A dense operand gives a dense result."""
    if is_sparse(other):
        partner = data_of(other)
        labels = _labels_of_pair(matrix, partner, "compared")
        cells = export.to_scipy(partner._operand, partner._current_values())
        return _true_cells(matrix, cells, relation, relation(0, 0))._with_labels(labels)
    if isinstance(other, numbers.Number) or getattr(other, "ndim", None) == 0:
        number = check_number(framework_of(other).detached(cast(Tensor, other)), "what a matrix is compared with")
        return _true_cells(matrix, number, relation, relation(np.float64(0), number))._with_labels(matrix._labels)
    if isinstance(other, list | tuple) or hasattr(other, "ndim"):
        dense = framework_of(other).accept(other, "what a matrix is compared with")
        return relation(convert_like(export.to_dense(matrix._operand, matrix._current_values()), dense), dense)
    return NotImplemented


def _true_cells(matrix: MatrixData, other: object, relation: Relation, holds_where_empty: bool) -> MatrixData:
    rows, cols = matrix.shape
    if holds_where_empty:
        check_fits(_BYTES_PER_CELL * rows * cols, f"a comparison that holds in empty cells, of {rows:,} x {cols:,},")
    found = relation(export.to_scipy(matrix._operand, matrix._current_values()), other).tocsr()
    found.eliminate_zeros()
    pattern = from_compressed(found.indptr, found.indices, None, matrix.shape)
    return MatrixData(pattern._operand, matrix._spec)._with_copy_of(found.data)
