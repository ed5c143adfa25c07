"""A matrix's tensors: its entries sorted by row, and the other layouts that have been asked for.

TorchScript does not apply a method's defaults within its own class, so calls there pass every argument.
"""

import warnings

import torch
from torch import Tensor

from tilesparse.pyg.operators import operator
from tilesparse.pyg.torch_sparse.indices import (
    extent,
    ind2ptr,
    inverse,
    is_in_order,
    lengths_of,
    pointers_of,
    ptr2ind,
    repeats,
    sorted_order,
)
from tilesparse.pyg.torch_sparse.segments import reduce_segments

# In the signature of a method, TorchScript reads a union within a tuple only through an alias.
GivenSizes = tuple[int | None, int | None] | None


def get_layout(layout: str | None = None) -> str:
    """The checked name of an order of the entries. "coo" and "csr" go by rows, and "csc" by columns."""
    if layout is None:
        warnings.warn("`layout` argument unset, so the entries are taken to be in the order of 'coo'", stacklevel=2)
        return "coo"
    if layout not in ["coo", "csr", "csc"]:
        raise ValueError(f"layout must be 'coo', 'csr' or 'csc', got '{layout}'")
    return layout


@operator("csr::sizes_of(Dict(str, Tensor) parts, int? rows, int? cols, bool trust_data) -> (int, int)")
def sizes_of(parts: dict[str, Tensor], rows: int | None, cols: int | None, trust_data: bool) -> tuple[int, int]:
    """The matrix's shape, after checking that its tensors agree. `trust_data` spares reading their numbers."""
    col = parts["col"]
    for name, part in parts.items():
        if name != "value" and (part.dtype != torch.int64 or part.dim() != 1):
            raise TypeError(f"{name} must be a vector of int64, got {part.dtype} of shape {tuple(part.shape)}")
        if part.device != col.device:
            raise ValueError(f"{name} must be on {col.device}, as col is, got {part.device}")
    if "rowptr" in parts:
        rows = parts["rowptr"].numel() - 1 if rows is None else rows
        if not trust_data:
            lengths_of(parts["rowptr"], col.numel())
    if rows is None or ("row" in parts and not trust_data):
        rows = extent(parts["row"], rows, "row")
    if cols is None or not trust_data:
        cols = extent(col, cols, "col")
    lengths = {"rowptr": rows + 1, "rowcount": rows, "colptr": cols + 1, "colcount": cols}
    for name, part in parts.items():
        if part.shape[:1] != (length := lengths.get(name, col.numel()),):
            raise ValueError(f"{name} must have length {length:,}, got shape {tuple(part.shape)}")
    return int(rows), int(cols)


