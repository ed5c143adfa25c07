"""Arithmetic on the stored entries: with a number, a vector along an axis, or another matrix."""

import numbers

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.ops.kernels import ARITHMETIC
from tilesparse.dgl.precision import common_type, narrowed, widened
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sparse.matrix import OperandError, SparseMatrix, check_dense, check_sparse

__all__ = [
    "add",
    "div",
    "inv",
    "mul",
    "neg",
    "power",
    "sp_add",
    "sp_add_v",
    "sp_broadcast_v",
    "sp_div",
    "sp_div_v",
    "sp_mul",
    "sp_mul_v",
    "sp_power",
    "sp_sub",
    "sp_sub_v",
    "sub",
]

Scalar = float | Tensor  # a tensor of no axes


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


def mul(A: SparseMatrix | Scalar, B: SparseMatrix | Scalar) -> SparseMatrix:
    """A matrix times a number, or two matrices where both have an entry."""
    if isinstance(A, SparseMatrix) and isinstance(B, SparseMatrix):
        mine, theirs = _shared(A, B)
        if A.is_diag() and B.is_diag():
            return A._like(A.val * B.val)
        return SparseMatrix(A._relation.taking(mine), A.val[mine] * B.val[theirs])
    matrix, factor = (A, B) if isinstance(A, SparseMatrix) else (B, A)
    if not isinstance(matrix, SparseMatrix):
        raise OperandError(f"A or B must be a SparseMatrix, got {type(A).__name__} and {type(B).__name__}")
    return matrix._like(matrix.val * _scalar(factor, "the factor"))


def div(A: SparseMatrix, B: SparseMatrix | Scalar) -> SparseMatrix:
    """By a number, or by a matrix with entries in the same places."""
    check_sparse(A, "A")
    if not isinstance(B, SparseMatrix):
        return A._like(A.val / _scalar(B, "the divisor"))
    theirs = _shared(A, B)[1]
    if not A.nnz == B.nnz == len(theirs):
        raise DGLError("matrices must have their entries in the same places to be divided")
    return A._like(A.val / B.val[theirs])


def power(A: SparseMatrix, scalar: Scalar) -> SparseMatrix:
    """Each stored value to a power."""
    check_sparse(A, "A")
    return A._like(A.val ** _scalar(scalar, "the exponent"))


sp_add, sp_sub, sp_mul, sp_div, sp_power = add, sub, mul, div, power


def neg(A: SparseMatrix) -> SparseMatrix:
    return A._like(-A.val)


def inv(A: SparseMatrix) -> SparseMatrix:
    """The inverse of a square diagonal matrix."""
    if not A.is_diag() or A.shape[0] != A.shape[1] or A.val.ndim > 1:
        raise DGLError("only a square matrix that `diag` made of single numbers can be inverted")
    return A._like(1 / A.val)


def sp_broadcast_v(A: SparseMatrix, v: Tensor, op: str) -> SparseMatrix:
    """Apply "add", "sub", "mul" or "truediv" with a row of `(cols,)` or `(1, cols)`, or a column of `(rows, 1)`."""
    check_sparse(A, "A")
    check_dense(v, "v")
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


def _scalar(value: SparseMatrix | Scalar, name: str) -> Scalar:
    if isinstance(value, SparseMatrix) or not (isinstance(value, numbers.Number) or getattr(value, "ndim", 1) == 0):
        got = f"a tensor of shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
        raise OperandError(f"{name} must be a number, got {got}")
    return value


def _check_alike(A: SparseMatrix, B: SparseMatrix) -> None:
    check_sparse(A, "A")
    check_sparse(B, "B")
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
