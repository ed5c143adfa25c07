"""Plans as SciPy `LinearOperator`s that also take tensors and keep their gradients, and lazy combinations of them."""

# SciPy's stubs allow NumPy operands only, and name SciPy's own classes as results.
# mypy: disable-error-code="override"

import functools
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, cast, overload

import numpy as np
from scipy.sparse.linalg import LinearOperator

from tilesparse.api.checks.arguments import check_count
from tilesparse.api.checks.promotion import is_exact, promote_types
from tilesparse.api.matrix.arithmetic import check_divisor, check_factor
from tilesparse.api.matrix.dense_product import accept_dense
from tilesparse.api.matrix.labels import NO_LABELS, Labels
from tilesparse.api.types import Scalar
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.frameworks import NUMPY, convert_like, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, sum_type_name
from tilesparse.frameworks.torch.matmul import torch_function
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live, current

if TYPE_CHECKING:
    _Base = LinearOperator[Any]
else:  # SciPy's class is generic only in its stubs.
    _Base = LinearOperator
_Operator = Any  # one of ours or one of SciPy's


class SparseOperator(_Base):
    """The base of `Plan` and `LazyOperator`.

    NumPy operands go through SciPy's methods and their checks. Tensors bypass those, which would convert them to NumPy.
    """

    shape: tuple[int, int]  # type: ignore[misc]
    _labels: Labels

    __array_ufunc__ = None  # NumPy then defers `X @ P` and `c * P` to our reflected operators.
    __torch_function__: Any = classmethod(torch_function)

    if TYPE_CHECKING:  # What each subclass defines, and `__mul__`, which SciPy does.

        @property
        def T(self) -> Self:
            """The transpose."""

        def _matmat(self, X: TensorT) -> TensorT:
            """The product with a dense array."""

        def _unrounded(self, X: Tensor) -> Any:
            """The product without autocast, so that a chain of operators rounds to a half type only once."""

        def _scaled(self, factor: Scalar) -> Self:
            """The operator times a number."""

        def _conjugated(self) -> Self:
            """The operator's complex conjugate."""

        @overload
        def __mul__(self, x: complex | np.number[Any]) -> Self: ...
        @overload
        def __mul__(self, x: "Tensor | LinearOperator[Any]") -> Any: ...
        def __mul__(self, x: Any) -> Any:
            """`P * x` is `P.dot(x)`."""

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        """Without this, `np.dot(P, X)` would scale the operator by each number in `X`."""
        raise TypeError(
            "a plan is not a NumPy array: multiply it with `@`, or after one of SciPy's matrices with spgemm, "
            "or convert it with matrix.to_dense()"
        )

    def __matmul__(self, X: "Tensor | LinearOperator[Any]") -> Any:
        return _chain(self, X) if isinstance(X, LinearOperator) else self._matmat(X)

    def __rmatmul__(self, X: Tensor) -> Any:
        X = accept_dense(self.shape, X, -1)[1]
        return self.T._matmat(X.swapaxes(0, -1)).swapaxes(0, -1)

    def dot(self, x: Scalar) -> Any:
        """Multiply by an array or an operator, or scale by a number. `P * x` is the same.

        Parameters
        ----------
        x : number, array or tensor of shape (n, ...), or LinearOperator

        Returns
        -------
        Plan, array, tensor or LinearOperator
            For a number, the same analysis with scaled values. Otherwise `P @ x`.

        Examples
        --------
        >>> P = ts.plan(ts.from_coo([0, 0], [0, 1], [2.0, 3.0]))
        >>> P.dot(np.ones(2)), P.dot(10).matrix.values
        (array([5.]), array([20., 30.]))
        """
        return self._scaled(x) if np.ndim(cast(Array, x)) == 0 else self @ cast(Tensor, x)

    @overload
    def __rmul__(self, x: complex | np.number[Any]) -> Self: ...
    @overload
    def __rmul__(self, x: Tensor) -> Any: ...
    def __rmul__(self, x: Scalar) -> Any:
        """`c * P` scales the values by a number and keeps the analysis. For an array, `X * P` is `X @ P`."""
        return self._scaled(x) if np.ndim(cast(Array, x)) == 0 else self.__rmatmul__(cast(Tensor, x))

    def __neg__(self) -> Self:
        """`-P`: the same analysis with negated values."""
        return self._scaled(-1)

    @untraced
    def __add__(self, other: "SparseOperator | LinearOperator[Any]") -> "LazyOperator":
        """`P + Q`: a lazy `LinearOperator` that adds the two products. `Q` is a plan or any `LinearOperator`."""
        if not isinstance(other, LinearOperator):
            raise TypeError(f"a plan adds to a plan or another LinearOperator, got {type(other).__name__}")
        if other.shape != self.shape:
            raise ValueError(f"operators must have one shape to be added, got {self.shape} and {other.shape}")
        return LazyOperator(self.shape, (*_terms(self), *_terms(other)))

    def __sub__(self, other: "SparseOperator | LinearOperator[Any]") -> "LazyOperator":
        """`P - Q`: a lazy `LinearOperator` that subtracts the two products."""
        return self + (-other if isinstance(other, LinearOperator) else other)

    @untraced
    def __pow__(self, exponent: int) -> "LazyOperator":
        """`P ** k`: a lazy `LinearOperator` that applies a square `P` `k` times. For 0 it is the identity."""
        if self.shape[0] != self.shape[1]:
            raise ValueError(f"an operator must be square to be raised to a power, got shape {self.shape}")
        return LazyOperator(self.shape, (Term(1, (self,) * check_count(exponent, "the exponent", 0)),), self.dtype)

    def matvec(self, x: TensorT) -> TensorT:
        """The matrix-vector product `P @ x`, under SciPy's name.

        Parameters
        ----------
        x : array or tensor of shape (n,) or (n, 1)

        Returns
        -------
        array or tensor of shape (m,) or (m, 1)

        Examples
        --------
        >>> ts.plan(ts.from_coo([0, 0], [0, 1], [2.0, 3.0])).matvec(np.ones(2))
        array([5.])
        """
        return self._matmat(x) if _is_tensor(x) else super().matvec(x)  # type: ignore[call-overload]

    def matmat(self, X: TensorT) -> TensorT:
        """The matrix-matrix product `P @ X`, under SciPy's name.

        Parameters
        ----------
        X : array or tensor of shape (n, k)

        Returns
        -------
        array or tensor of shape (m, k)

        Examples
        --------
        >>> ts.plan(ts.from_coo([0, 0], [0, 1], [2.0, 3.0])).matmat(np.ones((2, 4)))
        array([[5., 5., 5., 5.]])
        """
        return self._matmat(X) if _is_tensor(X) else super().matmat(X)  # type: ignore[call-overload]

    def rmatvec(self, x: TensorT) -> TensorT:
        """The product of the conjugate transpose and a vector, `P.H @ x`.

        Parameters
        ----------
        x : array or tensor of shape (m,) or (m, 1)

        Returns
        -------
        array or tensor of shape (n,) or (n, 1)

        Examples
        --------
        >>> ts.plan(ts.from_coo([0, 0], [0, 1], [2.0, 3.0])).rmatvec(np.ones(1))
        array([2., 3.])
        """
        return self._rmatmat(x) if _is_tensor(x) else super().rmatvec(x)  # type: ignore[call-overload]

    def rmatmat(self, X: TensorT) -> TensorT:
        """The product of the conjugate transpose and a matrix, `P.H @ X`.

        Parameters
        ----------
        X : array or tensor of shape (m, k)

        Returns
        -------
        array or tensor of shape (n, k)

        Examples
        --------
        >>> ts.plan(ts.from_coo([0, 0], [0, 1], [2.0, 3.0])).rmatmat(np.ones((1, 4)))
        array([[2., 2., 2., 2.],
               [3., 3., 3., 3.]])
        """
        return self._rmatmat(X) if _is_tensor(X) else super().rmatmat(X)  # type: ignore[call-overload]

    def _matvec(self, x: Tensor) -> Any:
        return self._matmat(x)

    def _rmatmat(self, X: TensorT) -> TensorT:
        if _is_tensor(X):  # Products with tensors are real, so their adjoint is the transpose.
            return self.T._matmat(X)
        return cast(TensorT, self.T._matmat(np.conj(cast(Array, X))).conj())

    _rmatvec = _rmatmat

    def _transpose(self) -> Any:
        return self.T

    def _adjoint(self) -> Any:
        return self.T._conjugated() if self.dtype.kind == "c" else self.T


