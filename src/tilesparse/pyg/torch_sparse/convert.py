"""Conversions to and from SciPy's matrices and PyTorch's sparse tensors."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from tilesparse.pyg.torch_sparse.indices import extent
from tilesparse.pyg.torch_sparse.storage import get_layout
from tilesparse.pyg.torch_sparse.tensor import SparseTensor, method

SciPyMatrix = scipy.sparse.coo_matrix | scipy.sparse.csr_matrix | scipy.sparse.csc_matrix


def to_torch_sparse(index: Tensor, value: Tensor, m: int, n: int) -> Tensor:
    """The matrix as a COO tensor."""
    return torch.sparse_coo_tensor(index, value, [extent(index[0], m, "a row"), extent(index[1], n, "a column")])


def from_torch_sparse(A: Tensor) -> tuple[Tensor, Tensor]:
    """`(index, value)` of a coalesced COO tensor."""
    return A.indices(), A.values()


def to_scipy(index: Tensor, value: Tensor, m: int, n: int) -> SciPyMatrix:
    """The matrix in SciPy's COO format."""
    row, col = index.numpy(force=True)
    return scipy.sparse.coo_matrix((value.numpy(force=True), (row, col)), shape=(m, n))


def from_scipy(A: SciPyMatrix) -> tuple[Tensor, Tensor]:
    """`(index, value)` of a SciPy matrix or array."""
    coo = A.tocoo()
    return torch.from_numpy(np.array([coo.row, coo.col], np.int64)), torch.from_numpy(coo.data)


@method("to_scipy")
def matrix_to_scipy(src: SparseTensor, layout: str | None = None, dtype: torch.dtype | None = None) -> SciPyMatrix:
    """The matrix in the format "coo", "csr" or "csc", with duplicates kept. `dtype` is that of a pattern's ones."""
    if src.dim() != 2:
        raise ValueError(f"SciPy's matrices have two axes, got shape {tuple(src.sizes())}")
    layout, (rows, cols) = get_layout(layout), src.checked_sizes()
    major, minor, value = getattr(src, layout)()
    data = (src.values_or_ones(dtype) if value is None else value).numpy(force=True)
    major, minor = major.numpy(force=True), minor.numpy(force=True)
    if layout == "coo":
        return scipy.sparse.coo_matrix((data, (major, minor)), shape=(rows, cols))
    compressed = scipy.sparse.csr_matrix if layout == "csr" else scipy.sparse.csc_matrix
    return compressed((data, minor, major), shape=(rows, cols))


def _matrix_from_scipy(mat: SciPyMatrix, has_value: bool = True) -> SparseTensor:
    """The entries of the CSR form of a SciPy matrix or array."""
    csr = mat.tocsr()
    rowptr, col = (torch.from_numpy(ids.astype(np.int64)) for ids in (csr.indptr, csr.indices))
    return SparseTensor(None, rowptr, col, torch.from_numpy(csr.data) if has_value else None, csr.shape)


method("from_scipy")(staticmethod(_matrix_from_scipy))
