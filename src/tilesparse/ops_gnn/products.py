"""Message passing on compressed rows, and the products of matrices.

What is made of `indptr` and `indices` is reused for as long as those tensors hold the same numbers.
"""

from typing import Literal, cast

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.api.checks.arguments import check_choice
from tilesparse.backends.contract import BINARY_OPS, BinaryOp, Reduction
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops_gnn.checks import check_ids, check_per_edge, check_tensors, endpoints
from tilesparse.pyg import torch_sparse
from tilesparse.pyg.adjacency import adjacency_of_csr, memo_of_csr
from tilesparse.pyg.torch_scatter.reductions import written
from tilesparse.pyg.torch_sparse.indices import lengths_of, ptr2ind

MessageOp = Literal["copy_lhs", "copy_rhs"] | BinaryOp

_MESSAGE_OPS = ("copy_lhs", "copy_rhs", *BINARY_OPS)
_TARGETS: dict[int | str, str] = {
    **dict.fromkeys((0, "u", "src"), "row"),
    **dict.fromkeys((1, "e", "edge"), "edge"),
    **dict.fromkeys((2, "v", "dst"), "column"),
}


@untraced
def spmm(
    indptr: Tensor,
    indices: Tensor,
    x: Tensor | None = None,
    op: MessageOp = "copy_lhs",
    reduce: Reduction = "sum",
    out: Tensor | None = None,
    rhs: Tensor | None = None,
) -> Tensor:
    """Each row's reduction of `op(x[indices[k]], rhs[k])` over its edges. "copy_rhs" takes either `x` or `rhs`."""
    check_ids(indptr=indptr, indices=indices)
    check_choice(op, "op", _MESSAGE_OPS)
    check_choice(reduce, "reduce", ("sum", "mean", "max", "min"))
    if op == "copy_rhs" and rhs is None:
        x, rhs = None, x
    first = _operands(op, x=x, rhs=rhs)[0]
    if rhs is not None:
        check_per_edge(len(indices), rhs=rhs)
    if op == "copy_rhs":
        return written(ts.segment_reduce(first, indptr, reduce=reduce), out)
    A = adjacency_of_csr(indptr, indices, len(first)).operand(first)
    return written(ts.aggregate(A, first, rhs, op="mul" if op == "copy_lhs" else op, reduce=reduce), out)


bspmm = spmm  # ops-gnn has one for features of up to two axes and one for the rest.


def spmm_max_csr(indptr: Tensor, indices: Tensor, x: Tensor, out: Tensor | None = None) -> Tensor:
    """`spmm` with `reduce="max"`, under its name in earlier versions of ops-gnn."""
    return spmm(indptr, indices, x, reduce="max", out=out)


@untraced
def sddmm_csr(
    indptr: Tensor,
    indices: Tensor,
    lhs: Tensor | None = None,
    rhs: Tensor | None = None,
    op: Literal["dot"] | MessageOp = "dot",
    lhs_target: int | str = 0,
    rhs_target: int | str = 2,
    out: Tensor | None = None,
) -> Tensor:
    """`op(lhs, rhs)` at each edge. A target reads its operand by the row ("u", 0), edge ("e", 1) or column ("v", 2)."""
    check_ids(indptr=indptr, indices=indices)
    check_choice(op, "op", ("dot", *_MESSAGE_OPS))
    operands = _operands(op, lhs=lhs, rhs=rhs)
    left, right = _target(lhs_target, "lhs_target"), _target(rhs_target, "rhs_target")
    if len(operands) == 1:
        return written(ts.gather(operands[0], _ids(left if op == "copy_lhs" else right, indptr, indices)), out)
    # An entry for each edge, whose row is its place in `lhs` and whose column is its place in `rhs`.
    shape = len(operands[0]), len(operands[1])
    pairs = memo_of_csr(indptr, indices).get(
        (left, right, shape),
        lambda: ts.from_coo(_ids(left, indptr, indices), _ids(right, indptr, indices), shape=shape),
    )
    return written(ts.sddmm(pairs, operands[0], operands[1], op=cast(Literal["dot"] | BinaryOp, op)), out)


@untraced
def spspmm(
    index_a: Tensor, value_a: Tensor, index_b: Tensor, value_b: Tensor, m: int, k: int, n: int, coalesced: bool = False
) -> tuple[Tensor, Tensor]:
    """`(index, value)` of the product of two sparse matrices, sorted and without duplicates."""
    check_per_edge(len(endpoints(index_a, "index_a")[0]), value_a=value_a)
    check_per_edge(len(endpoints(index_b, "index_b")[0]), value_b=value_b)
    return cast(tuple[Tensor, Tensor], torch_sparse.spspmm(index_a, value_a, index_b, value_b, m, k, n, coalesced))


def matrix_exp(a: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The exponential of each of some dense square matrices. Half types are computed in float32."""
    check_tensors(a=a)
    if not (a.is_floating_point() or a.is_complex()):
        raise TypeError(f"a must be of a floating-point or complex type, got {a.dtype}")
    if a.dim() < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"a must have shape (..., n, n), got {tuple(a.shape)}")
    return written(torch.matrix_exp(a.to(torch.promote_types(a.dtype, torch.float32))).to(a.dtype), out)


def _operands(op: str, **named: Tensor | None) -> list[Tensor]:
    """Those of the left and the right operand that `op` reads. The other must be None."""
    left, right = named
    wanted = {"copy_lhs": [left], "copy_rhs": [right]}.get(op, [left, right])
    given = {name: operand for name, operand in named.items() if operand is not None}
    if list(given) != wanted:
        raise ValueError(f"op {op!r} takes {' and '.join(wanted)}, got {' and '.join(given) or 'neither'}")
    check_tensors(**given)
    for name, operand in given.items():
        if not operand.dim():
            raise ValueError(f"{name} must have a row for each node or edge, got shape ()")
    return list(given.values())


def _target(given: int | str, name: str) -> str:
    key = given.lower() if isinstance(given, str) else given
    if isinstance(key, bool) or key not in _TARGETS:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, _TARGETS))}, got {given!r}")
    return _TARGETS[key]


def _ids(target: str, indptr: Tensor, indices: Tensor) -> Tensor:
    """Each edge's row, own id or column."""
    if target == "row":
        return ptr2ind(indptr, len(indices))
    lengths_of(indptr, len(indices))
    return indices if target == "column" else torch.arange(len(indices), device=indices.device)