class Term(NamedTuple):
    """A number times a product of operators. Without any, it is a multiple of the identity."""

    coefficient: complex | Live
    factors: tuple[_Operator, ...]


class LazyOperator(SparseOperator):
    """Sums, products and powers of plans. No matrix is formed: a product applies the plans one after another."""

    def __init__(
        self, shape: tuple[int, int], terms: tuple[Term, ...], dtype: np.dtype[np.generic] | None = None
    ) -> None:
        factors = [factor for term in terms for factor in term.factors]
        numbers = [term.coefficient for term in terms if isinstance(term.coefficient, float | complex)]
        common = np.result_type(*[factor.dtype for factor in factors], *numbers, dtype or bool)
        super().__init__(common, shape)  # type: ignore[call-arg]
        self._terms, self._labels = terms, NO_LABELS
        for term in terms:
            labels = [getattr(factor, "_labels", NO_LABELS) for factor in term.factors]
            self._labels = self._labels.merged(functools.reduce(Labels.times, labels or [NO_LABELS]))

    @property
    def T(self) -> "LazyOperator":
        """The transpose."""
        terms = tuple(Term(number, tuple(each.T for each in reversed(factors))) for number, factors in self._terms)
        return LazyOperator(self.shape[::-1], terms, self.dtype)

    def __truediv__(self, divisor: Scalar) -> "LazyOperator":
        number = check_divisor(divisor)
        return self._times(Live(_reciprocal, number) if isinstance(number, Live) else 1 / number)

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("a lazy operator has no cells to compare, and no truth value; use the plans' matrices")

    def __bool__(self) -> NoReturn:
        self.__eq__(True)

    __hash__ = object.__hash__

    def _scaled(self, factor: Scalar) -> "LazyOperator":
        return self._times(check_factor(factor, "*"))

    def _times(self, number: complex | Live) -> "LazyOperator":
        return LazyOperator(self.shape, (Term(number, (self,)),))

    def _conjugated(self) -> "LazyOperator":
        terms = tuple(
            Term(number.conjugate() if isinstance(number, complex) else number, tuple(each.T.H for each in factors))
            for number, factors in self._terms
        )
        return LazyOperator(self.shape, terms, self.dtype)

    def _matmat(self, X: Tensor) -> Any:
        """The product with a dense array. A half type is computed in float32 and rounded once, at the end."""
        framework, X = accept_dense(self.shape, X, 0)
        element = framework.type_name(X)
        if _is_tensor(X) and element not in FLOAT_TYPES:
            raise TypeError(f"a tensor X must be one of {', '.join(FLOAT_TYPES)}, got {X.dtype}")
        result = self._unrounded(framework.cast(X, sum_type_name(element)))
        if _is_tensor(X) or (element, self.dtype.name) == ("float16", "float16"):
            return framework.cast(result, framework.autocast_type(X) or element)
        return result

    def _unrounded(self, X: Tensor) -> Any:
        total = None
        for coefficient, factors in self._terms:
            part = X if factors else X * 1  # The identity must return a copy, not the caller's array.
            for factor in reversed(factors):
                part = _apply(factor, part)
            if isinstance(coefficient, Live):
                part = part * convert_like(current(coefficient), part)
            elif coefficient != 1:
                part = _signed(part, coefficient) * coefficient
            total = part if total is None else total + part
        return total


