"""Sums and products of a matrix's values with a vector, with a number for each entry, or with another matrix."""

import torch
from torch import Tensor

from tilesparse.pyg.torch_sparse.indices import repeats
from tilesparse.pyg.torch_sparse.tensor import SparseTensor, method


def _at_entries(src: SparseTensor, other: Tensor) -> Tensor:
    """Each entry's item of a tensor of shape `(rows, 1, ...)` or `(1, cols, ...)`."""
    rows, cols = src.sparse_sizes()
    if list(other.shape[:2]) == [rows, 1]:
        return other.squeeze(1).index_select(0, src.storage.row())
    if list(other.shape[:2]) == [1, cols]:
        return other.squeeze(0).index_select(0, src.storage.col())
    raise ValueError(f"other must have shape ({rows}, 1, ...) or (1, {cols}, ...), got {other.shape}")


def _in_row_order(src: SparseTensor, other: Tensor, layout: str | None) -> Tensor:
    """A tensor that has an item for each entry is put in their order. Any other is left to broadcast."""
    is_per_entry = other.dim() >= src.dim() - 1 and other.size(0) == src.nnz()
    return src.storage.in_row_order(other, layout) if is_per_entry else other


def _plus(src: SparseTensor, terms: Tensor, in_place: bool) -> SparseTensor:
    value = src.storage.value()
    if value is None:
        return src.set_value_(terms + 1, "coo") if in_place else src.set_value(terms + 1, "coo")
    terms = terms.to(value.dtype)
    return src.set_value_(value.add_(terms), "coo") if in_place else src.set_value(value + terms, "coo")


def _times(src: SparseTensor, factors: Tensor, in_place: bool) -> SparseTensor:
    value = src.storage.value()
    if value is None:
        return src.set_value_(factors, "coo") if in_place else src.set_value(factors, "coo")
    factors = factors.to(value.dtype)
    return src.set_value_(value.mul_(factors), "coo") if in_place else src.set_value(value * factors, "coo")


def _entries_of_both(first: SparseTensor, second: SparseTensor) -> SparseTensor:
    """The entries of two matrices in one that holds both. It is a pattern if either is."""
    row, col, value = first.coo()
    other_row, other_col, other_value = second.coo()
    values = torch.cat([value, other_value]) if value is not None and other_value is not None else None
    sizes = max(first.size(0), second.size(0)), max(first.size(1), second.size(1))
    return SparseTensor(torch.cat([row, other_row]), None, torch.cat([col, other_col]), values, sizes)


@method("add", "__add__", "__radd__")
def add(src: SparseTensor, other: Tensor | SparseTensor) -> SparseTensor:
    """The sum with a sparse matrix, or each entry plus its item of a column `(rows, 1)` or a row `(1, cols)`."""
    if isinstance(other, Tensor):
        return _plus(src, _at_entries(src, other), False)
    if not isinstance(other, SparseTensor):
        raise TypeError("other must be a Tensor or a SparseTensor")
    return _entries_of_both(src, other).coalesce()


@method("mul", "__mul__", "__rmul__")
def mul(src: SparseTensor, other: Tensor | SparseTensor) -> SparseTensor:
    """As `add`, for products. Two sparse matrices must be coalesced and have values, and give their common cells."""
    if isinstance(other, Tensor):
        return _times(src, _at_entries(src, other), False)
    if not isinstance(other, SparseTensor):
        raise TypeError("other must be a Tensor or a SparseTensor")
    if not (src.has_value() and other.has_value() and src.is_coalesced() and other.is_coalesced()):
        raise ValueError("both matrices must be coalesced and have values")
    both = _entries_of_both(src, other)
    row, col, value = both.storage.row(), both.storage.col(), both.values_or_ones()
    pairs = repeats(row, col).nonzero().flatten()
    return SparseTensor(row[pairs], None, col[pairs], value[pairs] * value[pairs + 1], both.sparse_sizes(), True, True)


@method("add_", "__iadd__")
def add_(src: SparseTensor, other: Tensor) -> SparseTensor:
    """`add` of a column or a row, in place."""
    return _plus(src, _at_entries(src, other), True)


@method("mul_", "__imul__")
def mul_(src: SparseTensor, other: Tensor) -> SparseTensor:
    """`mul` by a column or a row, in place."""
    return _times(src, _at_entries(src, other), True)


@method()
def add_nnz(src: SparseTensor, other: Tensor, layout: str | None = None) -> SparseTensor:
    """Each entry plus its own item of `other`, which is in the order of the layout."""
    return _plus(src, _in_row_order(src, other, layout), False)


@method()
def mul_nnz(src: SparseTensor, other: Tensor, layout: str | None = None) -> SparseTensor:
    """Each entry times its own item of `other`, which is in the order of the layout."""
    return _times(src, _in_row_order(src, other, layout), False)


@method()
def add_nnz_(src: SparseTensor, other: Tensor, layout: str | None = None) -> SparseTensor:
    """`add_nnz`, in place."""
    return _plus(src, _in_row_order(src, other, layout), True)


@method()
def mul_nnz_(src: SparseTensor, other: Tensor, layout: str | None = None) -> SparseTensor:
    """`mul_nnz`, in place."""
    return _times(src, _in_row_order(src, other, layout), True)
