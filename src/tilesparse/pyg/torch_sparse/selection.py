"""Selecting rows, columns, entries and parts of the values."""

from collections.abc import Sequence
from types import EllipsisType

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tilesparse.pyg.torch_sparse.indices import entries_of
from tilesparse.pyg.torch_sparse.storage import get_layout
from tilesparse.pyg.torch_sparse.tensor import SparseTensor, method

Selector = int | slice | Sequence[int] | Tensor | NDArray[np.generic] | EllipsisType


def _from_start(idx: Tensor, size: int) -> Tensor:
    """Checked indices, of which the negative ones counted from the end."""
    if idx.dim() != 1 or idx.is_floating_point() or idx.dtype == torch.bool:
        raise TypeError("idx must be a vector of integers")
    ids = torch.where(idx < 0, idx.long() + size, idx.long())
    if bool(((ids < 0) | (ids >= size)).any()):
        raise IndexError(f"idx must be from {-size} to {size - 1}, got {int(idx.min())} to {int(idx.max())}")
    return ids


def _ids_of(mask: Tensor, size: int) -> Tensor:
    if mask.dim() != 1 or mask.numel() != size:
        raise IndexError(f"mask must be a vector of length {size}, got shape {mask.shape}")
    return mask.nonzero().flatten()


def keep_entries(src: SparseTensor, entries: Tensor, is_sorted: bool) -> SparseTensor:
    """The matrix with only some of its entries. `is_sorted` says that their ids rise."""
    row, col = src.storage.row().index_select(0, entries), src.storage.col().index_select(0, entries)
    return SparseTensor(row, None, col, src.values_at(entries), src.sparse_sizes(), is_sorted, True)


@method()
def narrow(src: SparseTensor, dim: int, start: int, length: int) -> SparseTensor:
    """A range of one axis. A range of rows shares the matrix's columns and values."""
    axis = src.axis(dim)
    first = start + src.size(axis) if start < 0 else start
    if first < 0 or length < 0 or first + length > src.size(axis):
        raise IndexError(f"{length} items from {start} do not lie in an axis of {src.size(axis)}")
    if axis == 0:
        rowptr, col, value = src.csr()
        ptr = rowptr[first : first + length + 1]
        low, high = int(ptr[0]), int(ptr[-1])
        values = None if value is None else value[low:high]
        return SparseTensor(None, ptr - low, col[low:high], values, (length, src.size(1)), True)
    if axis == 1:
        row, col, _ = src.coo()
        kept = ((col >= first) & (col < first + length)).nonzero().flatten()
        return SparseTensor(row[kept], None, col[kept] - first, src.values_at(kept), (src.size(0), length), True, True)
    return src.set_value(src.values_or_ones().narrow(axis - 1, first, length), "coo")


@method()
def __narrow_diag__(src: SparseTensor, start: tuple[int, int], length: tuple[int, int]) -> SparseTensor:
    """One block of a block-diagonal matrix, given its first row and column and its shape."""
    rowptr, col, value = narrow(src, 0, start[0], length[0]).csr()
    return SparseTensor(None, rowptr, col - start[1], value, length, True)


@method()
def select(src: SparseTensor, dim: int, idx: int) -> SparseTensor:
    """One item of an axis, which stays, with size 1."""
    return narrow(src, dim, idx, 1)


@method()
def index_select(src: SparseTensor, dim: int, idx: Tensor) -> SparseTensor:
    """Items of one axis, in any order. They may repeat."""
    axis, storage = src.axis(dim), src.storage
    ids = _from_start(idx, src.size(axis)).to(src.device())
    if axis == 0:
        rowptr, row, entries = entries_of(storage.rowptr(), ids, src.nnz())
        col = storage.col().index_select(0, entries)
        return SparseTensor(row, rowptr, col, src.values_at(entries), (ids.numel(), src.size(1)), True, True)
    if axis == 1:
        _, col, positions = entries_of(storage.colptr(), ids, src.nnz())
        entries = storage.csr2csc().index_select(0, positions)
        row = storage.row().index_select(0, entries)
        return SparseTensor(row, None, col, src.values_at(entries), (src.size(0), ids.numel()), False, True)
    return src.set_value(src.values_or_ones().index_select(axis - 1, ids), "coo")


@method()
def masked_select(src: SparseTensor, dim: int, mask: Tensor) -> SparseTensor:
    """The items of one axis for which `mask` is true."""
    return index_select(src, dim, _ids_of(mask, src.size(src.axis(dim))))


@method()
def index_select_nnz(src: SparseTensor, idx: Tensor, layout: str | None = None) -> SparseTensor:
    """The matrix with only the entries at these positions of the layout."""
    positions = _from_start(idx, src.nnz()).to(src.device())
    return keep_entries(src, src.storage.csr2csc()[positions] if get_layout(layout) == "csc" else positions, False)


@method()
def masked_select_nnz(src: SparseTensor, mask: Tensor, layout: str | None = None) -> SparseTensor:
    """The matrix with only the entries for which `mask`, in the order of the layout, is true."""
    return keep_entries(src, _ids_of(src.storage.in_row_order(mask.to(src.device()), layout), src.nnz()), True)


@method()
def permute(src: SparseTensor, perm: Tensor) -> SparseTensor:
    """The square matrix whose row and column `k` are those numbered `perm[k]`."""
    if not src.is_quadratic():
        raise ValueError(f"only a square matrix can be permuted, got {src.size(0)} x {src.size(1)}")
    return index_select(index_select(src, 0, perm), 1, perm)


@method("__getitem__")
def _subscript(src: SparseTensor, index: Selector | tuple[Selector, ...]) -> SparseTensor:
    """Each selector applies to its own axis, and no axis is dropped."""
    selectors: list[Selector] = list(index) if isinstance(index, tuple) else [index]
    gaps = sum(selector is ... for selector in selectors)
    if gaps > 1 or len(selectors) - gaps > src.dim():
        raise IndexError(f"expected at most one ellipsis and {src.dim()} other indices, got {index}")
    axis = 0
    for selector in selectors:
        if selector is ...:
            axis += src.dim() - (len(selectors) - 1)
        else:
            src, axis = _select_along(src, axis, selector), axis + 1
    return src


def _select_along(src: SparseTensor, axis: int, selector: Selector) -> SparseTensor:
    if isinstance(selector, slice):
        selector = range(src.size(axis))[selector]
        if selector.step == 1:
            return narrow(src, axis, selector.start, len(selector))
    ids = torch.as_tensor(selector, device=src.device())
    if not ids.dim():
        return select(src, axis, ids.__index__())
    if ids.dtype == torch.bool:
        return masked_select(src, axis, ids)
    return index_select(src, axis, ids if ids.numel() else ids.long())
