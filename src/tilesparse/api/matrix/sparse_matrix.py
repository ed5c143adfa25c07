"""The sparse matrix that users hold."""

import operator
import sys
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol, cast, overload

from numpy.typing import ArrayLike

from tilesparse.api.checks.arguments import type_name_of
from tilesparse.api.checks.exact_sums import sum_exactly
from tilesparse.api.matrix import arithmetic, cellwise, export
from tilesparse.api.matrix.conversion import data_of
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.dense_product import multiply, multiply_from_left
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.labels import SIDES, Labels
from tilesparse.api.matrix.methods.elementwise import Elementwise
from tilesparse.api.matrix.methods.indexing import Indexing
from tilesparse.api.matrix.methods.scipy_names import ScipyNames
from tilesparse.api.matrix.methods.statistics import Statistics
from tilesparse.api.matrix.sparse_product import multiply_sparse
from tilesparse.api.types import Device, DType, Numbers, Scalar
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.frameworks import NUMPY, FrameworkName, convert, framework_named, framework_of, is_sparse
from tilesparse.frameworks.torch.matmul import torch_function
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live, derive, following
from tilesparse.ops.operand import Operand

if TYPE_CHECKING:
    import torch
    from scipy.sparse import csr_array, sparray, spmatrix


class HasMatrix(Protocol):
    """A `Plan`, which cannot be named here because its module imports this one."""

    @property
    def matrix(self) -> "SparseMatrix": ...


class CooArrays(NamedTuple):
    """A matrix's indices in COO format, as `SparseMatrix.coo` returns them.

    Attributes
    ----------
    row : array or tensor of shape (nnz,)
        Each entry's row, in entry order.
    col : array or tensor of shape (nnz,)
        Each entry's column.

    Examples
    --------
    >>> ts.from_csr([0, 2, 3], [0, 2, 1]).coo().row
    array([0, 0, 1])
    """

    row: Any
    col: Any


class CsrArrays(NamedTuple):
    """A matrix's indices in CSR format, as `SparseMatrix.csr` returns them.

    Attributes
    ----------
    indptr : array or tensor of shape (m + 1,)
        Row `i` has the positions from `indptr[i]` up to `indptr[i + 1]`.
    indices : array or tensor of shape (nnz,)
        The column at each position.
    entry_ids : array or tensor of shape (nnz,)
        The entry at each position, so that `A.values[entry_ids]` is CSR's array of values.

    Examples
    --------
    >>> A = ts.from_coo([1, 0], [0, 1], [10.0, 20.0])
    >>> A.values[A.csr().entry_ids]
    array([20., 10.])
    """

    indptr: Any
    indices: Any
    entry_ids: Any


class SharedOperators:
    """The operators that mean the same for a matrix and for a plan of it."""

    _operand: Operand

    @overload
    def __rmatmul__(self, X: "SparseLike") -> "SparseMatrix": ...
    @overload
    def __rmatmul__(self, X: TensorT) -> TensorT: ...
    def __rmatmul__(self, X: "SparseLike | Tensor") -> Any:
        """`X @ A`: the product over the last axis of a dense `X` of shape `(..., m)`, or `spgemm` for a sparse one."""
        return wrap(multiply_sparse(X, self)) if is_sparse(X) else multiply_from_left(self._operand, cast(Tensor, X))

    def __eq__(self, other: object) -> Any:
        """`A == other`, cell by cell as in SciPy, after duplicates are summed.

        With a number or a sparse matrix, the result is a `SparseMatrix` of True in the cells where the comparison
        holds, empty cells included. With a dense array, it is a dense array.
        """
        return self._compared(other, operator.eq)

    def __ne__(self, other: object) -> Any:
        """`A != other`, cell by cell as for `==`."""
        return self._compared(other, operator.ne)

    def __lt__(self, other: object) -> Any:
        """`A < other`, cell by cell as for `==`."""
        return self._compared(other, operator.lt)

    def __le__(self, other: object) -> Any:
        """`A <= other`, cell by cell as for `==`."""
        return self._compared(other, operator.le)

    def __gt__(self, other: object) -> Any:
        """`A > other`, cell by cell as for `==`."""
        return self._compared(other, operator.gt)

    def __ge__(self, other: object) -> Any:
        """`A >= other`, cell by cell as for `==`."""
        return self._compared(other, operator.ge)

    __hash__ = object.__hash__  # By identity, as a tensor's is.

    def _compared(self, other: object, relation: cellwise.Relation) -> Any:
        result = cellwise.compare(data_of(self), other, relation)
        return wrap(result) if isinstance(result, MatrixData) else result


