"""The sparse matrix that users hold."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from tilesparse import frameworks
from tilesparse.api import arithmetic, export
from tilesparse.api.checks import check_choice, check_device, own_values, type_name_of
from tilesparse.api.dense import multiply, multiply_from_left
from tilesparse.formats.csr import Array, id_type
from tilesparse.frameworks import convert, framework_named, framework_of
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Compressed, Structure


class Home(NamedTuple):
    """How a matrix's indices were given, which is how it gives them back."""

    framework: str
    index_type: str

    def indices(self, ids: Array, bound: int) -> Any:
        """A fresh array of ids up to `bound`, widened if the index type could not hold that."""
        dtype = np.promote_types(self.index_type, id_type(bound))
        return framework_named(self.framework).from_numpy(ids.astype(dtype))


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

    def __init__(self, operand: Operand, home: Home, labels: Array | None = None) -> None:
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
        return self._operand.values is None

    @property
    def dtype(self) -> Any:
        """The values' type, or None for a pattern."""
        return None if self.is_pattern else self._operand.values.dtype

    @property
    def device(self) -> Any:
        """Where the indices are, in their framework's terms."""
        return "cpu" if self._home.framework == "numpy" else framework_named(self._home.framework).xp.device("cpu")

    @property
    def values(self) -> Any:
        """One value per entry, in entry order. A pattern gives float32 ones."""
        values = self._numbers()
        return values if self._operand.live is not None else framework_of(values).expose(values)

    @property
    def labels(self) -> Array | None:
        """The name of each row and column, if the matrix was given any."""
        return None if self._labels is None else frameworks.numpy.expose(self._labels)

    @property
    def T(self) -> "SparseMatrix":
        """The transpose. Entries keep their ids."""
        return SparseMatrix(self._operand.transposed(), self._home, self._labels)

    def coo(self) -> CooArrays:
        """`(row, col)` in entry order."""
        return CooArrays(*(self._home.indices(ids, 0) for ids in self._operand.coordinates()))

    def csr(self) -> CsrArrays:
        """`(indptr, indices, entry_ids)`. Within a row, entries keep their given order."""
        csr, entry_ids = self._operand.compressed()
        entry_ids = np.arange(self.nnz) if entry_ids is None else entry_ids
        return CsrArrays(*(self._home.indices(ids, self.nnz) for ids in (csr.indptr, csr.indices, entry_ids)))

    def with_values(self, values: Any) -> "SparseMatrix":
        """The same structure with other values, or with None as a pattern."""
        return self._holding(own_values(values, self.nnz, framework_named(self._home.framework)))

    def with_labels(self, labels: Any) -> "SparseMatrix":
        """The same square matrix with a string or an integer to name each node, or with None for no names."""
        if labels is not None:
            labels = np.array(labels)
            if (*labels.shape, *labels.shape) != self.shape:
                raise ValueError(f"labels must name each node of a square matrix, got {labels.shape} for {self.shape}")
            if labels.dtype.kind not in "iuU" and not all(isinstance(name, str | int) for name in labels):
                raise TypeError(f"labels must be strings or integers, got {labels.dtype}")
        return SparseMatrix(self._operand, self._home, labels)

    def astype(self, dtype: Any) -> "SparseMatrix":
        """The same matrix with values of another type."""
        values = self._numbers()
        return self._holding(framework_of(values).cast(values, type_name_of(dtype, "dtype")))

    def to(self, device: Any, *, framework: str | None = None) -> "SparseMatrix":
        """The same matrix, with accessors that answer on `device` in `framework`: "numpy" or "torch"."""
        check_device(device)
        check_choice(framework, "framework", (None, *frameworks.NAMES))
        if framework is None:
            return self
        values, operand = self._operand.values, self._operand
        if values is not None and framework != framework_of(values).NAME:
            operand = operand.with_values(convert(framework_of(values).copy(values), framework_named(framework)))
        return SparseMatrix(operand, self._home._replace(framework=framework), self._labels)

    def diagonal(self, k: int = 0) -> Any:
        """The `k`-th diagonal as a dense vector, with duplicates summed."""
        return arithmetic.diagonal(self._operand, self._numbers(), k)

    def sum(self, axis: int | None = None) -> Any:
        """The sum of each column (`axis=0`), of each row (`axis=1`), or of everything."""
        return arithmetic.total(self._operand, self._numbers(), axis)

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_array` with sorted columns and duplicates summed. Half types become float32."""
        return export.to_scipy(self._operand, self._numbers())

    def to_torch(self) -> Any:
        """A PyTorch CSR tensor with sorted columns and duplicates summed."""
        return export.to_torch(self._operand, self._numbers(), self._home.index_type)

    def to_dense(self) -> Any:
        """A dense array with duplicates summed."""
        return export.to_dense(self._operand, self._numbers())

    def __matmul__(self, X: Any) -> Any:
        return multiply(self._operand, X)

    def __rmatmul__(self, X: Any) -> Any:
        return multiply_from_left(self._operand, X)

    def __mul__(self, factor: Any) -> "SparseMatrix":
        if not isinstance(factor, numbers.Number) and getattr(factor, "ndim", None) != 0:
            raise TypeError(f"`*` scales a matrix by a number, got {type(factor).__name__}; a product is `@`")
        return self._holding(arithmetic.scale(self._numbers(), factor))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "SparseMatrix":
        return self * (1 / divisor)

    def __neg__(self) -> "SparseMatrix":
        return self * -1

    def __add__(self, other: "SparseMatrix") -> "SparseMatrix":
        if not isinstance(other, SparseMatrix):
            raise TypeError(f"a SparseMatrix adds to another, got {type(other).__name__}; see asmatrix")
        if other.shape != self.shape:
            raise ValueError(f"matrices must have one shape to be added, got {self.shape} and {other.shape}")
        summed = arithmetic.add(self._operand, other._operand, self._numbers(other), other._numbers(self))
        return SparseMatrix(summed, self._home, self._labels)

    def __sub__(self, other: "SparseMatrix") -> "SparseMatrix":
        return self + -other

    def __reduce__(self) -> tuple[Any, ...]:
        operand = self._operand
        return _unpickle, (self.shape, *operand.coordinates(), operand.values, *self._home, self._labels)

    def __repr__(self) -> str:
        kind = "pattern" if self.is_pattern else self.dtype
        return f"<SparseMatrix {self.shape[0]:,} x {self.shape[1]:,}, {self.nnz:,} entries, {kind}>"

    def _holding(self, values: Any) -> "SparseMatrix":
        return SparseMatrix(self._operand.with_values(values), self._home, self._labels)

    def _numbers(self, partner: "SparseMatrix | None" = None) -> Any:
        """The values themselves. A pattern gives ones, of its partner's type if that has one."""
        if not self.is_pattern:
            return self._operand.values
        home = framework_named(self._home.framework)
        ones = home.from_numpy(np.ones(self.nnz, np.float32))
        if partner is None or partner.is_pattern:
            return ones
        theirs = framework_of(partner._operand.values)
        return theirs.cast(convert(ones, theirs), theirs.type_name(partner._operand.values))


def _unpickle(
    shape: tuple[int, int], row: Array, col: Array, values: Any, framework: str, index_type: str, labels: Any
) -> SparseMatrix:
    structure = Structure(shape, (np.array(row), np.array(col)))
    return SparseMatrix(Operand.of(structure, values), Home(framework, index_type), labels)


def assemble(shape: tuple[int, int], given: Compressed | tuple[Array, Array], values: Any, home: Home) -> SparseMatrix:
    """A matrix from checked, private indices and the caller's values."""
    structure = Structure(shape, given)
    values = own_values(values, structure.nnz, framework_named(home.framework))
    return SparseMatrix(Operand.of(structure, values), home)
