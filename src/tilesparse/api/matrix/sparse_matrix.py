"""The sparse matrix that users hold."""

import operator
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, NoReturn

from tilesparse.api.checks.arguments import own_values, type_name_of
from tilesparse.api.checks.exact_sums import sum_exactly
from tilesparse.api.matrix import arithmetic, export
from tilesparse.api.matrix.dense_product import multiply, multiply_from_left
from tilesparse.api.matrix.index_spec import Home
from tilesparse.api.matrix.labels import NO_LABELS, SIDES, Labels
from tilesparse.formats.csr import Array, Compressed
from tilesparse.frameworks import NUMPY, convert, framework_named, framework_of, is_sparse
from tilesparse.frameworks.adapter import FLOAT_TYPES
from tilesparse.frameworks.torch.matmul import torch_function
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live, current, derive, following
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Structure


class CooArrays(NamedTuple):
    """Each entry's row and column."""

    row: Any
    col: Any


class CsrArrays(NamedTuple):
    """Compressed rows, and which entry stands at each place."""

    indptr: Any
    indices: Any
    entry_ids: Any


class SparseMatrix:
    """An immutable sparse matrix. Make one with `from_coo`, `from_csr`, `from_edge_index`, `asmatrix` or `load`.

    Entry `k` is the `k`-th as given. Duplicates and stored zeros are entries like any other.
    """

    __array_ufunc__ = None  # So that NumPy leaves `X @ A` and `c * A` to us.
    __torch_function__: Any = classmethod(torch_function)

    def __init__(self, operand: Operand, home: Home, labels: Labels = NO_LABELS) -> None:
        if not isinstance(operand, Operand):
            raise TypeError("make a SparseMatrix with from_coo, from_csr, from_edge_index, asmatrix or load")
        self._operand, self._home, self._labels = operand, home, labels

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self._operand.shape

    @property
    def nnz(self) -> int:
        """The number of entries."""
        return self._operand.nnz

    @property
    def is_pattern(self) -> bool:
        """Whether the matrix has no values of its own, so that every entry counts as one."""
        return self._operand.is_pattern

    @property
    def dtype(self) -> Any:
        """The values' type, or None for a pattern."""
        return None if self.is_pattern else self._operand.values.dtype

    @property
    def device(self) -> Any:
        """Where the indices are, in their framework's terms."""
        return framework_named(self._home.framework).native_device(self._home.device)

    @property
    def values(self) -> Any:
        """One value per entry, in entry order. A pattern gives float32 ones."""
        values = self._numbers()
        return values if self._operand.live is not None else framework_of(values).expose(values)

    @property
    def labels(self) -> Array | None:
        """The name of each node, if the rows and the columns have the same ones."""
        return self.row_labels if self._labels.rows is self._labels.cols else None

    @property
    def row_labels(self) -> Array | None:
        """The name of each row, if they have any."""
        return None if self._labels.rows is None else NUMPY.expose(self._labels.rows)

    @property
    def col_labels(self) -> Array | None:
        """The name of each column, if they have any."""
        return None if self._labels.cols is None else NUMPY.expose(self._labels.cols)

    @property
    def T(self) -> "SparseMatrix":
        """The transpose. Entries keep their ids."""
        return SparseMatrix(self._operand.transposed(), self._home, self._labels.transposed())

    @untraced
    def coo(self) -> CooArrays:
        """`(row, col)` in entry order."""
        forms = self._operand.constants.structure.at(self._home.site())
        return CooArrays(*(self._home.indices(ids, 0) for ids in forms.coordinates(self._operand.flipped)))

    @untraced
    def csr(self) -> CsrArrays:
        """`(indptr, indices, entry_ids)`. Within a row, entries keep their given order."""
        home, site = self._home, self._home.site()
        csr, entry_ids = self._operand.constants.structure.at(site).compressed(self._operand.flipped)
        ids = site.vectors.arange(self.nnz) if entry_ids is None else entry_ids
        own = home.indices(ids, self.nnz, is_fresh=entry_ids is None)
        return CsrArrays(home.indices(csr.indptr, self.nnz), home.indices(csr.indices, self.nnz), own)

    def with_values(self, values: Any) -> "SparseMatrix":
        """The same structure with other values, or with None as a pattern."""
        return self._holding(own_values(values, self.nnz, framework_named(self._home.framework), self._home.device))

    def with_labels(self, labels: Any = None, *, rows: Any = None, cols: Any = None) -> "SparseMatrix":
        """The same matrix with a string or an integer to name each node, or else each row and each column.

        `labels` is for a square matrix. Whatever is not given has no names.
        """
        if labels is not None and (rows is not None or cols is not None):
            raise ValueError("give labels for the nodes of a square matrix, or rows and cols, not both")
        given = zip(SIDES, (labels, rows, cols), strict=True)
        return self._with_sides({side: names for side, names in given if names is not None})

    def astype(self, dtype: Any) -> "SparseMatrix":
        """The same matrix with values of another type."""
        element = type_name_of(dtype, "dtype")
        if self._operand.live is not None and element not in FLOAT_TYPES and self._needs_gradient():
            raise TypeError(f"values that require gradients must be one of {', '.join(FLOAT_TYPES)}, got {element}")
        return self._holding(derive(arithmetic.cast, self._source(), element))

    @untraced
    def to(self, device: Any, *, framework: str | None = None) -> "SparseMatrix":
        """The same matrix, with accessors that answer on `device` in `framework`: "numpy", "torch" or "mindspore".

        By default the framework stays, if it has such devices.
        """
        home = self._home.moved(device, framework)
        target, operand = framework_named(home.framework), self._operand
        if operand.live is not None and framework_of(operand.values) is target:
            if target.device_of(operand.values) != home.device:
                operand = operand.with_live(Live(arithmetic.move, operand.live, home.device))
        elif (values := operand.values) is not None and not home.holds(values):
            operand = operand.with_values(convert(framework_of(values).copy(values), target, home.device))
        return SparseMatrix(operand, home, self._labels)

    @untraced
    def diagonal(self, k: int = 0) -> Any:
        """The `k`-th diagonal as a dense vector, with duplicates summed."""
        return sum_exactly(partial(arithmetic.diagonal, self._operand, k), self._numbers(), self.is_pattern)

    def sum(self, axis: int | None = None) -> Any:
        """The sum of each column (`axis=0`), of each row (`axis=1`), or of everything."""
        if self.is_pattern:
            return derive(sum_exactly, partial(arithmetic.total, self._operand, axis), self._numbers(), True)
        return derive(arithmetic.total, self._operand, axis, self._numbers())

    @untraced
    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_array` with sorted columns and duplicates summed. Half types become float32."""
        return export.to_scipy(self._operand, self._numbers())

    @untraced
    def to_torch(self) -> Any:
        """A PyTorch CSR tensor with sorted columns and duplicates summed."""
        return export.to_torch(self._operand, self._numbers(), self._home.index_type)

    @untraced
    def to_mindspore(self) -> Any:
        """A `mindspore.CSRTensor` with sorted columns and duplicates summed."""
        return export.to_mindspore(self._operand, self._numbers(), self._home.index_type)

    @untraced
    def to_dense(self) -> Any:
        """A dense array with duplicates summed."""
        return export.to_dense(self._operand, self._numbers())

    def __matmul__(self, X: Any) -> Any:
        return _spgemm(self, X) if is_sparse(X) else multiply(self._operand, X)

    def __rmatmul__(self, X: Any) -> Any:
        return _spgemm(X, self) if is_sparse(X) else multiply_from_left(self._operand, X)

    def __mul__(self, factor: Any) -> "SparseMatrix":
        number = arithmetic.check_factor(factor, "*")
        return self._holding(derive(arithmetic.scale, following(self._source(), number), number))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "SparseMatrix":
        number = arithmetic.check_divisor(divisor)
        return self._holding(derive(arithmetic.scale, following(self._source(), number), number, operator.truediv))

    def __neg__(self) -> "SparseMatrix":
        return self._holding(derive(arithmetic.negate, self._source()))

    def __add__(self, other: "SparseMatrix") -> "SparseMatrix":
        return _add(self, other, subtract=False)

    def __sub__(self, other: "SparseMatrix") -> "SparseMatrix":
        return _add(self, other, subtract=True)

    def __eq__(self, other: object) -> Any:
        return _compare(self, other, operator.eq)

    def __ne__(self, other: object) -> Any:
        return _compare(self, other, operator.ne)

    def __lt__(self, other: object) -> Any:
        return _compare(self, other, operator.lt)

    def __le__(self, other: object) -> Any:
        return _compare(self, other, operator.le)

    def __gt__(self, other: object) -> Any:
        return _compare(self, other, operator.gt)

    def __ge__(self, other: object) -> Any:
        return _compare(self, other, operator.ge)

    __hash__ = object.__hash__  # By identity, as a tensor's is.

    def __bool__(self) -> bool:
        if self.shape != (1, 1):
            raise ValueError(f"a matrix of shape {self.shape} has no truth value; test A.nnz, or `A is not None`")
        return bool(self.sum() != 0)

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Without this, `np.dot(A, X)` would scale the matrix by each number in `X`."""
        raise TypeError(
            "a sparse matrix is not a NumPy array: multiply it with `@`, or after one of SciPy's with spgemm, "
            "or convert it with to_dense()"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _new_matrix, (self._operand, self._home, self._labels)

    def __repr__(self) -> str:
        kind = "pattern" if self.is_pattern else self.dtype
        return f"<SparseMatrix {self.shape[0]:,} x {self.shape[1]:,}, {self.nnz:,} entries, {kind}>"

    def _holding(self, values: Any) -> "SparseMatrix":
        return SparseMatrix(self._operand.with_values(values), self._home, self._labels)

    def _with_sides(self, sides: Mapping[str, Any]) -> "SparseMatrix":
        return self._labelled(Labels.from_sides(sides, self.shape))

    def _labelled(self, labels: Labels) -> "SparseMatrix":
        return SparseMatrix(self._operand, self._home, labels)

    def _source(self) -> Any:
        """The values as they are held, live or not. A pattern gives ones."""
        if not self.is_pattern:
            return self._operand.source
        return framework_named(self._home.framework).ones((self.nnz,), "float32", self._home.device)

    def _numbers(self) -> Any:
        """The values of the moment."""
        return current(self._source())

    def _needs_gradient(self) -> bool:
        values = current(self._operand.live)
        return framework_of(values).needs_gradient(values)


def _spgemm(A: Any, B: Any) -> SparseMatrix:
    from tilesparse.api.products.spgemm import spgemm  # It needs this module.

    return spgemm(A, B)


def _add(A: SparseMatrix, B: Any, *, subtract: bool) -> SparseMatrix:
    from tilesparse.api.matrix.cellwise import add  # It needs this module.

    return add(A, B, subtract=subtract)


def _compare(matrix: SparseMatrix, other: object, relation: Callable[[Any, Any], Any]) -> Any:
    from tilesparse.api.matrix.cellwise import compare  # It needs this module.

    return compare(matrix, other, relation)


def assemble(
    shape: tuple[int, int], given: Compressed | tuple[Array, Array], values: Any, home: Home, *, copy: bool = True
) -> SparseMatrix:
    """A matrix from checked, private indices and the caller's values. Without `copy`, those are private already."""
    structure = Structure(shape, given, home.birthplace())
    if copy:
        values = own_values(values, structure.nnz, framework_named(home.framework), home.device)
    return _new_matrix(Operand.of(structure, values), home, NO_LABELS)


def _new_matrix(operand: Operand, home: Home, labels: Labels) -> SparseMatrix:
    if sys.modules.get("mindspore"):  # `X @ A` reaches a matrix only once MindSpore's adapter has been loaded.
        framework_named("mindspore")
    return SparseMatrix(operand, home, labels)
