"""Subclasses of SciPy's compressed arrays. They override public methods alone, and keep nothing between calls."""

# SciPy's stubs give each of these methods dozens of overloads.
# mypy: disable-error-code="misc, type-arg"

import functools
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np
import scipy.sparse

from tilesparse.frameworks import is_sparse
from tilesparse.scipy.products import Compressed, check_indices, times_dense, times_sparse

T = TypeVar("T")

# SciPy's methods that may give one of its own classes, where ours should come back.
_REWRAPPED = ("transpose", "reshape", "__getitem__", "tocsr", "tocsc")
# Those that may also read or write wherever the indices say. SciPy passes any sparse operand through `asformat`.
_OPERATORS = ("add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "eq", "ne", "lt", "le", "gt", "ge")
_CHECKED = (
    *(f"__{name}__" for name in _OPERATORS),
    *("multiply", "maximum", "minimum", "asformat", "tobsr", "toarray", "count_nonzero"),
)


class _Products:
    """It comes before SciPy's class, to which it leaves the rest, with the errors for operands that do not fit."""

    def __matmul__(self, other: object) -> object:
        return self._product("__matmul__", other, is_reflected=False)

    def __rmatmul__(self, other: object) -> object:
        return self._product("__rmatmul__", other, is_reflected=True)

    def _product(self, method: str, other: object, *, is_reflected: bool) -> object:
        matrix = cast(Compressed, self)
        if type(other) is np.ndarray:
            dense = times_dense(matrix, other.T if is_reflected else other, transposed=is_reflected)
            if dense is not None:
                return dense.T if is_reflected else dense
        elif scipy.sparse.issparse(other):
            partner = cast(Compressed, other)
            if (product := times_sparse(*((partner, matrix) if is_reflected else (matrix, partner)))) is not None:
                return adopted(product)
        elif is_sparse(other):  # One of ours takes the product itself.
            return NotImplemented
        for each in (self, other):
            if isinstance(each, _Products):
                check_indices(cast(Compressed, each))
        return adopted(getattr(super(), method)(other))


class _MatrixProducts(_Products):
    """For SciPy's older classes, `*` is a product too."""

    def __mul__(self, other: object) -> object:
        return super().__mul__(other) if np.isscalar(other) else self._product("__mul__", other, is_reflected=False)

    def __rmul__(self, other: object) -> object:
        return super().__rmul__(other) if np.isscalar(other) else self._product("__rmul__", other, is_reflected=True)


class csr_array(_Products, scipy.sparse.csr_array):
    """`scipy.sparse.csr_array`, with our products. Make one with `wrap`, or as SciPy's is made."""


class csc_array(_Products, scipy.sparse.csc_array):
    """`scipy.sparse.csc_array`, with our products."""


class csr_matrix(_MatrixProducts, scipy.sparse.csr_matrix):
    """`scipy.sparse.csr_matrix`, with our products."""


class csc_matrix(_MatrixProducts, scipy.sparse.csc_matrix):
    """`scipy.sparse.csc_matrix`, with our products."""


_OURS = {getattr(scipy.sparse, each.__name__): each for each in (csr_array, csc_array, csr_matrix, csc_matrix)}


def adopted(matrix: T) -> T:
    """One of SciPy's compressed arrays as one of ours, with the very same attributes. Anything else stays as it is."""
    for theirs, ours in _OURS.items():
        if isinstance(matrix, theirs) and not isinstance(matrix, ours):
            twin = cast(T, object.__new__(ours))
            twin.__dict__ = vars(matrix)
            return twin
    return matrix


def _follows_indices(matrix: Compressed, name: str, args: tuple[object, ...]) -> bool:
    """Whether SciPy's method would use the indices as addresses. Slices and lookups only compare them."""
    if name == "__getitem__":
        key = args[0] if isinstance(args[0], tuple) else (args[0], slice(None))
        along = key[-1 if matrix.format == "csr" else 0] if key and matrix.ndim == 2 else args[0]
        return not (isinstance(along, int | np.integer) or (isinstance(along, slice) and along.step in (None, 1)))
    return name in _CHECKED or (name in ("tocsr", "tocsc") and name != f"to{matrix.format}")


def _override(ours: type, name: str) -> Callable[..., object]:
    original = getattr(ours, name)

    @functools.wraps(original)
    def method(self: Compressed, *args: object, **kwargs: object) -> object:
        if _follows_indices(self, name, args):
            for each in (self, *args):
                if isinstance(each, _Products):
                    check_indices(cast(Compressed, each))
        return adopted(original(self, *args, **kwargs))

    return method


for _class in _OURS.values():
    for _name in (*_REWRAPPED, *_CHECKED):
        if not (issubclass(_class, _MatrixProducts) and _name in vars(_MatrixProducts)):
            setattr(_class, _name, _override(_class, _name))
