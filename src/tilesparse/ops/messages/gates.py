"""GATv2's scores, and the two linear maps of which their derivatives are made.

`x` and `y` are (n, heads, depth). A *gate* is a step function of `x[i] + y[j]`, so it passes no gradient to either.
"""

from dataclasses import dataclass

from tilesparse.backends.contract import Axis
from tilesparse.backends.portable.messages.gates import gated_dot
from tilesparse.formats.scoring import Gate
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.autodiff import Arrays, ArrayType
from tilesparse.ops.executor import Executor
from tilesparse.ops.operand import Operand
from tilesparse.ops.primitive import Primitive, Upstream, like


@dataclass(frozen=True)
class Gatv2Scores(Primitive[Operand, Tensor, Tensor, Tensor]):
    """`weight . leaky_relu(x[i] + y[j])` as (nnz, heads), for a `weight` of (heads, depth)."""

    slope: float

    def forward(self, on: Executor, A: Operand, x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
        return on.messages.gatv2_scores(A.rows(y), x, y, weight, self.slope)

    def result_types(self, A: Operand, x: Tensor, y: Tensor, weight: Tensor) -> list[ArrayType]:
        return [like(x, A.nnz, x.shape[1])]

    def backward(self, up: Upstream, A: Operand, x: Tensor, y: Tensor, weight: Tensor) -> Arrays:
        framework, slopes = up.framework, GatedSum(1.0, self.slope, "entry")
        own, other = framework.detached(x), framework.detached(y)
        by_row, by_col = slopes.apply(A, own, other, up.gradient), slopes.apply(A.transposed(), other, own, up.gradient)

        def over_nodes(array: Tensor) -> Tensor:
            return framework.ops.row_sums(framework.permute(array, [1, 2, 0]))

        return by_row * weight, by_col * weight, over_nodes(x * by_row) + over_nodes(y * by_col)


@dataclass(frozen=True)
class GatedSum(Primitive[Operand, Tensor, Tensor, Tensor]):
    """Each row's sum of the gates times `terms`, which are shaped like `y` for the axis "col", or are (nnz, heads)."""

    above: float
    below: float
    axis: Axis

    def forward(self, on: Executor, A: Operand, x: Tensor, y: Tensor, terms: Tensor) -> Tensor:
        return on.messages.gated_sum(A.rows(y), x, y, terms, self.axis, Gate(self.above, self.below))

    def result_types(self, A: Operand, x: Tensor, y: Tensor, terms: Tensor) -> list[ArrayType]:
        return [like(x, *x.shape)]

    def backward(self, up: Upstream, A: Operand, x: Tensor, y: Tensor, terms: Tensor) -> Arrays:
        if self.axis == "col":
            return None, None, self.apply(A.transposed(), y, x, up.gradient)
        return None, None, GatedDot(self.above, self.below).apply(A, x, y, up.gradient)


@dataclass(frozen=True)
class GatedDot(Primitive[Operand, Tensor, Tensor, Tensor]):
    """For each entry and head, the dot product of the gates and `terms[i]`."""

    above: float
    below: float

    def forward(self, on: Executor, A: Operand, x: Tensor, y: Tensor, terms: Tensor) -> Tensor:
        return on.run_portable(gated_dot, A.rows(), x, y, terms, Gate(self.above, self.below))

    def result_types(self, A: Operand, x: Tensor, y: Tensor, terms: Tensor) -> list[ArrayType]:
        return [like(x, A.nnz, x.shape[1])]

    def backward(self, up: Upstream, A: Operand, x: Tensor, y: Tensor, terms: Tensor) -> Arrays:
        return None, None, GatedSum(self.above, self.below, "entry").apply(A, x, y, up.gradient)
