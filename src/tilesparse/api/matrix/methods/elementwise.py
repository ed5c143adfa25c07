"""Functions of each cell that keep 0 at 0, and products and extremes of two matrices' cells."""

import operator
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from tilesparse.api.checks.arguments import check_number, type_name_of
from tilesparse.api.checks.promotion import is_exact, promote_types
from tilesparse.api.matrix import arithmetic, cellwise, entries, export
from tilesparse.api.matrix.conversion import data_of
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.entries import M
from tilesparse.api.matrix.sparse_product import multiply_sparse
from tilesparse.api.matrix.values import computed, gather_values, ids_for_live
from tilesparse.api.types import DType, Scalar
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, convert_like, framework_of, is_sparse
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live, Values, derive, following, hold

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

_TENSOR_NAMES = {"rint": "round"}  # where PyTorch and MindSpore do not have NumPy's


def _named(name: str, values: Tensor) -> Tensor:
    framework = framework_of(values)
    if name == "conj" and is_exact(framework.type_name(values)):  # NumPy would make integers of booleans.
        return values
    return cast(Tensor, getattr(framework.xp, name if framework is NUMPY else _TENSOR_NAMES.get(name, name))(values))


def _mapped(matrix: M, function: Callable[[Tensor], Tensor]) -> M:
    """A function of each cell's value. Without duplicates, the result shares the matrix's structure."""
    summed = entries.without_duplicates(matrix)
    return summed._with_source(derive(computed, function, summed._source()))


def _method(name: str) -> Callable[[M], M]:
    """The method for one of NumPy's functions."""

    @untraced
    def method(self: M) -> M:
        return _mapped(self, partial(_named, name))

    method.__name__, method.__qualname__ = name, f"SparseMatrix.{name}"
    method.__doc__ = f"""`numpy.{name}` of each cell, after duplicates are summed.

        Returns
        -------
        SparseMatrix

        Examples
        --------
        >>> A = ts.from_coo([0, 1], [1, 0], [0.25, 0.75])
        >>> np.array_equal(A.{name}().toarray(), np.{name}(A.toarray()))
        True
        """
    return method


