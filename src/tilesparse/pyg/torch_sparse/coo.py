"""Functions on a matrix that is given as `index` of shape `(2, nnz)`, `value`, and its numbers of rows and columns."""

import torch
from torch import Tensor

from tilesparse.pyg.torch_sparse.product_operators import coo_spmm
from tilesparse.pyg.torch_sparse.products import spspmm_sum
from tilesparse.pyg.torch_sparse.tensor import SparseTensor


def _matrix(index: Tensor, value: Tensor | None, m: int, n: int) -> SparseTensor:
    return SparseTensor(index[0], None, index[1], value, (m, n))


def _index_and_value(matrix: SparseTensor) -> tuple[Tensor, Tensor | None]:
    row, col, value = matrix.coo()
    return torch.stack([row, col]), value


def eye(m: int, dtype: torch.dtype | None = None, device: torch.device | None = None) -> tuple[Tensor, Tensor]:
    """`(index, value)` of the identity."""
    return torch.arange(m, device=device).repeat(2, 1), torch.ones(m, dtype=dtype, device=device)


def coalesce(index: Tensor, value: Tensor | None, m: int, n: int, op: str = "add") -> tuple[Tensor, Tensor | None]:
    """`(index, value)` sorted by row and column, with the "add", "mean", "min" or "max" of each cell's values."""
    return _index_and_value(_matrix(index, value, m, n).coalesce(op))


def spadd(
    indexA: Tensor, valueA: Tensor, indexB: Tensor, valueB: Tensor, m: int, n: int
) -> tuple[Tensor, Tensor | None]:
    """`(index, value)` of the sum of two matrices."""
    return coalesce(torch.cat([indexA, indexB], 1), torch.cat([valueA, valueB]), m, n)


def spmm(index: Tensor, value: Tensor, m: int, n: int, matrix: Tensor) -> Tensor:
    """The product with a dense `matrix` of shape `(..., n, width)`."""
    return coo_spmm(index, value, m, n, matrix)


def spspmm(
    indexA: Tensor,
    valueA: Tensor | None,
    indexB: Tensor,
    valueB: Tensor | None,
    m: int,
    k: int,
    n: int,
    coalesced: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """`(index, value)` of the product of two matrices. Their entries may have any order, whatever `coalesced` says."""
    return _index_and_value(spspmm_sum(_matrix(indexA, valueA, m, k), _matrix(indexB, valueB, k, n)))
