"""Arithmetic on the stored entries: with a number, a vector along an axis, or another matrix."""

import numbers
from typing import Any

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.ops.kernels import ARITHMETIC
from tilesparse.dgl.precision import common_type, narrowed, widened
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sparse.matrix import SparseMatrix


def add(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """An entry wherever either has one, by row and column."""
    _check_alike(A, B)
    if A.is_diag() and B.is_diag():
        return A._like(A.val | B.val if A.dtype == torch.bool else narrowed(widened(A.val) + widened(B.val), A.dtype))
    both = Relation(torch.cat([A.col, B.col]), torch.cat([A.row, B.row]), *A.shape[::-1])
    return SparseMatrix(both, torch.cat([A.val, B.val])).coalesce()


def sub(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    _check_alike(A, B)
    return add(A, neg(B))


def mul(A: Any, B: Any) -> SparseMatrix:
    """A matrix times a number, or two matrices where both have an entry."""
    if _is_number(A) or _is_number(B):
        return B._like(A * B.val) if _is_number(A) else A._like(A.val * B)
    mine, theirs = _shared(A, B)
    return (
        A._like(A.val * B.val)
        if A.is_diag() and B.is_diag()
        else SparseMatrix(A._relation.taking(mine), A.val[mine] * B.val[theirs])
    )


def div(A: SparseMatrix, B: Any) -> SparseMatrix:
    """By a number, or by a matrix with entries in the same places."""
    if _is_number(B):
        return A._like(A.val / B)
    theirs = _shared(A, B)[1]
    if not A.nnz == B.nnz == len(theirs):
        raise DGLError("matrices must have their entries in the same places to be divided")
    return A._like(A.val / B.val[theirs])


def power(A: SparseMatrix, scalar: Any) -> SparseMatrix:
    if not _is_number(scalar):
        raise DGLError(f"the exponent must be a number, got {type(scalar).__name__}")
    return A._like(A.val**scalar)


def neg(A: SparseMatrix) -> SparseMatrix:
    return A._like(-A.val)


def inv(A: SparseMatrix) -> SparseMatrix:
    """The inverse of a square diagonal matrix."""
    if not A.is_diag() or A.shape[0] != A.shape[1] or A.val.ndim > 1:
        raise DGLError("only a square matrix that `diag` made of single numbers can be inverted")
    return A._like(1 / A.val)


def sp_broadcast_v(A: SparseMatrix, v: Tensor, op: str) -> SparseMatrix:
    """Apply "add", "sub", "mul" or "truediv" with a row of `(cols,)` or `(1, cols)`, or a column of `(rows, 1)`."""
    check_choice(op, "op", ("add", "sub", "mul", "truediv", "div"))
    shape = (1, *v.shape) if v.ndim == 1 else tuple(v.shape)
    if shape not in ((1, A.shape[1]), (A.shape[0], 1), (1, 1)):
        raise DGLError(f"v must be a row or a column of a matrix of shape {A.shape}, got {tuple(v.shape)}")
    spread = widened(v).reshape(-1)  # Its gradient is a sum over entries.
    spread = spread if shape == (1, 1) else spread[A.col if shape[0] == 1 else A.row]
    found = ARITHMETIC[op.removeprefix("true")](widened(A.val), spread if A.val.ndim == 1 else spread[:, None])
    return A._like(narrowed(found, common_type(A.val, v)))


def sp_add_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    return sp_broadcast_v(A, v, "add")


def sp_sub_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    return sp_broadcast_v(A, v, "sub")


def sp_mul_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    return sp_broadcast_v(A, v, "mul")


def sp_div_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    return sp_broadcast_v(A, v, "truediv")


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Number) or (isinstance(value, Tensor) and not value.ndim)


def _check_alike(A: Any, B: Any) -> None:
    if not (isinstance(A, SparseMatrix) and isinstance(B, SparseMatrix)):
        raise DGLError(f"expected two sparse matrices, got {type(A).__name__} and {type(B).__name__}")
    first, second = ((each.shape, tuple(each.val.shape[1:]), each.dtype, each.device) for each in (A, B))
    if first != second:
        raise DGLError(f"the matrices must agree in shape, shape of values, type and device, got {first} and {second}")


def _shared(A: SparseMatrix, B: SparseMatrix) -> tuple[Tensor, Tensor]:
    """The entries that both have: their ids in the first, rising, and in the second."""
    _check_alike(A, B)
    if A.has_duplicate() or B.has_duplicate():
        raise DGLError("matrices with duplicates cannot be combined entry by entry; coalesce them first")
    (cells, order), wanted = B._cells().sort(), A._cells()
    places = torch.searchsorted(cells, wanted)
    mine = (torch.cat([cells, cells.new_full((1,), -1)])[places] == wanted).nonzero()[:, 0]
    return mine, order[places[mine]]