def _terms(operator: _Operator) -> tuple[Term, ...]:
    """The operator as a sum of terms. Sums are flattened, so that adding many plans does not nest deeply."""
    return operator._terms if isinstance(operator, LazyOperator) else (Term(1, (operator,)),)


@untraced
def _chain(left: SparseOperator, right: _Operator) -> LazyOperator:
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"an operator of shape {right.shape} cannot follow one of shape {left.shape}")
    return LazyOperator((left.shape[0], right.shape[1]), (Term(1, (left, right)),))


def _apply(factor: _Operator, X: Tensor) -> Any:
    """`factor @ X` for one factor of a term, which is one of our operators or one of SciPy's."""
    if isinstance(factor, SparseOperator):
        return factor._unrounded(X)
    if _is_tensor(X):
        raise TypeError(f"X must be a NumPy array to meet SciPy's {type(factor).__name__}, got a tensor")
    return factor @ X


def _signed(part: Tensor, coefficient: complex) -> Any:
    """The partial product in a type that the coefficient can scale: integers widen, since it may be negative."""
    if _is_tensor(part):
        if isinstance(coefficient, complex):
            raise TypeError(f"an operator that is scaled by {coefficient} needs a NumPy array as X, got a tensor")
        return part
    return NUMPY.cast(part, promote_types(element, "int64")) if is_exact(element := NUMPY.type_name(part)) else part


def _reciprocal(number: Tensor) -> Any:
    return 1 / number


def _is_tensor(array: Tensor) -> bool:
    return framework_of(array).NAME != "numpy"
