"""Two matrices, or a matrix and a number, cell by cell with SciPy's meaning: sums, products, extremes, comparisons."""

import numbers
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from tilesparse.api.checks.arguments import check_number, type_name_of
from tilesparse.api.checks.exact_sums import narrowed_if_exact, widened_integer
from tilesparse.api.checks.promotion import is_exact, promote_types
from tilesparse.api.matrix import arithmetic, export
from tilesparse.api.matrix.conversion import data_of, from_compressed
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.entries import (
    M,
    coalesced,
    indices_of,
    made_like,
    sorted_rows_of,
    without_duplicates,
    without_zeros,
)
from tilesparse.api.matrix.labels import Labels
from tilesparse.api.matrix.values import computed, gather_values, ids_for_live
from tilesparse.backends.cpu.structure.merging import Cells, merge_values
from tilesparse.formats.csr import Array, Compressed
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert, convert_like, framework_named, framework_of, is_sparse
from tilesparse.frameworks.adapter import FLOAT_TYPES, sum_type_name
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import HOST
from tilesparse.ops.live import Live, Values, derive, following
from tilesparse.runtime.generator import inline
from tilesparse.runtime.limits import check_fits

Relation = Callable[[Any, Any], Any]  # of two numbers or two vectors, also in a kernel

_BYTES_PER_CELL = 24  # SciPy's peak, where the result has an entry in nearly every cell


@inline
def maximum(x: float, y: float) -> float:
    """NaN propagates."""
    return x if (x > y) | (x != x) else y


@inline
def minimum(x: float, y: float) -> float:
    return x if (x < y) | (x != x) else y


@untraced
def add(left: M, other: object, *, subtract: bool) -> M:
    """The sum or the difference, with one entry for each cell that either has. Entries that cancel stay."""
    if not is_sparse(other):
        raise TypeError(f"a SparseMatrix adds to another sparse matrix, got {type(other).__name__}; see toarray")
    right = data_of(other)
    types = _types(left, right)
    if set(types) <= {"float32", "float64"}:
        return combine(left, right, operator.sub if subtract else operator.add, "either", "added")
    # Adding a pattern's ones must not overflow the other's narrow integers, so sum in 64 bits and narrow if exact.
    wide = widened_integer(types[0], is_signed=True) if len(types) == 1 else None
    is_widened = wide is not None and wide != types[0]
    if wide and is_widened:
        left, right = (
            left if left.is_pattern else astype(left, wide),
            right if right.is_pattern else astype(right, wide),
        )
    total = combine(left, _negated(right, left) if subtract else right, operator.add, "either", "added")
    return total._with_source(derive(narrowed_if_exact, total._source(), types[0])) if is_widened else total


def _types(*matrices: MatrixData) -> list[str]:
    """Those of the matrices that have values."""
    return [type_name_of(each.dtype, "dtype") for each in matrices if not each.is_pattern]


def _negated(matrix: MatrixData, partner: MatrixData) -> MatrixData:
    """`-matrix`, to be added to `partner`. It is promoted first, or an unsigned type would wrap before it widened."""
    types = _types(partner, matrix)
    # Live floating-point values are not cast, because a parameter's precision may change later.
    if not (partner.is_pattern or (matrix._operand.live is not None and not is_exact(types[-1]))):
        matrix = astype(matrix, promote_types(types[0], types[-1]))
    return matrix._with_source(derive(arithmetic.negate, matrix._source()))


def astype(matrix: M, element: str) -> M:
    """The matrix with values of another type."""
    if element not in FLOAT_TYPES and matrix._needs_gradient():
        raise TypeError(f"values that require gradients must be one of {', '.join(FLOAT_TYPES)}, got {element}")
    return matrix._with_source(derive(arithmetic.cast, matrix._source(), element))