class Elementwise(MatrixData):
    sqrt, log1p, expm1, sign = _method("sqrt"), _method("log1p"), _method("expm1"), _method("sign")
    floor, ceil, rint, trunc = _method("floor"), _method("ceil"), _method("rint"), _method("trunc")
    sin, tan, arcsin, arctan = _method("sin"), _method("tan"), _method("arcsin"), _method("arctan")
    sinh, tanh, arcsinh, arctanh = _method("sinh"), _method("tanh"), _method("arcsinh"), _method("arctanh")
    deg2rad, rad2deg, conj = _method("deg2rad"), _method("rad2deg"), _method("conj")
    conjugate = conj

    @untraced
    def __abs__(self) -> Self:
        """`abs(A)`: each cell's magnitude."""
        return _mapped(self, partial(_named, "abs"))

    @property
    def real(self) -> Self:
        """The real part of each value."""
        return self._with_copy_of(self._numbers().real) if "complex" in str(self.dtype).lower() else self

    @property
    def imag(self) -> Self:
        """The imaginary part of each value."""
        if "complex" in str(self.dtype).lower():
            return self._with_copy_of(self._numbers().imag)
        return self._with_source(framework_of(values := self._current_values()).ops.zeros((self.nnz,), values))

    @untraced
    def power(self, n: Scalar, dtype: DType | None = None) -> Self:
        """Each stored cell to a power. Empty cells stay empty.

        Parameters
        ----------
        n : number
            Not 0, which would fill the matrix with ones.
        dtype : str, or a data type, optional
            The values are first cast to it.

        Returns
        -------
        SparseMatrix

        Examples
        --------
        >>> ts.from_coo([0, 1], [1, 0], [2.0, 3.0]).power(2).values
        array([4., 9.])
        """
        if np.ndim(cast(float, n)) or not (exponent := check_number(n, "n")):
            raise NotImplementedError("the power must be one number other than 0; for others, use toarray()")
        summed = entries.without_duplicates(self)
        typed = summed if dtype is None else cellwise.astype(summed, type_name_of(dtype, "dtype"))
        return _mapped(typed, partial(_power, exponent))

    @untraced
    def multiply(self, other: "Scalar | MatrixData | sparray | spmatrix") -> Self:
        """The product of each pair of cells, with broadcasting.

        Parameters
        ----------
        other : number, array, tensor or sparse matrix
            Of at most two axes. A dense one is read only where this matrix has entries, and may require gradients.

        Returns
        -------
        SparseMatrix
            With a dense operand that fits this shape, it has this structure, with duplicates summed. With a sparse one,
            it has no stored zeros unless values are live.

        Examples
        --------
        >>> A = ts.from_coo([0, 1, 1], [1, 0, 1], [2.0, 3.0, 4.0])
        >>> A.multiply([[10], [100]]).values, A.multiply(A.T).values
        (array([ 20., 300., 400.]), array([ 6.,  6., 16.]))
        """
        if is_sparse(other) and getattr(other, "ndim", 2) == 2:
            return _times_sparse(self, data_of(other))
        if is_sparse(other):
            raise ValueError("a sparse other must have two axes; reshape it to (1, -1), or make it dense")
        factor, summed = framework_of(other).accept(other, "other"), entries.without_duplicates(self)
        if factor.ndim or framework_of(factor).type_name(factor) == "bool":
            held = hold(factor, "other") if framework_of(factor).is_live(factor) else factor
            return _times_dense(summed, held, tuple(factor.shape) or (1,))
        number = arithmetic.check_factor(cast(Scalar, other), "multiply")
        return summed._with_source(derive(arithmetic.scale, following(summed._source(), number), number))

    def maximum(self, other: "Scalar | MatrixData | sparray | spmatrix") -> Self:
        """The larger of each pair of cells.

        Parameters
        ----------
        other : number or sparse matrix
            A matrix has this one's shape. A number is at most 0, since a larger one would fill the matrix.

        Returns
        -------
        SparseMatrix

        Examples
        --------
        >>> A = ts.from_coo([0, 1], [1, 0], [-2.0, 3.0])
        >>> A.maximum(A.T).values, A.maximum(0).values
        (array([3., 3.]), array([0., 3.]))
        """
        return _extreme(self, other, cellwise.maximum)

    def minimum(self, other: "Scalar | MatrixData | sparray | spmatrix") -> Self:
        """The smaller of each pair of cells.

        Parameters
        ----------
        other : number or sparse matrix
            A matrix has this one's shape. A number is at least 0, since a smaller one would fill the matrix.

        Returns
        -------
        SparseMatrix

        Examples
        --------
        >>> ts.from_coo([0, 1], [1, 0], [0.5, 3.0]).minimum(1).values
        array([0.5, 1. ])
        """
        return _extreme(self, other, cellwise.minimum)

    @untraced
    def eliminate_zeros(self) -> Self:
        """The matrix without its stored zeros. Unlike SciPy's method, this returns it, since a matrix never changes.

        Returns
        -------
        SparseMatrix
            With live values, it lacks the entries that are 0 now.

        Examples
        --------
        >>> ts.from_coo([0, 1], [1, 0], [0.0, 3.0]).eliminate_zeros().nnz
        1
        """
        return entries.without_zeros(self)

    def _numbers(self) -> Array:
        return framework_of(values := self._current_values()).to_numpy(values)


def _power(exponent: complex, values: Tensor) -> Tensor:
    return cast(Tensor, cast(float, values) ** exponent)


@untraced
def _extreme(matrix: M, other: object, rule: cellwise.Relation) -> M:
    if is_sparse(other):
        return cellwise.combine(matrix, data_of(other), rule, "nonzero", "compared")
    number = check_number(other, "other")
    if isinstance(number, complex) or rule(0, number) != 0:
        raise ValueError(
            f"the {rule.__name__} with {number} is not 0 in empty cells; for a dense result, use toarray()"
        )
    return _mapped(matrix, partial(_clipped, rule.__name__, number))


