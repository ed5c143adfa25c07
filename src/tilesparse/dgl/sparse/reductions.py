"""Reductions and the softmax over stored entries. `dim=1` goes along each row, and `dim=0` along each column."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import check_choice
from tilesparse.dgl.ops.kernels import check_floats, reduce_messages
from tilesparse.dgl.precision import narrowed, widened
from tilesparse.dgl.sparse.matrix import SparseMatrix, check_sparse

__all__ = ["reduce", "smax", "smean", "smin", "softmax", "sprod", "sum"]

# For each of DGL's names, tilesparse's and PyTorch's.
_NAMES = {
    "sum": ("sum", "sum"),
    "smax": ("max", "amax"),
    "smin": ("min", "amin"),
    "smean": ("mean", "mean"),
    "sprod": ("", "prod"),
}


def reduce(input: SparseMatrix, dim: int | None = None, rtype: str = "sum") -> Tensor:
    """The "sum", "smax", "smin", "smean" or "sprod" along an axis, or of all. No entries give 0."""
    check_sparse(input, "input")
    check_choice(rtype, "rtype", _NAMES)
    (ours, theirs), val = _NAMES[rtype], input.val
    if dim is None:
        found = getattr(torch, theirs)(widened(val) if val.is_floating_point() else val, 0)
        return found.to(val.dtype) if val.is_floating_point() else found
    side = _across(input, dim)
    if ours and val.is_floating_point():
        return reduce_messages(side._relation, "copy", ours, None, val)
    wide = val if rtype in ("smax", "smin") else widened(val)
    rows = side._relation.dst.long().reshape(-1, *[1] * (val.ndim - 1)).expand_as(val)
    found = wide.new_zeros(side.shape[0], *val.shape[1:]).scatter_reduce(0, rows, wide, theirs, include_self=False)
    return narrowed(found, val.dtype)


def sum(input: SparseMatrix, dim: int | None = None) -> Tensor:
    return reduce(input, dim, "sum")


def smax(input: SparseMatrix, dim: int | None = None) -> Tensor:
    return reduce(input, dim, "smax")


def smin(input: SparseMatrix, dim: int | None = None) -> Tensor:
    return reduce(input, dim, "smin")


def smean(input: SparseMatrix, dim: int | None = None) -> Tensor:
    return reduce(input, dim, "smean")


def sprod(input: SparseMatrix, dim: int | None = None) -> Tensor:
    return reduce(input, dim, "sprod")


def softmax(input: SparseMatrix, dim: int = 1) -> SparseMatrix:
    """Among the stored entries of each row, or with `dim=0` of each column."""
    check_sparse(input, "input")
    check_floats(input.val)
    return input._like(ts.edge_softmax(_across(input, dim)._relation.matrix, input.val))


def _across(matrix: SparseMatrix, dim: int) -> SparseMatrix:
    """The matrix whose columns are this one's axis `dim`."""
    return matrix.T if matrix._along(dim) is matrix else matrix