class SparseMatrix(Indexing, Elementwise, Statistics, ScipyNames, SharedOperators):
    """An immutable sparse matrix: a list of entries, each with a row, a column and a value.

    Make one with `from_coo`, `from_csr`, `from_edge_index`, `asmatrix` or `load`. Entry `k` is the `k`-th that was
    given, and every per-entry array is in this *entry order*. Duplicates and stored zeros are entries like any other.

    Accessors return arrays of the framework and device of the indices that were given, and NumPy arrays for lists and
    files. Index arrays are copies, in int32 if the given ones were int32 or narrower and otherwise in int64.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [0, 2, 1], [1.0, 2.0, 3.0])
    >>> A
    <SparseMatrix 2 x 3, 3 entries, float64>
    >>> A @ np.ones(3)
    array([3., 3.])
    >>> (2 * A.T).values
    array([2., 4., 6.])
    """

    __array_ufunc__ = None  # NumPy then defers `X @ A` and `c * A` to our reflected operators.
    __torch_function__: Any = classmethod(torch_function)

    @property
    def device(self) -> Any:
        """The device of the indices: a `torch.device` for PyTorch's tensors, and otherwise a string."""
        return framework_named(self._spec.framework).native_device(self._spec.device)

    @property
    def values(self) -> Any:
        """The values, of shape `(nnz,)` and in entry order. A pattern gives float32 ones.

        Constant values come as a read-only array or a copy of a tensor. Live values are not copied, and have gradients.
        """
        values = self._current_values()
        return values if self._operand.live is not None else framework_of(values).protected(values)

    @property
    def labels(self) -> Array | None:
        """The name of each node, as a NumPy array, or None unless the rows and the columns have the same names."""
        return self.row_labels if self._labels.rows is self._labels.cols else None

    @property
    def row_labels(self) -> Array | None:
        """The name of each row, as a read-only NumPy array, or None."""
        return None if self._labels.rows is None else cast(Array, NUMPY.protected(self._labels.rows))

    @property
    def col_labels(self) -> Array | None:
        """The name of each column, as a read-only NumPy array, or None."""
        return None if self._labels.cols is None else cast(Array, NUMPY.protected(self._labels.cols))

    @property
    def T(self) -> "SparseMatrix":
        """The transpose. It shares this matrix's storage, and entries keep their ids."""
        return self._transposed()

    @untraced
    def coo(self) -> CooArrays:
        """The indices in COO format.

        Returns
        -------
        CooArrays
            `(row, col)`, in entry order.

        Examples
        --------
        >>> ts.from_csr([0, 2, 3], [0, 2, 1]).coo()
        CooArrays(row=array([0, 0, 1]), col=array([0, 2, 1]))
        """
        indices = self._operand.structure.indices(self._spec.executor())
        return CooArrays(*(self._spec.indices(ids, 0) for ids in indices.coordinates(self._operand.is_transposed)))

    @untraced
    def csr(self) -> CsrArrays:
        """The indices in CSR format. For CSC, use `A.T.csr()`.

        Returns
        -------
        CsrArrays
            `(indptr, indices, entry_ids)`. Within a row, entries are in entry order, and not sorted by column.

        Examples
        --------
        >>> ts.from_coo([1, 0, 0], [1, 2, 0]).csr()
        CsrArrays(indptr=array([0, 2, 3]), indices=array([2, 0, 1]), entry_ids=array([1, 2, 0]))
        """
        spec, on = self._spec, self._spec.executor()
        csr, entry_ids = self._operand.structure.indices(on).compressed(self._operand.is_transposed)
        ids = on.vectors.arange(self.nnz) if entry_ids is None else entry_ids
        ids = spec.indices(ids, self.nnz, is_fresh=entry_ids is None)
        return CsrArrays(spec.indices(csr.indptr, self.nnz), spec.indices(csr.indices, self.nnz), ids)

    def with_values(self, values: Numbers | None) -> "SparseMatrix":
        """A matrix of the same structure and labels with other values.

        Parameters
        ----------
        values : list, array or tensor of shape (nnz,), or None
            In entry order. They are copied unless they are live. None gives a pattern.

        Returns
        -------
        SparseMatrix

        Examples
        --------
        >>> ts.from_coo([0, 1], [1, 0]).with_values([2.0, 3.0]).to_dense()
        array([[0., 2.],
               [3., 0.]])
        """
        return self._with_copy_of(values)

    def with_labels(
        self, labels: ArrayLike | None = None, *, rows: ArrayLike | None = None, cols: ArrayLike | None = None
    ) -> "SparseMatrix":
        """The same matrix with names for its nodes, or for its rows and columns.

        All earlier labels are dropped, so a side that is not given has none.

        Parameters
        ----------
        labels : sequence of str or int, optional
            A name for each node of a square matrix. It cannot be combined with `rows` or `cols`.
        rows, cols : sequence of str or int, optional
            A name for each row, and for each column.

        Returns
        -------
        SparseMatrix

        Examples
        --------
        >>> A = ts.from_coo([0, 0], [0, 1]).with_labels(rows=["ann"], cols=["tea", "jam"])
        >>> A.T.row_labels.tolist()
        ['tea', 'jam']
        """
        if labels is not None and (rows is not None or cols is not None):
            raise ValueError("give labels for the nodes of a square matrix, or rows and cols, not both")
        given = zip(SIDES, (labels, rows, cols), strict=True)
        return self._with_sides({side: names for side, names in given if names is not None})

    def astype(self, dtype: DType) -> "SparseMatrix":
        """The same matrix with its values cast to another type. A pattern gets ones of that type.

        Parameters
        ----------
        dtype : str, or a data type of NumPy, PyTorch or MindSpore
            A numeric type of at most double precision.

        Returns
        -------
        SparseMatrix

        Raises
        ------
        TypeError
            If the values require gradients and `dtype` is not a real floating-point type.

        Examples
        --------
        >>> ts.from_coo([0, 1], [1, 0]).astype("float64")
        <SparseMatrix 2 x 2, 2 entries, float64>
        """
        return cellwise.astype(self, type_name_of(dtype, "dtype"))

    @untraced
    def to(self, device: Device, *, framework: FrameworkName | None = None) -> "SparseMatrix":
        """The same matrix on another device, or in another framework.

        This decides where accessors and the operators on structure return their results. A product needs no such
        call, since the matrix follows its dense operand.

        Parameters
        ----------
        device : str or torch.device
            Such as "cpu", "cuda:0" or "npu".
        framework : str, optional
            "numpy", "torch" or "mindspore". By default it is unchanged, except that a NumPy matrix that goes to an
            accelerator takes MindSpore for "ascend" and "gpu", and otherwise PyTorch. Live values stay live within
            their own framework, and are copied into another.

        Returns
        -------
        SparseMatrix

        Raises
        ------
        ValueError
            If the device or the framework is not available.

        Examples
        --------
        >>> ts.from_coo([0, 1], [1, 0]).to(torch.device("cpu"), framework="torch").coo().col
        tensor([1, 0])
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
        """One diagonal as a dense vector, with duplicates summed.

        Parameters
        ----------
        k : int
            The diagonal of the cells `(i, i + k)`, so 0 is the main one.

        Returns
        -------
        array or tensor
            A vector in the framework of the values. It is empty if the diagonal lies outside the matrix.

        Examples
        --------
        >>> A = ts.from_coo([0, 0, 1], [0, 2, 1], [1.0, 2.0, 3.0])
        >>> A.diagonal(), A.diagonal(2)
        (array([1., 3.]), array([2.]))
        """
        return sum_exactly(partial(arithmetic.diagonal, self._operand, k), self._current_values(), self.is_pattern)

    def sum(self, axis: int | None = None) -> Any:
        """The sum of all the values, of each column or of each row. Integers are summed in 64 bits.

        Parameters
        ----------
        axis : int, optional
            0 or -2 sums each column, and 1 or -1 each row. By default, everything is summed.

        Returns
        -------
        array or tensor of shape (n,) or (m,), or a scalar
            In the framework of the values. A pattern gives exact counts of entries, as floating-point numbers.

        Examples
        --------
        >>> A = ts.from_coo([0, 0, 1], [0, 2, 1], [1.0, 2.0, 3.0])
        >>> A.sum(axis=1), float(A.sum())
        (array([3., 3.]), 6.0)
        """
        if self.is_pattern:
            return derive(sum_exactly, partial(arithmetic.total, self._operand, axis), self._current_values(), True)
        return derive(arithmetic.total, self._operand, axis, self._current_values())

    @untraced
    def to_scipy(self) -> "csr_array[Any, tuple[int, int]]":
        """Copy the matrix to SciPy.

        Returns
        -------
        scipy.sparse.csr_array
            With sorted columns and duplicates summed. Half types and patterns become float32.

        Examples
        --------
        >>> S = ts.from_coo([0, 0, 0], [1, 0, 1], [1.0, 2.0, 3.0]).to_scipy()
        >>> S.indices.tolist(), S.data.tolist()
        ([0, 1], [2.0, 4.0])
        """
        return cast("csr_array[Any, tuple[int, int]]", export.to_scipy(self))

    @untraced
    def to_torch(self) -> "torch.Tensor":
        """Convert the matrix to a PyTorch sparse tensor.

        Returns
        -------
        torch.Tensor
            In CSR layout, with sorted columns and duplicates summed. Gradients reach live values.

        Examples
        --------
        >>> ts.from_coo([0, 1], [1, 0], [2.0, 3.0]).to_torch().layout
        torch.sparse_csr
        """
        return export.to_torch(self)

    @untraced
    def to_mindspore(self) -> Any:
        """Convert the matrix to a MindSpore sparse tensor.

        Returns
        -------
        mindspore.CSRTensor
            With sorted columns and duplicates summed. Gradients reach live values.

        Raises
        ------
        ValueError
            If the matrix has no entries, since MindSpore has no empty sparse tensor.

        Examples
        --------
        >>> ts.from_coo([0, 1], [1, 0]).to_mindspore().shape
        (2, 2)
        """
        return export.to_mindspore(self)

    @untraced
    def to_dense(self) -> Any:
        """Convert the matrix to a dense array, with duplicates summed.

        Returns
        -------
        array or tensor of shape (m, n)
            In the framework and on the device of the values. Gradients reach live values.

        Examples
        --------
        >>> ts.from_coo([0, 1, 1], [1, 0, 0], [1.0, 2.0, 3.0]).to_dense()
        array([[0., 1.],
               [5., 0.]])
        """
        return export.to_dense(self)

    @overload
    def __matmul__(self, X: "SparseLike") -> "SparseMatrix": ...
    @overload
    def __matmul__(self, X: TensorT) -> TensorT: ...
    def __matmul__(self, X: "SparseLike | Tensor") -> Any:
        """`A @ X`: `spmm` for a dense `X` of shape `(n, ...)`, and `spgemm` for a sparse one."""
        return wrap(multiply_sparse(self, X)) if is_sparse(X) else multiply(self._operand, cast(Tensor, X))

    def __mul__(self, factor: Scalar) -> "SparseMatrix":
        """`A * c` or `c * A`: the values times a number, in their own precision. `c` may be a learnt scalar tensor."""
        number = arithmetic.check_factor(factor, "*")
        return self._with_source(derive(arithmetic.scale, following(self._source(), number), number))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Scalar) -> "SparseMatrix":
        """`A / c`: the values divided by a number. A constant 0 raises `ValueError`."""
        number = arithmetic.check_divisor(divisor)
        return self._with_source(derive(arithmetic.scale, following(self._source(), number), number, operator.truediv))

    def __neg__(self) -> "SparseMatrix":
        """`-A`: the same structure with negated values."""
        return self._with_source(derive(arithmetic.negate, self._source()))

    def __add__(self, other: "SparseLike") -> "SparseMatrix":
        """`A + B`: one entry for each cell that either has, sorted by row and column.

        Entries that cancel stay as stored zeros. The shapes must be equal, and so must any labels that both have.
        """
        return cellwise.add(self, other, subtract=False)

    def __radd__(self, other: "SparseLike | int") -> "SparseMatrix":
        """`B + A` for another library's `B`, and the `0 + A` with which `sum` begins."""
        return self if isinstance(other, int) and other == 0 else cellwise.add(self, other, subtract=False)

    def __sub__(self, other: "SparseLike") -> "SparseMatrix":
        """`A - B`, with the same rules as `A + B`."""
        return cellwise.add(self, other, subtract=True)

    def __bool__(self) -> bool:
        """`bool(A)`: whether a 1 x 1 matrix is nonzero. Any other shape raises `ValueError`, as in SciPy."""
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


# The sparse operands that a type checker can tell from dense ones. A sparse tensor has the class of a dense one.
if TYPE_CHECKING:
    SparseLike = SparseMatrix | HasMatrix | sparray | spmatrix
else:  # SciPy is imported only by what needs it.
    SparseLike = SparseMatrix | HasMatrix


def wrap(data: MatrixData) -> SparseMatrix:
    """The data as a public `SparseMatrix`."""
    return data if isinstance(data, SparseMatrix) else _new_matrix(data._operand, data._spec, data._labels)


def _new_matrix(operand: Operand, spec: IndexSpec, labels: Labels) -> SparseMatrix:
    if sys.modules.get("mindspore"):  # `X @ A` reaches a matrix only once MindSpore's adapter has been loaded.
        framework_named("mindspore")
    return SparseMatrix(operand, spec, labels)
