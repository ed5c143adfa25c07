"""The matrix that programs hold. Other files add its operators, through `method`.

TorchScript does not apply a method's defaults within its own class, so calls there pass every argument.
"""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

from tilesparse.pyg.torch_sparse.indices import repeats
from tilesparse.pyg.torch_sparse.storage import GivenSizes, SparseStorage, sizes_of

F = TypeVar("F", bound=Callable[..., object])
Layout = tuple[Tensor, Tensor, Tensor | None]  # two index tensors and the values


class _PythonMethods:
    """The methods that TorchScript lacks. It compiles those of a class, but not those that it inherits."""

    __hash__ = None  # type: ignore[assignment]  # Equality is by value.


def method(*names: str) -> Callable[[F], F]:
    """Make a function a method of `SparseTensor` too, for Python alone. By default it has the function's name."""

    def attach(function: F) -> F:
        for name in names or [function.__name__]:
            setattr(_PythonMethods, name, function)
        return function

    return attach


class SparseTensor(_PythonMethods):
    """A sparse matrix whose entries are sorted by row and column, with optional values of shape `(nnz, ...)`.

    It needs `col`, and `row` or `rowptr`. By default `sparse_sizes` is the least shape that holds the entries.
    `is_sorted` skips the sort, and `trust_data` leaves the check of the indices to the operators that use them.
    """

    def __init__(
        self,
        row: Tensor | None = None,
        rowptr: Tensor | None = None,
        col: Tensor | None = None,
        value: Tensor | None = None,
        sparse_sizes: GivenSizes = None,
        is_sorted: bool = False,
        trust_data: bool = False,
    ) -> None:
        self.storage = SparseStorage(row, rowptr, col, value, sparse_sizes, is_sorted=is_sorted, trust_data=trust_data)

    @classmethod
    def from_storage(cls, storage: SparseStorage) -> "SparseTensor":
        """A matrix that shares the storage's tensors, but not later changes to which tensors it has."""
        matrix = SparseTensor(storage._row, storage._rowptr, storage._col, None, storage._sparse_sizes, True, True)
        matrix.storage = storage.copy()
        return matrix

    @classmethod
    def from_edge_index(
        cls,
        edge_index: Tensor,
        edge_attr: Tensor | None = None,
        sparse_sizes: GivenSizes = None,
        is_sorted: bool = False,
        trust_data: bool = False,
    ) -> "SparseTensor":
        """The matrix whose rows are `edge_index[0]`, the sources."""
        return SparseTensor(edge_index[0], None, edge_index[1], edge_attr, sparse_sizes, is_sorted, trust_data)

    @classmethod
    def from_dense(cls, mat: Tensor, has_value: bool = True) -> "SparseTensor":
        """The cells of the first two axes that hold anything but zeros."""
        row, col = ((mat != 0).flatten(2).any(2) if mat.dim() > 2 else mat).nonzero().unbind(1)
        value = mat[row, col] if has_value else None
        return SparseTensor(row, None, col, value, (mat.size(0), mat.size(1)), True, True)

    @classmethod
    def from_torch_sparse_coo_tensor(cls, mat: Tensor, has_value: bool = True) -> "SparseTensor":
        merged = mat.coalesce()
        row, col = merged.indices().unbind(0)
        value = merged.values() if has_value else None
        return SparseTensor(row, None, col, value, (mat.size(0), mat.size(1)), True, False)

    @classmethod
    def from_torch_sparse_csr_tensor(cls, mat: Tensor, has_value: bool = True) -> "SparseTensor":
        rowptr, col = mat.crow_indices().long(), mat.col_indices().long()
        value = mat.values() if has_value else None
        return SparseTensor(None, rowptr, col, value, (mat.size(0), mat.size(1)), True, False)

    @classmethod
    def eye(
        cls,
        M: int,
        N: int | None = None,
        has_value: bool = True,
        dtype: torch.dtype | None = None,
        device: torch.device | None = None,
        fill_cache: bool = False,
    ) -> "SparseTensor":
        cols = M if N is None else N
        ids = torch.arange(min(M, cols), device=device)
        matrix = SparseTensor(ids, None, ids, None, (M, cols), True, True)
        if has_value:
            matrix.fill_value_(1.0, dtype)
        return matrix.fill_cache_() if fill_cache else matrix

    # Layouts

    def coo(self) -> Layout:
        """`(row, col, value)`."""
        return self.storage.row(), self.storage.col(), self.storage.value()

    def csr(self) -> Layout:
        """`(rowptr, col, value)`."""
        return self.storage.rowptr(), self.storage.col(), self.storage.value()

    def csc(self) -> Layout:
        """`(colptr, row, value)`, with the entries sorted by column."""
        order = self.storage.csr2csc()
        return self.storage.colptr(), self.storage.row().index_select(0, order), self.values_at(order)

    def fill_cache_(self) -> "SparseTensor":
        self.storage.fill_cache_()
        return self

    def clear_cache_(self) -> "SparseTensor":
        self.storage.clear_cache_()
        return self

    def to_dense(self, dtype: torch.dtype | None = None) -> Tensor:
        """A cell gets the value of its last entry. `dtype` is that of a pattern's ones."""
        row, col, value = self.storage.row(), self.storage.col(), self.values_or_ones(dtype)
        is_last = torch.ones_like(col, dtype=torch.bool)
        is_last[:-1] = ~repeats(row, col)
        dense = value.new_zeros(self.checked_sizes())
        dense[row[is_last], col[is_last]] = value[is_last]
        return dense

    def to_torch_sparse_coo_tensor(self, dtype: torch.dtype | None = None) -> Tensor:
        index = torch.stack([self.storage.row(), self.storage.col()])
        return torch.sparse_coo_tensor(index, self.values_or_ones(dtype), self.checked_sizes())

    def to_torch_sparse_csr_tensor(self, dtype: torch.dtype | None = None) -> Tensor:
        rowptr, col, _ = self.csr()
        return torch.sparse_csr_tensor(rowptr, col, self.values_or_ones(dtype), self.checked_sizes())

    def to_torch_sparse_csc_tensor(self, dtype: torch.dtype | None = None) -> Tensor:
        colptr, row, value = self.csc()
        values = self.values_or_ones(dtype) if value is None else value
        return torch.sparse_csc_tensor(colptr, row, values, self.checked_sizes())

    # Shape and structure

    def sparse_sizes(self) -> tuple[int, int]:
        return self.storage.sparse_sizes()

    def sparse_size(self, dim: int) -> int:
        return self.storage.sparse_size(dim)

    def sizes(self) -> list[int]:
        """The rows, the columns, and the trailing axes of the values."""
        value, shape = self.storage.value(), list(self.sparse_sizes())
        return shape if value is None else shape + list(value.shape[1:])

    def checked_sizes(self) -> list[int]:
        """`sizes`, after checking the indices against them, for an operator that would trust them."""
        rows, cols = sizes_of(self.storage.parts(), self.sparse_size(0), self.sparse_size(1), False)
        return [rows, cols] + self.sizes()[2:]  # noqa: RUF005  (TorchScript cannot unpack a list.)

    def size(self, dim: int) -> int:
        return self.sizes()[dim]

    def dim(self) -> int:
        return len(self.sizes())

    def axis(self, dim: int) -> int:
        """The checked number of an axis, counted from the first."""
        if dim < -self.dim() or dim >= self.dim():
            raise IndexError(f"dim must be from {-self.dim()} to {self.dim() - 1}, got {dim}")
        return dim % self.dim()

    def nnz(self) -> int:
        return self.storage.col().numel()

    def numel(self) -> int:
        value = self.storage.value()
        return self.nnz() if value is None else value.numel()

    def density(self) -> float:
        return self.nnz() / max(float(self.sparse_size(0)) * self.sparse_size(1), 1.0)

    def sparsity(self) -> float:
        return 1 - self.density()

    def avg_row_length(self) -> float:
        return self.nnz() / self.sparse_size(0)

    def avg_col_length(self) -> float:
        return self.nnz() / self.sparse_size(1)

    def _distances_from_diagonal(self) -> Tensor:
        return (self.storage.col() - self.storage.row()).abs()

    def bandwidth(self) -> int:
        return int(self._distances_from_diagonal().max())

    def avg_bandwidth(self) -> float:
        return float(self._distances_from_diagonal().float().mean())

    def bandwidth_proportion(self, bandwidth: int) -> float:
        """The share of the entries that are at most so far from the diagonal."""
        return int((self._distances_from_diagonal() <= bandwidth).sum()) / self.nnz()

    def is_quadratic(self) -> bool:
        return self.sparse_size(0) == self.sparse_size(1)

    def is_symmetric(self) -> bool:
        if not self.is_quadratic():
            return False
        colptr, row, value = self.csc()
        return self.equals(SparseTensor(None, colptr, row, value, self.sparse_sizes(), True, True))

    def equals(self, other: "SparseTensor") -> bool:
        """Whether both have the same shape, entries and values, which is what `==` tells in Python."""
        if self.sizes() != other.sizes() or self.has_value() != other.has_value():
            return False
        return (
            torch.equal(self.storage.col(), other.storage.col())
            and torch.equal(self.storage.row(), other.storage.row())
            and torch.equal(self.values_or_ones(None), other.values_or_ones(None))
        )

    def to_symmetric(self, reduce: str = "sum") -> "SparseTensor":
        """The entries and their mirror images, coalesced, in a square matrix. A diagonal entry counts twice."""
        row, col, value = self.coo()
        nodes = max(self.sparse_size(0), self.sparse_size(1))
        values = None if value is None else torch.cat([value, value])
        both = SparseTensor(torch.cat([row, col]), None, torch.cat([col, row]), values, (nodes, nodes), False, False)
        return both.coalesce(reduce)

    def is_coalesced(self) -> bool:
        return self.storage.is_coalesced()

    def coalesce(self, reduce: str = "sum") -> "SparseTensor":
        return self.from_storage(self.storage.coalesce(reduce))

    def sparse_resize(self, sparse_sizes: tuple[int, int]) -> "SparseTensor":
        return self.from_storage(self.storage.sparse_resize(sparse_sizes))

    def sparse_reshape(self, num_rows: int, num_cols: int) -> "SparseTensor":
        return self.from_storage(self.storage.sparse_reshape(num_rows, num_cols))

    # Values

    def has_value(self) -> bool:
        return self.storage.has_value()

    def values_at(self, entries: Tensor) -> Tensor | None:
        """The values of some entries, or None for a pattern."""
        value = self.storage.value()
        return None if value is None else value.index_select(0, entries)

    def values_or_ones(self, dtype: torch.dtype | None = None) -> Tensor:
        """The values, or for a pattern ones of this type."""
        value = self.storage.value()
        return torch.ones(self.nnz(), dtype=dtype, device=self.device()) if value is None else value

    def set_value_(self, value: Tensor | None, layout: str | None = None) -> "SparseTensor":
        self.storage.set_value_(value, layout)
        return self

    def set_value(self, value: Tensor | None, layout: str | None = None) -> "SparseTensor":
        """The same entries with other values, which go by rows, or by columns if `layout` is "csc"."""
        return self.from_storage(self.storage.set_value(value, layout))

    def fill_value_(self, fill_value: float, dtype: torch.dtype | None = None) -> "SparseTensor":
        return self.set_value_(torch.full([self.nnz()], fill_value, dtype=dtype, device=self.device()), "coo")

    def fill_value(self, fill_value: float, dtype: torch.dtype | None = None) -> "SparseTensor":
        return self.set_value(None, "coo").fill_value_(fill_value, dtype)

    def requires_grad(self) -> bool:
        value = self.storage.value()
        return value is not None and value.requires_grad

    def requires_grad_(self, requires_grad: bool = True, dtype: torch.dtype | None = None) -> "SparseTensor":
        """A pattern that is to have gradients first gets ones of type `dtype`."""
        if requires_grad or self.has_value():
            self.set_value_(self.values_or_ones(dtype).requires_grad_(requires_grad), "coo")
        return self

    def detach_(self) -> "SparseTensor":
        return self.set_value_(self.values_or_ones(None).detach_() if self.has_value() else None, "coo")

    def detach(self) -> "SparseTensor":
        return self.set_value(self.values_or_ones(None).detach() if self.has_value() else None, "coo")

    # Copies and devices

    def copy(self) -> "SparseTensor":
        """Another matrix of the same tensors."""
        return self.from_storage(self.storage)

    def clone(self) -> "SparseTensor":
        return self.from_storage(self.storage.clone())

    def pin_memory(self) -> "SparseTensor":
        return self.from_storage(self.storage.pin_memory())

    def is_pinned(self) -> bool:
        return self.storage.is_pinned()

    def device(self) -> torch.device:
        return self.storage.col().device

    def is_cuda(self) -> bool:
        return self.storage.col().is_cuda

    def to_device(self, device: torch.device, non_blocking: bool = False) -> "SparseTensor":
        return self if device == self.device() else self.from_storage(self.storage.to_device(device, non_blocking))

    def device_as(self, tensor: Tensor, non_blocking: bool = False) -> "SparseTensor":
        return self.to_device(tensor.device, non_blocking)

    def cpu(self) -> "SparseTensor":
        return self.to_device(torch.device("cpu"), False)

    def cuda(self, device: torch.device | None = None, non_blocking: bool = False) -> "SparseTensor":
        return self.device_as(torch.empty(0, device=torch.device("cuda") if device is None else device), non_blocking)

    # Types. These come last, since some hide Python's own `bool`, `int` and `float` from later annotations.

    def dtype(self) -> torch.dtype:
        """That of the values, and float32 for a pattern."""
        value = self.storage.value()
        return torch.float32 if value is None else value.dtype

    def is_floating_point(self) -> bool:
        value = self.storage.value()
        return value is None or value.is_floating_point()

    def type(self, dtype: torch.dtype, non_blocking: bool = False) -> "SparseTensor":
        """With values of another type. A pattern stays one."""
        is_same = not self.has_value() or dtype == self.dtype()
        return self if is_same else self.from_storage(self.storage.type(dtype, non_blocking))

    def type_as(self, tensor: Tensor, non_blocking: bool = False) -> "SparseTensor":
        return self.type(tensor.dtype, non_blocking)

    def double(self) -> "SparseTensor":
        return self.type(torch.float64, False)

    def float(self) -> "SparseTensor":
        return self.type(torch.float32, False)

    def half(self) -> "SparseTensor":
        return self.type(torch.float16, False)

    def bfloat16(self) -> "SparseTensor":
        return self.type(torch.bfloat16, False)

    def long(self) -> "SparseTensor":
        return self.type(torch.int64, False)

    def int(self) -> "SparseTensor":
        return self.type(torch.int32, False)

    def short(self) -> "SparseTensor":
        return self.type(torch.int16, False)

    def char(self) -> "SparseTensor":
        return self.type(torch.int8, False)

    def byte(self) -> "SparseTensor":
        return self.type(torch.uint8, False)

    def bool(self) -> "SparseTensor":
        return self.type(torch.bool, False)


