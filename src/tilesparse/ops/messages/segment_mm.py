"""Each row of `x` times its group's matrix.

The sparse operand has a row for each group, and an entry for each row of `x`. Every array may have an axis of heads
after its first, and then each head has matrices of its own.
"""

from dataclasses import dataclass

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Wanted
from tilesparse.ops.executor import Executor
from tilesparse.ops.operand import Operand
from tilesparse.ops.primitive import Primitive, Upstream, like


@dataclass(frozen=True)
class SegmentMm(Primitive[Operand, Tensor, Tensor]):
    """For `x` of (nnz, inner) and `w` of (groups, inner, width)."""

    def forward(self, on: Executor, groups: Operand, x: Tensor, w: Tensor) -> Tensor:
        return on.messages.segment_mm(groups.rows(), x, w)

    def result_types(self, groups: Operand, x: Tensor, w: Tensor) -> list[ArrayType]:
        return [like(x, *x.shape[:-1], w.shape[-1])]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return wanted[::-1]

    def backward(self, up: Upstream, groups: Operand, x: Tensor, w: Tensor) -> Arrays:
        return (
            self.apply(groups, up.gradient, _transposed(up, w)) if up.wanted[0] else None,
            SegmentOuter().apply(groups, x, up.gradient) if up.wanted[1] else None,
        )


@dataclass(frozen=True)
class SegmentOuter(Primitive[Operand, Tensor, Tensor]):
    """For each group, the sum of the outer products of its rows of `x` and `g`. It is the matrices' gradient."""

    def forward(self, on: Executor, groups: Operand, x: Tensor, g: Tensor) -> Tensor:
        return on.messages.segment_outer(groups.rows(), x, g)

    def result_types(self, groups: Operand, x: Tensor, g: Tensor) -> list[ArrayType]:
        return [like(x, groups.shape[0], *x.shape[1:], g.shape[-1])]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return wanted[::-1]

    def backward(self, up: Upstream, groups: Operand, x: Tensor, g: Tensor) -> Arrays:
        return (
            SegmentMm().apply(groups, g, _transposed(up, up.gradient)) if up.wanted[0] else None,
            SegmentMm().apply(groups, x, up.gradient) if up.wanted[1] else None,
        )


def _transposed(up: Upstream, matrices: Tensor) -> Tensor:
    return up.framework.permute(matrices, [0, 2, 1] if matrices.ndim == 3 else [0, 1, 3, 2])