def _clipped(name: str, bound: float, values: Tensor) -> Tensor:
    framework = framework_of(values)
    return cast(
        Tensor, getattr(framework.xp, name)(values, bound if framework is NUMPY else framework.number(bound, values))
    )


def _broadcast_shape(shape: tuple[int, int], other: tuple[int, ...]) -> tuple[int, int]:
    sizes = (1, *other)[-2:]
    if len(other) > 2 or any(own != size and 1 not in (own, size) for own, size in zip(shape, sizes, strict=True)):
        raise ValueError(f"inconsistent shapes: {tuple(other)} does not broadcast with the matrix's {shape}")
    rows, cols = (size if own == 1 else own for own, size in zip(shape, sizes, strict=True))
    return rows, cols


def _stretched(matrix: M, shape: tuple[int, int]) -> M:
    """With its one row or column repeated."""
    zeros = matrix._spec.executor().vectors.zeros
    if matrix.shape[0] != shape[0]:
        matrix = entries.take(matrix, zeros(shape[0]))[0]
    if matrix.shape[1] != shape[1]:
        matrix = entries.take(matrix._transposed(), zeros(shape[1]))[0]._transposed()
    return matrix


def _times_sparse(left: M, right: MatrixData) -> M:
    shape = _broadcast_shape(left.shape, right.shape)
    if left.shape == right.shape:
        return cellwise.combine(left, right, operator.mul, "nonzero", "multiplied")
    if shape not in (left.shape, right.shape):  # a column and a row
        product = multiply_sparse(*((left, right) if left.shape[1] == 1 else (right, left)))
    else:
        whole, line = (left, right) if left.shape == shape else (right, left)
        product = _times_dense(entries.without_duplicates(whole), derive(_dense_of, line, line._source()), line.shape)
    result = type(left)(product._operand, left._spec, product._labels)
    return result if result._operand.live is not None else entries.without_zeros(result)


def _dense_of(matrix: MatrixData, values: Tensor) -> Tensor:
    return cast(Tensor, export.to_dense(matrix if matrix.is_pattern else matrix._with_source(values)))


def _times_dense(matrix: M, factor: Values, factor_shape: tuple[int, ...]) -> M:
    rows, cols = (1, *factor_shape)[-2:]
    matrix = _stretched(matrix, _broadcast_shape(matrix.shape, factor_shape))
    indices, is_transposed = entries.indices_of(matrix), matrix._operand.is_transposed
    v = indices.on.vectors
    if rows == 1:
        places = v.zeros(matrix.nnz) if cols == 1 else indices.columns(is_transposed)
    elif cols == 1:
        places = indices.columns(not is_transposed)
    else:
        row, col = indices.coordinates(is_transposed)
        places = v.int64(row) * cols + v.int64(col) if matrix.nnz else row
    factors = derive(_picked, factor, ids_for_live(places, factor))
    if (values := matrix._operand.source) is None:
        return matrix._with_source(factors) if isinstance(factors, Live) else matrix._with_copy_of(factors)
    return matrix._with_source(derive(_product, following(values, factors), following(factors, values)))


def _picked(factor: Tensor, places: Tensor) -> Tensor:
    return gather_values(factor.reshape(-1), places)


def _product(values: Tensor, factors: Tensor) -> Tensor:
    """Where either is a tensor, so is the product. Its floating-point type wins over an array's."""
    model = max((values, factors), key=lambda each: (framework_of(each).is_live(each), framework_of(each) is not NUMPY))
    framework, other = framework_of(model), factors if model is values else values
    element, other_type = framework.type_name(model), framework_of(other).type_name(other)
    if framework_of(other) is framework or is_exact(element) or "complex" in other_type:
        element = promote_types(element, other_type)
    if "complex" in element and framework.needs_gradient(model):
        raise TypeError("values that require gradients cannot be multiplied by complex numbers")
    partner = framework.cast(convert_like(other, model), element)
    if framework.is_live(model) and not framework.is_live(partner):  # Autograd cannot save one from inference mode.
        partner = framework.copy(partner)
    return computed(lambda numbers: numbers * convert_like(partner, numbers), framework.cast(model, element))