def rebuilt(src: SparseTensor, parts: dict[str, Tensor], sizes: tuple[int, int]) -> SparseTensor:
    """A matrix of tensors that are named as by `SparseStorage.parts`, whose entries are sorted and in range."""
    return src.from_storage(src.storage.rebuilt(parts, sizes))


@method("to")
def _to(self: SparseTensor, *args: object, **kwargs: object) -> SparseTensor:
    """The matrix on another device or with values of another type. The arguments are those of `Tensor.to`."""
    example = torch.empty(0, dtype=self.dtype(), device=self.device()).to(*args, **kwargs)  # type: ignore[call-overload]
    non_blocking = bool(kwargs.get("non_blocking", next((arg for arg in args if isinstance(arg, bool)), False)))
    return self.type_as(example, non_blocking).device_as(example, non_blocking)


@method("share_memory_")
def _share_memory(self: SparseTensor) -> SparseTensor:
    self.storage.share_memory_()
    return self


@method("is_shared")
def _is_shared(self: SparseTensor) -> bool:
    return self.storage.is_shared()


@method("__eq__")
def _is_equal(self: SparseTensor, other: object) -> bool:
    return isinstance(other, SparseTensor) and self.equals(other)


@method("__repr__")
def _describe(self: SparseTensor) -> str:
    named = zip(("row", "col", "val"), self.coo(), strict=True)
    lines = [f"{name}={part!r}".replace("\n", "\n    ") for name, part in named if part is not None]
    lines.append(f"size={tuple(self.sizes())}, nnz={self.nnz()}, density={self.density():.2%}")
    opening = f"{type(self).__name__}("
    return opening + ",\n".join(lines).replace("\n", "\n" + " " * len(opening)) + ")"
