"""Weighted sums in which all heads share one vector of each column.

`x` is (n, depth), `y` is (n, heads, depth) and `e` is (nnz, heads). The three primitives are the derivatives of the sum
of `e[k] @ y[i] @ x[j]` over the entries, so the gradients of each are the other two. A back end without kernels for
them gets `x` copied for each head, and the copy is not saved.
"""

from dataclasses import dataclass

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Wanted
from tilesparse.ops.executor import Executor
from tilesparse.ops.operand import Operand
from tilesparse.ops.primitive import Primitive, Upstream, like


class _Bilinear(Primitive[Operand, Tensor, Tensor]):
    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return wanted[::-1]


@dataclass(frozen=True)
class OuterSum(_Bilinear):
    """Each row's sum of the outer products of `e[k]` and `x[j]`, as (rows, heads, depth)."""

    def forward(self, on: Executor, A: Operand, x: Tensor, e: Tensor) -> Tensor:
        if on.outer:
            return on.outer.outer_sum(A.rows(x), x, e)
        copies = _in_every_head(on, x, e.shape[1])
        return on.messages.aggregate(A.rows(copies), copies, e, "mul", "sum", False)[0]

    def result_types(self, A: Operand, x: Tensor, e: Tensor) -> list[ArrayType]:
        return [like(x, A.shape[0], e.shape[1], x.shape[1])]

    def backward(self, up: Upstream, A: Operand, x: Tensor, e: Tensor) -> Arrays:
        return (
            SumOfHeads().apply(A.transposed(), up.gradient, e) if up.wanted[0] else None,
            SharedDot().apply(A, up.gradient, x) if up.wanted[1] else None,
        )


@dataclass(frozen=True)
class SumOfHeads(_Bilinear):
    """Each row's sum of `e[k] @ y[j]`, as (rows, depth)."""

    def forward(self, on: Executor, A: Operand, y: Tensor, e: Tensor) -> Tensor:
        if on.outer:
            return on.outer.sum_of_heads(A.rows(y), y, e)
        by_head = on.messages.aggregate(A.rows(y), y, e, "mul", "sum", False)[0]
        return on.framework.contiguous(on.framework.ops.row_sums(on.framework.permute(by_head, [0, 2, 1])))

    def result_types(self, A: Operand, y: Tensor, e: Tensor) -> list[ArrayType]:
        return [like(y, A.shape[0], y.shape[2])]

    def backward(self, up: Upstream, A: Operand, y: Tensor, e: Tensor) -> Arrays:
        return (
            OuterSum().apply(A.transposed(), up.gradient, e) if up.wanted[0] else None,
            SharedDot().apply(A.transposed(), y, up.gradient) if up.wanted[1] else None,
        )


@dataclass(frozen=True)
class SharedDot(_Bilinear):
    """`y[i] @ x[j]`, as (nnz, heads)."""

    def forward(self, on: Executor, A: Operand, y: Tensor, x: Tensor) -> Tensor:
        if on.outer:
            return on.outer.shared_dot(A.rows(x), y, x)
        copies = _in_every_head(on, x, y.shape[1])
        return on.messages.edge_dot(A.rows(copies), y, copies)

    def result_types(self, A: Operand, y: Tensor, x: Tensor) -> list[ArrayType]:
        return [like(y, A.nnz, y.shape[1])]

    def backward(self, up: Upstream, A: Operand, y: Tensor, x: Tensor) -> Arrays:
        return (
            OuterSum().apply(A, x, up.gradient) if up.wanted[0] else None,
            SumOfHeads().apply(A.transposed(), y, up.gradient) if up.wanted[1] else None,
        )


def _in_every_head(on: Executor, x: Tensor, heads: int) -> Tensor:
    count, depth = x.shape
    copies: Tensor = on.framework.xp.broadcast_to(x.reshape(count, 1, depth), (count, heads, depth))
    return copies