def _contiguous(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


class _Shared:
    """The methods that TorchScript lacks. It compiles those of a class, but not those that it inherits."""

    def share_memory_(self) -> "_Shared":
        """Move every tensor to shared memory."""
        for part in filter(torch.is_tensor, vars(self).values()):
            part.share_memory_()
        return self

    def is_shared(self) -> bool:
        return all(part.is_shared() for part in filter(torch.is_tensor, vars(self).values()))


class SparseStorage(_Shared):
    """The tensors of a `SparseTensor`.

    It needs `col`, and `row` or `rowptr`, and sorts the entries by row and column unless `is_sorted`. The other index
    tensors are made on first use and kept. `csr2csc` lists the entries by column, and `csc2csr` is its inverse.

    The attributes have torch_sparse's names, because pickles hold them and PyG reads them.
    """

    def __init__(
        self,
        row: Tensor | None = None,
        rowptr: Tensor | None = None,
        col: Tensor | None = None,
        value: Tensor | None = None,
        sparse_sizes: GivenSizes = None,
        rowcount: Tensor | None = None,
        colptr: Tensor | None = None,
        colcount: Tensor | None = None,
        csr2csc: Tensor | None = None,
        csc2csr: Tensor | None = None,
        is_sorted: bool = False,
        trust_data: bool = False,
    ) -> None:
        if col is None or (row is None and rowptr is None):
            raise ValueError("a sparse matrix needs col, and row or rowptr")
        self._row, self._rowptr, self._rowcount = _contiguous(row), _contiguous(rowptr), _contiguous(rowcount)
        self._col, self._colptr, self._colcount = col.contiguous(), _contiguous(colptr), _contiguous(colcount)
        self._value, self._csr2csc, self._csc2csr = _contiguous(value), _contiguous(csr2csc), _contiguous(csc2csr)
        given_rows = None if sparse_sizes is None else sparse_sizes[0]
        given_cols = None if sparse_sizes is None else sparse_sizes[1]
        self._sparse_sizes = sizes_of(self.parts(), given_rows, given_cols, trust_data)
        if not is_sorted:
            self.sort_()

    @classmethod
    def empty(cls) -> "SparseStorage":
        """That of a 0 x 0 matrix."""
        nothing = torch.zeros(0, dtype=torch.int64)
        return SparseStorage(nothing, None, nothing, None, None, None, None, None, None, None, True, True)

    def parts(self) -> dict[str, Tensor]:
        """The tensors that it has now, by the names of the constructor's arguments."""
        found = {"col": self._col}
        for name, part in [
            ("row", self._row),
            ("rowptr", self._rowptr),
            ("value", self._value),
            ("rowcount", self._rowcount),
            ("colptr", self._colptr),
            ("colcount", self._colcount),
            ("csr2csc", self._csr2csc),
            ("csc2csr", self._csc2csr),
        ]:
            if part is not None:
                found[name] = part
        return found

    def rebuilt(self, parts: dict[str, Tensor], sizes: tuple[int, int]) -> "SparseStorage":
        """A storage of other `parts`, whose entries are sorted and in range."""
        return SparseStorage(
            parts.get("row"),
            parts.get("rowptr"),
            parts["col"],
            parts.get("value"),
            sizes,
            parts.get("rowcount"),
            parts.get("colptr"),
            parts.get("colcount"),
            parts.get("csr2csc"),
            parts.get("csc2csr"),
            is_sorted=True,
            trust_data=True,
        )

    def _with_parts(self, parts: dict[str, Tensor]) -> "SparseStorage":
        return self.rebuilt(parts, self._sparse_sizes)

    def _with_coordinates(self, row: Tensor, col: Tensor, sizes: tuple[int, int]) -> "SparseStorage":
        """The same values, in the same order, in other cells, which are checked."""
        return SparseStorage(row, None, col, self._value, sizes, None, None, None, None, None, True, False)

    def sort_(self) -> "SparseStorage":
        """Sort the entries by row and column, keeping the order of duplicates. The tensors are replaced, not edited."""
        row, col, value = self.row(), self._col, self._value
        if not is_in_order(row, col):
            order = sorted_order(row, col, self._sparse_sizes[0], self._sparse_sizes[1], True)
            self._row, self._col = row.index_select(0, order), col.index_select(0, order)
            self._value = None if value is None else value.index_select(0, order)
            self._csr2csc, self._csc2csr = None, None
        return self

    def col(self) -> Tensor:
        return self._col

    def value(self) -> Tensor | None:
        return self._value

    def row(self) -> Tensor:
        row = self._row
        if row is None:
            row = ptr2ind(self.parts()["rowptr"], self._col.numel())
            self._row = row
        return row

    def rowptr(self) -> Tensor:
        rowptr = self._rowptr
        if rowptr is None:
            rowptr = ind2ptr(self.row(), self._sparse_sizes[0])
            self._rowptr = rowptr
        return rowptr

    def rowcount(self) -> Tensor:
        rowcount = self._rowcount
        if rowcount is None:
            rowcount = lengths_of(self.rowptr(), self._col.numel())
            self._rowcount = rowcount
        return rowcount

    def colcount(self) -> Tensor:
        colcount = self._colcount
        if colcount is None:
            colcount = torch.bincount(self._col, minlength=extent(self._col, self._sparse_sizes[1], "col"))
            self._colcount = colcount
        return colcount

    def colptr(self) -> Tensor:
        colptr = self._colptr
        if colptr is None:
            colptr = pointers_of(self.colcount())
            self._colptr = colptr
        return colptr

    def csr2csc(self) -> Tensor:
        csr2csc = self._csr2csc
        if csr2csc is None:
            csr2csc = sorted_order(self._col, self.row(), self._sparse_sizes[1], self._sparse_sizes[0], False)
            self._csr2csc = csr2csc
        return csr2csc

    def csc2csr(self) -> Tensor:
        csc2csr = self._csc2csr
        if csc2csr is None:
            csc2csr = inverse(self.csr2csc())
            self._csc2csr = csc2csr
        return csc2csr

    def has_value(self) -> bool:
        return self._value is not None

    def has_row(self) -> bool:
        return self._row is not None

    def has_rowptr(self) -> bool:
        return self._rowptr is not None

    def has_rowcount(self) -> bool:
        return self._rowcount is not None

    def has_colcount(self) -> bool:
        return self._colcount is not None

    def has_colptr(self) -> bool:
        return self._colptr is not None

    def has_csr2csc(self) -> bool:
        return self._csr2csc is not None

    def has_csc2csr(self) -> bool:
        return self._csc2csr is not None

    def cached_keys(self) -> list[str]:
        """The names of the tensors that `clear_cache_` would drop."""
        keys = list(self.parts().keys())
        for name in ["col", "row", "rowptr", "value"]:
            if name in keys:
                keys.remove(name)
        return keys

    def num_cached_keys(self) -> int:
        return len(self.cached_keys())

    def fill_cache_(self) -> "SparseStorage":
        """Make every index tensor now."""
        self.rowptr()
        self.rowcount()
        self.colptr()
        self.colcount()
        self.csr2csc()
        self.csc2csr()
        self.row()
        return self

    def clear_cache_(self) -> "SparseStorage":
        self._rowcount, self._colptr, self._colcount, self._csr2csc, self._csc2csr = None, None, None, None, None
        return self

    def in_row_order(self, per_entry: Tensor, layout: str | None) -> Tensor:
        """A tensor with an item for each entry, from the order of `layout` to the one in which entries are stored."""
        if per_entry.dim() == 0 or per_entry.size(0) != self._col.numel() or per_entry.device != self._col.device:
            expected = f"{self._col.numel()} entries on {self._col.device}"
            raise ValueError(f"expected an item for each of {expected}, got {per_entry.shape} on {per_entry.device}")
        return per_entry.index_select(0, self.csc2csr()) if get_layout(layout) == "csc" else per_entry

    def set_value_(self, value: Tensor | None, layout: str | None = None) -> "SparseStorage":
        self._value = None if value is None else self.in_row_order(value, layout).contiguous()
        return self

    def set_value(self, value: Tensor | None, layout: str | None = None) -> "SparseStorage":
        """Products know a structure by its tensors, so the result shares `rowptr`, unless that dwarfs the entries."""
        if self._sparse_sizes[0] <= 16 * self._col.numel():
            self.rowptr()
        ordered = None if value is None else self.in_row_order(value, layout)
        return self.copy().set_value_(ordered, "coo")

    def sparse_sizes(self) -> tuple[int, int]:
        return self._sparse_sizes

    def sparse_size(self, dim: int) -> int:
        return self._sparse_sizes[dim]

    def sparse_resize(self, sparse_sizes: tuple[int, int]) -> "SparseStorage":
        """The same entries in a matrix of another shape, which must hold them."""
        return self._with_coordinates(self.row(), self._col, sparse_sizes)

    def sparse_reshape(self, num_rows: int, num_cols: int) -> "SparseStorage":
        """The cells, in row-major order, as a matrix of another shape. One of its sizes may be -1."""
        cells = self._sparse_sizes[0] * self._sparse_sizes[1]
        rows = cells // num_cols if num_rows == -1 and num_cols > 0 else num_rows
        cols = cells // num_rows if num_cols == -1 and num_rows > 0 else num_cols
        if rows < 0 or cols < 0 or rows * cols != cells:
            raise ValueError(f"{cells} cells cannot have the shape ({num_rows}, {num_cols})")
        cell = self.row() * self._sparse_sizes[1] + self._col
        row = cell.div(cols, rounding_mode="floor")
        return self._with_coordinates(row, cell - row * cols, (rows, cols))

    def is_coalesced(self) -> bool:
        return is_in_order(self.row(), self._col) and not bool(repeats(self.row(), self._col).any())

    def coalesce(self, reduce: str = "add") -> "SparseStorage":
        """With one entry in each cell, whose value is the "sum" (or "add"), "mean", "min" or "max" of those there."""
        if self.is_coalesced():
            return self
        ordered = self.copy().sort_()
        row, col, value = ordered.row(), ordered.col(), ordered.value()
        later = (~repeats(row, col)).nonzero().flatten() + 1
        ptr = torch.cat([later.new_zeros(1), later, later.new_full([1], col.numel())])
        parts = {"row": row.index_select(0, ptr[:-1]), "col": col.index_select(0, ptr[:-1])}
        if value is not None:
            parts["value"] = reduce_segments(value, ptr, reduce)
        return self._with_parts(parts)

    def copy(self) -> "SparseStorage":
        """Another storage of the same tensors."""
        return self._with_parts(self.parts())

    def clone(self) -> "SparseStorage":
        return self._with_parts({name: part.clone() for name, part in self.parts().items()})

    def pin_memory(self) -> "SparseStorage":
        return self._with_parts({name: part.pin_memory() for name, part in self.parts().items()})

    def is_pinned(self) -> bool:
        return all([part.is_pinned() for part in self.parts().values()])  # noqa: C419  (TorchScript needs a list.)

    def to_device(self, device: torch.device, non_blocking: bool = False) -> "SparseStorage":
        if device == self._col.device:
            return self
        moved = {name: part.to(device, non_blocking=non_blocking) for name, part in self.parts().items()}
        return self._with_parts(moved)

    def device_as(self, tensor: Tensor, non_blocking: bool = False) -> "SparseStorage":
        return self.to_device(tensor.device, non_blocking)

    def cuda(self) -> "SparseStorage":
        return self.to_device(torch.device("cuda"), False)

    def type(self, dtype: torch.dtype, non_blocking: bool = False) -> "SparseStorage":
        """With values of another type. A pattern stays one."""
        value = self._value
        if value is None or value.dtype == dtype:
            return self
        return self.set_value(value.to(dtype, non_blocking=non_blocking), "coo")

    def type_as(self, tensor: Tensor, non_blocking: bool = False) -> "SparseStorage":
        return self.type(tensor.dtype, non_blocking)
