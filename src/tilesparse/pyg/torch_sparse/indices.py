"""Checking, compressing and sorting vectors of indices.

Operators in the namespace `csr` are not torch_sparse's. They exist so that TorchScript can call plain Python.
"""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.operators import operator

# A counting sort has a fixed cost and a counter for each row, which few entries do not repay.
_ENTRIES_TO_COUNT, _CELLS_OF_A_SIDE_PER_ENTRY = 1024, 16
_LONGEST_SIDE = 2**31 - 1  # of a `SparseMatrix`


@operator("csr::extent(Tensor ids, int? size, str name) -> int")
def extent(ids: Tensor, size: int | None, name: str) -> int:
    """The size of an axis, after checking that the ids lie within it. By default it is the least that holds them."""
    low, high = map(int, torch.aminmax(ids)) if ids.numel() else (0, -1)
    size = high + 1 if size is None else size
    if low < 0 or high >= size:
        raise IndexError(f"{name} must be at least 0 and below {size:,}, got {low if low < 0 else high:,}")
    return size


@operator("csr::lengths_of(Tensor ptr, int total) -> Tensor")
def lengths_of(ptr: Tensor, total: int) -> Tensor:
    """The lengths of the segments, after checking that they cover `total` entries."""
    lengths = ptr.diff()
    if not len(ptr) or ptr[0] != 0 or ptr[-1] != total or (lengths < 0).any():
        raise ValueError(f"pointers must run from 0 to the number of entries, {total:,}, and never fall, got {ptr}")
    return lengths


def pointers_of(lengths: Tensor) -> Tensor:
    """The pointers of consecutive segments."""
    return torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])


@operator("torch_sparse::ind2ptr(Tensor ind, int M) -> Tensor")
def ind2ptr(ind: Tensor, M: int) -> Tensor:
    """The pointers of `M` rows, from each entry's row. The entries are sorted by row."""
    if (ind[1:] < ind[:-1]).any():
        raise ValueError("the entries must be sorted by row to be compressed; do not pass is_sorted=True for these")
    starts = torch.arange(extent(ind, M, "a row") + 1, dtype=ind.dtype, device=ind.device)
    return torch.searchsorted(ind.contiguous(), starts).to(ind.dtype)


@operator("torch_sparse::ptr2ind(Tensor ptr, int E) -> Tensor")
def ptr2ind(ptr: Tensor, E: int) -> Tensor:
    """The row of each of `E` entries, from the rows' pointers."""
    return torch.repeat_interleave(lengths_of(ptr, E), output_size=E)


def ranges_of(ptr: Tensor, rows: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """The first entry and the length of some rows. Only their pointers are read and checked."""
    extent(rows, ptr.numel() - 1, "an index")
    starts, ends = ptr.index_select(0, rows), ptr.index_select(0, rows + 1)
    extent(torch.stack([starts, ends, ends - starts]), total + 1, "a pointer, and the step to the next,")
    return starts, ends - starts


def entries_of(ptr: Tensor, rows: Tensor, total: int) -> tuple[Tensor, Tensor, Tensor]:
    """Some rows' entries: their pointers, each one's place in `rows`, and each one's id among the `total`."""
    starts, lengths = ranges_of(ptr, rows, total)
    pointers, places = pointers_of(lengths), torch.repeat_interleave(lengths)
    ids = (starts - pointers[:-1]).index_select(0, places)
    return pointers, places, ids.add_(torch.arange(places.numel(), device=ids.device))


def is_in_order(row: Tensor, col: Tensor) -> bool:
    """Whether the entries are sorted by row and then by column."""
    return not bool(((row[1:] < row[:-1]) | ((row[1:] == row[:-1]) & (col[1:] < col[:-1]))).any())


def repeats(row: Tensor, col: Tensor) -> Tensor:
    """For each entry but the first, whether it is in the cell of the one before."""
    return (row[1:] == row[:-1]) & (col[1:] == col[:-1])


@operator("csr::sorted_order(Tensor row, Tensor col, int rows, int cols, bool columns) -> Tensor")
def sorted_order(row: Tensor, col: Tensor, rows: int, cols: int, columns: bool) -> Tensor:
    """The entries' ids after a stable sort by row, and with `columns` by column within each row."""
    if len(row) >= _ENTRIES_TO_COUNT and max(rows, cols) <= min(_CELLS_OF_A_SIDE_PER_ENTRY * len(row), _LONGEST_SIDE):
        order: Tensor = ts.sort(ts.from_coo(row, col, shape=(rows, cols)), columns=columns).entry_ids
        return order
    if not columns:
        return row.argsort(stable=True)
    by_column = col.argsort(stable=True)
    return by_column[row[by_column].argsort(stable=True)]


def inverse(order: Tensor) -> Tensor:
    """The inverse of a permutation."""
    return torch.zeros_like(order).scatter_(0, order, torch.arange(order.numel(), device=order.device))
