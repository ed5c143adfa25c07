"""The products of `dgl.sparse`."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.ops.kernels import check_floats, reduce_messages, result_type
from tilesparse.dgl.precision import widened
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sparse.matrix import SparseMatrix, check_dense, check_sparse

__all__ = ["bsddmm", "bspmm", "matmul", "sddmm", "spmm", "spspmm"]


def spmm(A: SparseMatrix, X: Tensor) -> Tensor:
    """`A @ X`. If the values are vectors of `k`, `X` is `(cols, n, k)`, and these are `k` products."""
    check_sparse(A, "A")
    check_dense(X, "X")
    if X.shape[:1] != A.shape[1:] or (A.val.ndim == 2 and X.shape[2:] != A.val.shape[1:]):
        got = tuple(X.shape)
        raise DGLError(f"a matrix of shape {A.shape} with values of {tuple(A.val.shape)} cannot multiply {got}")
    return reduce_messages(A._relation, "mul", "sum", X, A.val)


bspmm = spmm


def spspmm(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """`A @ B`, by row and column."""
    check_sparse(A, "A")
    check_sparse(B, "B")
    if A.shape[1] != B.shape[0]:
        raise DGLError(f"A must have as many columns as B has rows, got shapes {A.shape} and {B.shape}")
    if A.device != B.device:
        raise DGLError(f"A and B must be on one device, got {A.device} and {B.device}")
    if A.dtype != B.dtype or A.val.ndim + B.val.ndim > 2:
        raise DGLError(f"both matrices must hold single numbers of one type, got {A.dtype} and {B.dtype}")
    check_floats(A.val)
    product = ts.plan_spgemm(A._relation.matrix, B._relation.matrix)
    is_diagonal = A.is_diag() and B.is_diag() and product.nnz == min(product.shape)
    return SparseMatrix(Relation.of(product.pattern), product(A.val, B.val).values, is_diagonal=is_diagonal)


def matmul(A: SparseMatrix | Tensor, B: SparseMatrix | Tensor) -> SparseMatrix | Tensor:
    """`A @ B`, where either may be a dense tensor."""
    if isinstance(A, SparseMatrix):
        return spspmm(A, B) if isinstance(B, SparseMatrix) else spmm(A, B)
    check_dense(A, "A")
    return spmm(B.T, A.transpose(0, -1)).transpose(0, -1) if isinstance(B, SparseMatrix) else A @ B


def sddmm(A: SparseMatrix, X1: Tensor, X2: Tensor) -> SparseMatrix:
    """`(X1 @ X2) * A` at the entries of `A`. Two vectors stand for a column and a row."""
    check_dense(X1, "X1")
    check_dense(X2, "X2")
    if X1.ndim == 3:
        return bsddmm(A, X1, X2)
    left, right = X1[:, None] if X1.ndim == 1 else X1, X2[None] if X2.ndim == 1 else X2
    _check_factors(A, left, right, 2)
    found = bsddmm(A, left[..., None], right[..., None])
    return found._like(found.val[:, 0]) if A.val.ndim == 1 else found


def bsddmm(A: SparseMatrix, X1: Tensor, X2: Tensor) -> SparseMatrix:
    """The same for `k` products at once, of `(rows, m, k)` and `(m, cols, k)`."""
    _check_factors(A, X1, X2, 3)
    dtype = torch.promote_types(result_type(X1, X2), A.dtype)
    left, right, val = widened(X1).transpose(1, 2), widened(X2).permute(1, 2, 0), widened(A.val)
    dots = ts.sddmm(A._relation.operand(right), left, right)
    return A._like((dots * (val[:, None] if val.ndim == 1 else val)).to(dtype))


def _check_factors(A: SparseMatrix, X1: Tensor, X2: Tensor, rank: int) -> None:
    check_sparse(A, "A")
    check_dense(X1, "X1")
    check_dense(X2, "X2")
    fits = X1.ndim == X2.ndim == rank and X1.shape[1] == X2.shape[0] and X1.shape[2:] == X2.shape[2:]
    if not fits or (X1.shape[0], X2.shape[1]) != A.shape:
        raise DGLError(f"X1 @ X2 must have A's shape {A.shape}, got factors of {tuple(X1.shape)} and {tuple(X2.shape)}")
    if rank == 3 and A.val.ndim == 2 and 1 != A.val.shape[1] != X1.shape[2] != 1:
        raise DGLError(f"A's values are vectors of {A.val.shape[1]}, but X1 and X2 give {X1.shape[2]} products")
    check_floats(X1, X2)
