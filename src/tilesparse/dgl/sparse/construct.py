"""Making the matrices of `dgl.sparse`, and PyTorch's from them."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.hints import Device
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sparse.matrix import SparseMatrix, check_dense, check_sparse

__all__ = [
    "diag",
    "from_coo",
    "from_csc",
    "from_csr",
    "from_torch_sparse",
    "identity",
    "spmatrix",
    "to_torch_sparse_coo",
    "to_torch_sparse_csc",
    "to_torch_sparse_csr",
    "val_like",
]

Shape = tuple[int, int] | None


def spmatrix(indices: Tensor, val: Tensor | None = None, shape: Shape = None) -> SparseMatrix:
    """From rows and columns as one tensor of `(2, entries)`. Without `val` the entries are ones."""
    check_dense(indices, "indices")
    if indices.ndim != 2 or len(indices) != 2:
        raise DGLError(f"indices must have shape (2, entries), got {tuple(indices.shape)}")
    return from_coo(indices[0], indices[1], val, shape)


@translated
def from_coo(row: Tensor, col: Tensor, val: Tensor | None = None, shape: Shape = None) -> SparseMatrix:
    """From each entry's row and column."""
    return SparseMatrix(Relation.of(ts.from_coo(torch.as_tensor(row), col, shape=shape)), val)


@translated
def from_csr(indptr: Tensor, indices: Tensor, val: Tensor | None = None, shape: Shape = None) -> SparseMatrix:
    """From compressed rows."""
    return SparseMatrix(Relation.of(ts.from_csr(torch.as_tensor(indptr), indices, shape=shape)), val)


def from_csc(indptr: Tensor, indices: Tensor, val: Tensor | None = None, shape: Shape = None) -> SparseMatrix:
    """From compressed columns."""
    return from_csr(indptr, indices, val, shape and (shape[1], shape[0])).T


def val_like(mat: SparseMatrix, val: Tensor) -> SparseMatrix:
    """The same entries with other values."""
    check_sparse(mat, "mat")
    return mat._like(val)


def diag(val: Tensor, shape: Shape = None) -> SparseMatrix:
    """A diagonal matrix, by default square."""
    check_dense(val, "val")
    rows, cols = shape or (len(val), len(val))
    ids = torch.arange(min(rows, cols), device=val.device)
    return SparseMatrix(Relation(ids, ids, cols, rows), val, is_diagonal=True)


def identity(
    shape: tuple[int, int], d: int | None = None, dtype: torch.dtype | None = None, device: Device = None
) -> SparseMatrix:
    """Ones on the diagonal, or vectors of `d` ones."""
    return diag(torch.ones(min(shape), *(() if d is None else (d,)), dtype=dtype, device=device), shape)


@translated
def from_torch_sparse(torch_sparse_tensor: Tensor) -> SparseMatrix:
    """From a tensor in the COO, CSR or CSC layout."""
    tensor, shape = torch_sparse_tensor, (torch_sparse_tensor.shape[0], torch_sparse_tensor.shape[1])
    if tensor.layout == torch.sparse_csr:
        return from_csr(tensor.crow_indices(), tensor.col_indices(), tensor.values(), shape)
    if tensor.layout == torch.sparse_csc:
        return from_csc(tensor.ccol_indices(), tensor.row_indices(), tensor.values(), shape)
    if not tensor.is_sparse:
        raise DGLError(f"the tensor must be in the COO, CSR or CSC layout, got {tensor.layout}")
    if tensor.requires_grad:  # PyTorch differentiates only the values of a coalesced one.
        return spmatrix((tensor := tensor.coalesce()).indices(), tensor.values(), shape)
    return spmatrix(tensor._indices(), tensor._values(), shape)


def to_torch_sparse_coo(spmat: SparseMatrix) -> Tensor:
    return torch.sparse_coo_tensor(
        spmat.indices(), spmat.val, (*spmat.shape, *spmat.val.shape[1:]), check_invariants=False
    )


def to_torch_sparse_csr(spmat: SparseMatrix) -> Tensor:
    """PyTorch wants sorted columns and no duplicates, so those are summed."""
    return _compressed(spmat, torch.sparse_csr, spmat.coalesce())


def to_torch_sparse_csc(spmat: SparseMatrix) -> Tensor:
    return _compressed(spmat, torch.sparse_csc, spmat.T.coalesce())


def _compressed(spmat: SparseMatrix, layout: torch.layout, side: SparseMatrix) -> Tensor:
    size = (*spmat.shape, *spmat.val.shape[1:])
    return torch.sparse_compressed_tensor(*side.csr()[:2], side.val, size, layout=layout, check_invariants=False)
