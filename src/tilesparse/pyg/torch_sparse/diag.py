"""Reading, removing and replacing a diagonal. Diagonal `k` has the cells `(i, i + k)`."""

import torch
from torch import Tensor

from tilesparse.pyg.operators import operator
from tilesparse.pyg.torch_sparse.indices import extent
from tilesparse.pyg.torch_sparse.selection import keep_entries
from tilesparse.pyg.torch_sparse.tensor import SparseTensor, method


def _rows_of_diagonal(rows: int, cols: int, k: int, device: torch.device) -> Tensor:
    first = max(-k, 0)
    return torch.arange(first, max(min(rows, cols - k), first), device=device)


@operator("torch_sparse::non_diag_mask(Tensor row, Tensor col, int M, int N, int k) -> Tensor")
def non_diag_mask(row: Tensor, col: Tensor, M: int, N: int, k: int) -> Tensor:
    """Which places the given entries take once diagonal `k` is merged in. They are sorted by row, and not on it."""
    cells = len(_rows_of_diagonal(extent(row, M, "row"), extent(col, N, "col"), k, row.device))
    cells_before = (row + (col - row > k)).sub_(max(-k, 0)).clamp_(0, cells)
    entries_before = torch.bincount(cells_before, minlength=cells)[:cells].cumsum(0)
    places = entries_before + torch.arange(cells, device=row.device)
    return torch.ones(len(row) + cells, dtype=torch.bool, device=row.device).index_fill_(0, places, False)


def _with_counts_of(src: SparseTensor, result: SparseTensor) -> SparseTensor:
    """The result, with the counts of rows and columns cached if the source's are."""
    if src.storage.has_rowcount():
        result.storage.rowcount()
    if src.storage.has_colcount():
        result.storage.colcount()
    return result


def _off_diagonal(src: SparseTensor, k: int) -> Tensor:
    return (src.storage.col() - src.storage.row() != k).nonzero().flatten()


@method()
def remove_diag(src: SparseTensor, k: int = 0) -> SparseTensor:
    """The matrix without the entries of a diagonal."""
    return _with_counts_of(src, keep_entries(src, _off_diagonal(src, k), True))


@method()
def set_diag(src: SparseTensor, values: Tensor | None = None, k: int = 0) -> SparseTensor:
    """The matrix with one entry in every cell of a diagonal, by default of value 1. A pattern stays one."""
    row, col, value = keep_entries(src, _off_diagonal(src, k), True).coo()
    diagonal = _rows_of_diagonal(src.size(0), src.size(1), k, row.device)
    is_old = non_diag_mask(row, col, src.size(0), src.size(1), k)
    places = torch.cat([is_old.nonzero(), (~is_old).nonzero()]).flatten()
    if value is not None:
        shape = [diagonal.numel()] + src.sizes()[2:]  # noqa: RUF005  (TorchScript cannot unpack a list.)
        value = _merged(value, value.new_ones(shape) if values is None else values.to(value).expand(shape), places)
    row, col = _merged(row, diagonal, places), _merged(col, diagonal + k, places)
    return _with_counts_of(src, SparseTensor(row, None, col, value, src.sparse_sizes(), True, True))


def _merged(old: Tensor, new: Tensor, places: Tensor) -> Tensor:
    both = torch.cat([old, new])
    return torch.empty_like(both).index_copy_(0, places, both)


@method()
def fill_diag(src: SparseTensor, fill_value: float, k: int = 0) -> SparseTensor:
    """`set_diag` with one number."""
    return set_diag(src, torch.full([1], fill_value, dtype=src.dtype(), device=src.device()), k)


@method()
def get_diag(src: SparseTensor) -> Tensor:
    """The main diagonal, as a dense tensor."""
    row, col, _ = src.coo()
    entries = (row == col).nonzero().flatten()
    ids, length = row[entries], min(src.size(0), src.size(1))
    column = SparseTensor(ids, None, torch.zeros_like(ids), src.values_at(entries), (length, 1), True, True)
    return column.to_dense().squeeze(1)
