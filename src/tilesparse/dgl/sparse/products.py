"""The products of `dgl.sparse`."""

from typing import Any

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.ops.kernels import reduce_messages, result_type
from tilesparse.dgl.precision import widened
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sparse.matrix import SparseMatrix


def spmm(A: SparseMatrix, X: Tensor) -> Tensor:
    """`A @ X`. If the values are vectors of `k`, `X` is `(cols, n, k)`, and these are `k` products."""
    if not isinstance(X, Tensor) or X.shape[:1] != A.shape[1:] or (A.val.ndim == 2 and X.shape[2:] != A.val.shape[1:]):
        got = tuple(X.shape) if isinstance(X, Tensor) else type(X).__name__
        raise DGLError(f"a matrix of shape {A.shape} with values of {tuple(A.val.shape)} cannot multiply {got}")
    return reduce_messages(A._relation, "mul", "sum", X, A.val)


bspmm = spmm


@translated
def spspmm(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """`A @ B`, by row and column."""
    if A.dtype != B.dtype or A.val.ndim + B.val.ndim > 2:
        raise DGLError(f"both matrices must hold single numbers of one type, got {A.dtype} and {B.dtype}")
    product = ts.plan_spgemm(A._relation.matrix, B._relation.matrix)
    is_diagonal = A.is_diag() and B.is_diag() and product.nnz == min(product.shape)
    return SparseMatrix(Relation.of(product.pattern), product(A.val, B.val).values, is_diagonal=is_diagonal)


def matmul(A: Any, B: Any) -> Any:
    """`A @ B`, where either may be a dense tensor."""
    if isinstance(A, SparseMatrix):
        return spspmm(A, B) if isinstance(B, SparseMatrix) else spmm(A, B)
    return spmm(B.T, A.transpose(0, -1)).transpose(0, -1) if isinstance(B, SparseMatrix) else A @ B


def sddmm(A: SparseMatrix, X1: Tensor, X2: Tensor) -> SparseMatrix:
    """`(X1 @ X2) * A` at the entries of `A`. Two vectors stand for a column and a row."""
    if X1.ndim == 3:
        return bsddmm(A, X1, X2)
    left, right = X1[:, None] if X1.ndim == 1 else X1, X2[None] if X2.ndim == 1 else X2
    found = bsddmm(A, left[..., None], right[..., None])
    return found._like(found.val[:, 0]) if A.val.ndim == 1 else found


@translated
def bsddmm(A: SparseMatrix, X1: Tensor, X2: Tensor) -> SparseMatrix:
    """The same for `k` products at once, of `(rows, m, k)` and `(m, cols, k)`."""
    if (X1.ndim, X2.ndim) != (3, 3) or (X1.shape[1], X1.shape[2]) != (X2.shape[0], X2.shape[2]):
        raise DGLError(f"X1 and X2 cannot be multiplied, with shapes {tuple(X1.shape)} and {tuple(X2.shape)}")
    dtype = torch.promote_types(result_type(X1, X2), A.dtype)
    left, right, val = widened(X1).transpose(1, 2), widened(X2).permute(1, 2, 0), widened(A.val)
    dots = ts.sddmm(A._relation.operand(right), left, right)
    return A._like((dots * (val[:, None] if val.ndim == 1 else val)).to(dtype))