def combine(left: M, right: MatrixData, rule: Relation, cells: Cells, verb: str) -> M:
    """A rule of each cell's two values, sorted by row and column. The rule must give 0 for two zeros.

    Live values may change, so with them "nonzero" keeps the cells in which the rule can give another number.
    """
    labels, spec, on = _labels_of_pair(left, right, verb), left._spec, left._spec.executor()
    first, second = (_summed(each, _types(left, right)) for each in (left, MatrixData(right._operand, spec)))
    rows, types = (sorted_rows_of(first), sorted_rows_of(second)), _types(first, second)
    is_live = bool(first._operand.live or second._operand.live)
    drops_zeros = cells == "nonzero" and not is_live
    values: Values
    if on is HOST and not is_live and set(types) <= {"float32", "float64"} and first.nnz and second.nnz:
        a, b = (_on_host(each, max(types, default="float32")) for each in (first, second))
        csr, values = merge_values(*rows, a, b, rule, cells)
        drops_zeros = False  # That kernel has.
    else:
        csr, lefts, rights = on.structure.merge_rows(*rows, is_live and rule is operator.mul)
        if csr.nnz:
            rights = on.vectors.where(rights > 0, on.vectors.int64(rights) + first.nnz, 0)
        joined = _joined(first, second)
        values = derive(_paired, joined, rule, ids_for_live(lefts, joined), ids_for_live(rights, joined))
    if not isinstance(values, Live):
        values = convert(values, framework_named(spec.framework), spec.device)
    result = made_like(left, left.shape, Compressed(csr, None), values, labels)
    return without_zeros(result) if drops_zeros else result


def _on_host(matrix: MatrixData, element: str) -> Array:
    return framework_of(values := matrix._current_values()).to_numpy(values).astype(element, copy=False)


def _summed(matrix: MatrixData, types: list[str]) -> MatrixData:
    """Without duplicates. A pattern counts them in the other matrix's type, since it promotes nothing."""
    if matrix.is_pattern and types and indices_of(matrix).has_duplicates():
        matrix = astype(matrix, types[0])
    return without_duplicates(matrix)


def _joined(left: MatrixData, right: MatrixData) -> Values:
    """Both matrices' values, end to end and in their common type."""
    # A pattern is passed to `join` as its number of entries, which become ones of the other matrix's type.
    first = left.nnz if left.is_pattern and not right.is_pattern else left._source()
    second = right.nnz if right.is_pattern else right._source()
    lead = int(isinstance(first, int) or isinstance(second, Live))
    return derive(arithmetic.join, lead, following(first, second), following(second, first))


def _paired(joined: Tensor, rule: Relation, lefts: Tensor, rights: Tensor) -> Tensor:
    """The rule of pairs of values, which are numbered from 1, with 0 for a zero."""

    def apply(values: Tensor) -> Tensor:
        framework = framework_of(values)
        padded = framework.xp.concatenate([framework.ops.zeros((1,), values), values])
        function = getattr(framework.xp, rule.__name__) if rule in (maximum, minimum) else rule
        return cast(Tensor, function(gather_values(padded, lefts), gather_values(padded, rights)))

    return computed(apply, joined if lefts.shape[0] else gather_values(joined, lefts))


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
        if not relation(0, 0):
            return combine(_constant(matrix), _constant(partner), relation, "nonzero", "compared")
        labels = _labels_of_pair(matrix, partner, "compared")
        return _true_cells(matrix, export.to_scipy(partner), relation)._with_labels(labels)
    if isinstance(other, numbers.Number) or getattr(other, "ndim", None) == 0:
        number = check_number(framework_of(other).detached(cast(Tensor, other)), "what a matrix is compared with")
        if relation(np.float64(0), number):
            return _true_cells(matrix, number, relation)._with_labels(matrix._labels)
        summed = coalesced(_constant(matrix))
        flags = computed(lambda values: relation(values, number), summed._current_values())
        return without_zeros(
            summed._with_source(convert(flags, framework_named(matrix._spec.framework), matrix._spec.device))
        )
    if isinstance(other, list | tuple) or hasattr(other, "ndim"):
        dense = framework_of(other).accept(other, "what a matrix is compared with")
        return relation(convert_like(export.to_dense(matrix), dense), dense)
    return NotImplemented


def _constant(matrix: M) -> M:
    """With its values as they are now, and half types as float32, which holds the number that they meet."""
    framework = framework_of(values := matrix._current_values())
    return matrix._with_source(framework.cast(framework.detached(values), sum_type_name(framework.type_name(values))))


def _true_cells(matrix: MatrixData, other: object, relation: Relation) -> MatrixData:
    """For a relation that holds in empty cells, so that the result is all but dense."""
    rows, cols = matrix.shape
    check_fits(_BYTES_PER_CELL * rows * cols, f"a comparison that holds in empty cells, of {rows:,} x {cols:,},")
    found = relation(export.to_scipy(matrix), other).tocsr()
    found.eliminate_zeros()
    pattern = from_compressed(found.indptr, found.indices, None, matrix.shape)
    return MatrixData(pattern._operand, matrix._spec)._with_copy_of(found.data)
