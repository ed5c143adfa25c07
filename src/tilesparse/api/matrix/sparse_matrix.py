"""The sparse matrix that users hold."""

import operator
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, NoReturn, cast

from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix

from tilesparse.api.checks.arguments import type_name_of
from tilesparse.api.checks.exact_sums import sum_exactly
from tilesparse.api.matrix import arithmetic, cellwise, export
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.dense_product import multiply, multiply_from_left
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.labels import SIDES, Labels
from tilesparse.api.matrix.sparse_product import multiply_sparse
from tilesparse.api.types import Device, DType, Numbers, Scalar
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, FrameworkName, convert, framework_named, framework_of, is_sparse
from tilesparse.frameworks.torch.matmul import torch_function
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live, derive, following
from tilesparse.ops.operand import Operand


class CooArrays(NamedTuple):
    """Each entry's row and column."""

    row: Any
    col: Any


class CsrArrays(NamedTuple):
    """Compressed rows, and which entry stands at each place."""

    indptr: Any
    indices: Any
    entry_ids: Any


class SparseMatrix(MatrixData):
    """An immutable sparse matrix. Make one with `from_coo`, `from_csr`, `from_edge_index`, `asmatrix` or `load`.

    Entry `k` is the `k`-th as given. Duplicates and stored zeros are entries like any other.
    """

    __array_ufunc__ = None  # So that NumPy leaves `X @ A` and `c * A` to us.
    __torch_function__: Any = classmethod(torch_function)

    @property
    def device(self) -> Any:
        """Where the indices are, in their framework's terms."""
        return framework_named(self._spec.framework).native_device(self._spec.device)

    @property
    def values(self) -> Any:
        """One value per entry, in entry order. A pattern gives float32 ones."""
        values = self._current_values()
        return values if self._operand.live is not None else framework_of(values).protected(values)

    @property
    def labels(self) -> Array | None:
        """The name of each node, if the rows and the columns have the same ones."""
        return self.row_labels if self._labels.rows is self._labels.cols else None

    @property
    def row_labels(self) -> Array | None:
        """The name of each row, if they have any."""
        return None if self._labels.rows is None else cast(Array, NUMPY.protected(self._labels.rows))

    @property
    def col_labels(self) -> Array | None:
        """The name of each column, if they have any."""
        return None if self._labels.cols is None else cast(Array, NUMPY.protected(self._labels.cols))

    @property
    def T(self) -> "SparseMatrix":
        """The transpose. Entries keep their ids."""
        return self._transposed()

    @untraced
    def coo(self) -> CooArrays:
        """`(row, col)` in entry order."""
        indices = self._operand.structure.indices(self._spec.executor())
        return CooArrays(*(self._spec.indices(ids, 0) for ids in indices.coordinates(self._operand.is_transposed)))

    @untraced
    def csr(self) -> CsrArrays:
        """`(indptr, indices, entry_ids)`. Within a row, entries keep their given order."""
        spec, on = self._spec, self._spec.executor()
        csr, entry_ids = self._operand.structure.indices(on).compressed(self._operand.is_transposed)
        ids = on.vectors.arange(self.nnz) if entry_ids is None else entry_ids
        own = spec.indices(ids, self.nnz, is_fresh=entry_ids is None)
        return CsrArrays(spec.indices(csr.indptr, self.nnz), spec.indices(csr.indices, self.nnz), own)

    def with_values(self, values: Numbers | None) -> "SparseMatrix":
        """The same structure with other values, or with None as a pattern."""
        return self._with_copy_of(values)

    def with_labels(
        self, labels: ArrayLike | None = None, *, rows: ArrayLike | None = None, cols: ArrayLike | None = None
    ) -> "SparseMatrix":
        """The same matrix with a string or an integer to name each node, or else each row and each column.

        `labels` is for a square matrix. Whatever is not given has no names.
        """
        if labels is not None and (rows is not None or cols is not None):
            raise ValueError("give labels for the nodes of a square matrix, or rows and cols, not both")
        given = zip(SIDES, (labels, rows, cols), strict=True)
        return self._with_sides({side: names for side, names in given if names is not None})

    def astype(self, dtype: DType) -> "SparseMatrix":
        """The same matrix with values of another type."""
        return wrap(cellwise.astype(self, type_name_of(dtype, "dtype")))

    @untraced
    def to(self, device: Device, *, framework: FrameworkName | None = None) -> "SparseMatrix":
        """The same matrix, with accessors that answer on `device` in `framework`: "numpy", "torch" or "mindspore".

        By default the framework stays, if it has such devices.
        """
        spec = self._spec.moved(device, framework)
        target, operand = framework_named(spec.framework), self._operand
        if operand.live is not None and framework_of(live := operand.live.compute()) is target:
            if target.device_of(live) != spec.device:
                operand = operand.with_live(Live(arithmetic.move, operand.live, spec.device))
        elif (values := operand.values) is not None and not spec.holds(values):
            operand = operand.with_values(convert(framework_of(values).copy(values), target, spec.device))
        return SparseMatrix(operand, spec, self._labels)

    @untraced
    def diagonal(self, k: int = 0) -> Any:
        """The `k`-th diagonal as a dense vector, with duplicates summed."""
        return sum_exactly(partial(arithmetic.diagonal, self._operand, k), self._current_values(), self.is_pattern)

    def sum(self, axis: int | None = None) -> Any:
        """The sum of each column (`axis=0`), of each row (`axis=1`), or of everything."""
        if self.is_pattern:
            return derive(sum_exactly, partial(arithmetic.total, self._operand, axis), self._current_values(), True)
        return derive(arithmetic.total, self._operand, axis, self._current_values())

    @untraced
    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_array` with sorted columns and duplicates summed. Half types become float32."""
        return export.to_scipy(self._operand, self._current_values())

    @untraced
    def to_torch(self) -> Any:
        """A PyTorch CSR tensor with sorted columns and duplicates summed."""
        return export.to_torch(self._operand, self._current_values(), self._spec.index_type)

    @untraced
    def to_mindspore(self) -> Any:
        """A `mindspore.CSRTensor` with sorted columns and duplicates summed."""
        return export.to_mindspore(self._operand, self._current_values(), self._spec.index_type)

    @untraced
    def to_dense(self) -> Any:
        """A dense array with duplicates summed."""
        return export.to_dense(self._operand, self._current_values())

    def __matmul__(self, X: "Tensor | SparseMatrix | sparray | spmatrix") -> Any:
        return wrap(multiply_sparse(self, X)) if is_sparse(X) else multiply(self._operand, cast(Tensor, X))

    def __rmatmul__(self, X: "Tensor | SparseMatrix | sparray | spmatrix") -> Any:
        return wrap(multiply_sparse(X, self)) if is_sparse(X) else multiply_from_left(self._operand, cast(Tensor, X))

    def __mul__(self, factor: Scalar) -> "SparseMatrix":
        number = arithmetic.check_factor(factor, "*")
        return self._with_source(derive(arithmetic.scale, following(self._source(), number), number))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Scalar) -> "SparseMatrix":
        number = arithmetic.check_divisor(divisor)
        return self._with_source(derive(arithmetic.scale, following(self._source(), number), number, operator.truediv))

    def __neg__(self) -> "SparseMatrix":
        return self._with_source(derive(arithmetic.negate, self._source()))

    def __add__(self, other: "SparseMatrix") -> "SparseMatrix":
        return wrap(cellwise.add(self, other, subtract=False))

    def __sub__(self, other: "SparseMatrix") -> "SparseMatrix":
        return wrap(cellwise.add(self, other, subtract=True))

    def __eq__(self, other: object) -> Any:
        return self._compared(other, operator.eq)

    def __ne__(self, other: object) -> Any:
        return self._compared(other, operator.ne)

    def __lt__(self, other: object) -> Any:
        return self._compared(other, operator.lt)

    def __le__(self, other: object) -> Any:
        return self._compared(other, operator.le)

    def __gt__(self, other: object) -> Any:
        return self._compared(other, operator.gt)

    def __ge__(self, other: object) -> Any:
        return self._compared(other, operator.ge)

    __hash__ = object.__hash__  # By identity, as a tensor's is.

    def __bool__(self) -> bool:
        if self.shape != (1, 1):
            raise ValueError(f"a matrix of shape {self.shape} has no truth value; test A.nnz, or `A is not None`")
        return bool(self.sum() != 0)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        """Without this, `np.dot(A, X)` would scale the matrix by each number in `X`."""
        raise TypeError(
            "a sparse matrix is not a NumPy array: multiply it with `@`, or after one of SciPy's with spgemm, "
            "or convert it with to_dense()"
        )

    def __reduce__(self) -> tuple[object, ...]:
        return _new_matrix, (self._operand, self._spec, self._labels)

    def __repr__(self) -> str:
        kind = "pattern" if self.is_pattern else self.dtype
        return f"<SparseMatrix {self.shape[0]:,} x {self.shape[1]:,}, {self.nnz:,} entries, {kind}>"

    def _with_sides(self, sides: Mapping[str, ArrayLike]) -> "SparseMatrix":
        return self._with_labels(Labels.from_sides(sides, self.shape))

    def _compared(self, other: object, relation: cellwise.Relation) -> Any:
        result = cellwise.compare(self, other, relation)
        return wrap(result) if isinstance(result, MatrixData) else result


def wrap(data: MatrixData) -> SparseMatrix:
    """The matrix that holds this."""
    return data if isinstance(data, SparseMatrix) else _new_matrix(data._operand, data._spec, data._labels)


def _new_matrix(operand: Operand, spec: IndexSpec, labels: Labels) -> SparseMatrix:
    if sys.modules.get("mindspore"):  # `X @ A` reaches a matrix only once MindSpore's adapter has been loaded.
        framework_named("mindspore")
    return SparseMatrix(operand, spec, labels)
