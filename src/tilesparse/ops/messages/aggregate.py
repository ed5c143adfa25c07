"""Aggregation and SDDMM, which are in one file because each is the other's gradient.

For entry `k = (i, j)`, aggregation reduces `op(x[j], e[k])` into row `i`. `x` is (cols, heads, depth) and `e` is
(nnz, heads). Either may be None, and without `x` the depth is 1. The type is float32 or float64, or a half type where
the sum `is_product`, or int64 for `e` alone.
"""

from dataclasses import dataclass

from tilesparse.backends.contract import BinaryOp, Reduction
from tilesparse.formats.csr import id_type
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import sum_type_name
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Wanted
from tilesparse.ops.executor import Executor
from tilesparse.ops.messages.argmax import GatherArgmax, ScatterArgmax
from tilesparse.ops.operand import Operand
from tilesparse.ops.prepared import multiply
from tilesparse.ops.primitive import Primitive, Upstream, first_given, like


def aggregate(
    A: Operand, x: Tensor | None, e: Tensor | None, op: BinaryOp = "mul", reduce: Reduction = "sum"
) -> Tensor:
    """The result, of (rows, heads, depth)."""
    op = "add" if x is None or e is None else op
    if reduce in ("max", "min") and framework_of(first_given(x, e)).is_recording(x, e):
        return AggregateExtreme(op, reduce).apply(A, x, e)
    return Aggregate(op, reduce).apply(A, x, e)


def row_sums(A: Operand, e: Tensor) -> Tensor:
    """For (nnz, width), the sums of (rows, width)."""
    return aggregate(A, None, e).reshape(A.shape[0], e.shape[1])


def row_counts(A: Operand, like: Tensor) -> Tensor:
    """The number of entries in each row, in the type of `like`."""
    return RowCounts().apply(A, framework_of(like).number(0, like))


def over_row_counts(A: Operand, array: Tensor) -> Tensor:
    """Each row of `array` divided by the number of entries in that row of `A`, or by 1 if it has none."""
    counts = row_counts(A, array).reshape(A.shape[0], *[1] * (array.ndim - 1))
    return array / framework_of(array).xp.where(counts == 0, 1, counts)


def is_product(x: Tensor | None, e: Tensor | None, op: BinaryOp, reduce: Reduction) -> bool:
    """Whether this is a matrix product, which can use a plan's two engines."""
    return reduce in ("sum", "mean") and x is not None and (e is None or (op == "mul" and e.shape[1] == 1))


@dataclass(frozen=True)
class Aggregate(Primitive[Operand, Tensor | None, Tensor | None]):
    """With one operand, `op` is "add". The gradient is for sums and means."""

    op: BinaryOp
    reduce: Reduction

    def forward(self, on: Executor, A: Operand, x: Tensor | None, e: Tensor | None) -> Tensor | tuple[Tensor, ...]:
        if x is None or not is_product(x, e, self.op, self.reduce):
            return on.messages.aggregate(A.rows(x), x, e, self.op, self.reduce, False)[0]
        divisors = on.messages.mean_divisors(A.rows(), x) if self.reduce == "mean" else None
        A, values = (A.pattern(), None) if e is None else (A, e.reshape(-1))
        return multiply(on, A, values, x.reshape(x.shape[0], -1), divisors).reshape(A.shape[0], *x.shape[1:])

    def result_types(self, A: Operand, x: Tensor | None, e: Tensor | None) -> list[ArrayType]:
        given = first_given(x, e)
        return [like(given, A.shape[0], given.shape[1], 1 if x is None else x.shape[2])]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        are_factors = self.op in ("mul", "div")
        return are_factors and wanted[1], are_factors

    def backward(self, up: Upstream, A: Operand, x: Tensor | None, e: Tensor | None) -> Arrays:
        framework, gradient = up.framework, up.gradient
        if self.reduce == "mean":
            gradient = over_row_counts(A, gradient)
        for_x = aggregate(A.transposed(), gradient, e, self.op) if up.wanted[0] else None
        if not up.wanted[1]:
            return for_x, None
        if x is None or e is None:
            sums = framework.ops.row_sums(gradient)
            return for_x, EdgeCombine().apply(A, -sums if self.op == "sub" else sums, None)
        dots = framework.cast(EdgeDot().apply(A, gradient, x), framework.type_name(e))
        return for_x, -dots / e / e if self.op == "div" else dots


@dataclass(frozen=True)
class AggregateExtreme(Aggregate):
    """A maximum or a minimum with a gradient, which passes through the entry that its second result names."""

    saved_results = (1,)

    def forward(self, on: Executor, A: Operand, x: Tensor | None, e: Tensor | None) -> tuple[Tensor, ...]:
        return on.messages.aggregate(A.rows(x), x, e, self.op, self.reduce, True)

    def result_types(self, A: Operand, x: Tensor | None, e: Tensor | None) -> list[ArrayType]:
        [result] = super().result_types(A, x, e)
        return [result, ArrayType(result.shape, id_type(A.nnz).__name__)]

    def backward(self, up: Upstream, A: Operand, x: Tensor | None, e: Tensor | None) -> Arrays:
        [argmax], for_x, for_e = up.results, up.gradient, up.gradient
        if e is not None:
            is_empty = argmax < (0 if A.nnz else 1)  # Without any entry, both results are zeros.
            factor = up.framework.xp.where(is_empty, 1, GatherArgmax("entry").apply(A, e, argmax))
            for_x = up.gradient / factor if self.op == "div" else up.gradient * factor
        if x is not None:
            neighbour = GatherArgmax("col").apply(A, x, argmax)
            for_e = -for_x * neighbour / factor if self.op == "div" else up.gradient * neighbour
        return (
            ScatterArgmax("col").apply(A, for_x, argmax) if up.wanted[0] else None,
            ScatterArgmax("entry").apply(A, -for_e if self.op == "sub" else for_e, argmax) if up.wanted[1] else None,
        )


@dataclass(frozen=True)
class RowCounts(Primitive[Operand, Tensor]):
    """Its array gives only the type and the device."""

    def forward(self, on: Executor, A: Operand, zero: Tensor) -> Tensor:
        return on.messages.row_counts(A.rows(), zero)

    def result_types(self, A: Operand, zero: Tensor) -> list[ArrayType]:
        return [like(zero, A.shape[0])]


@dataclass(frozen=True)
class EdgeDot(Primitive[Operand, Tensor, Tensor]):
    """`x[i] . y[j]` as (nnz, heads), for operands of (n, heads, depth). Half types, with one head, give float32."""

    def forward(self, on: Executor, A: Operand, x: Tensor, y: Tensor) -> Tensor:
        if x.shape[2] == 1 and x.itemsize > 2:  # The kernel's vectors then run along the heads.
            return on.messages.edge_combine(A.rows(y), x.reshape(x.shape[:2]), y.reshape(y.shape[:2]), "mul")
        return on.messages.edge_dot(A.rows(y), x, y)

    def result_types(self, A: Operand, x: Tensor, y: Tensor) -> list[ArrayType]:
        return [ArrayType((A.nnz, x.shape[1]), sum_type_name(framework_of(x).type_name(x)))]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return wanted[::-1]

    def backward(self, up: Upstream, A: Operand, x: Tensor, y: Tensor) -> Arrays:
        return (
            aggregate(A, y, up.gradient) if up.wanted[0] else None,
            aggregate(A.transposed(), x, up.gradient) if up.wanted[1] else None,
        )


@dataclass(frozen=True)
class EdgeCombine(Primitive[Operand, Tensor, Tensor | None]):
    """`op(x[i], y[j])` for operands of (n, width), or without `y` just `x[i]`."""

    op: BinaryOp = "add"

    def forward(self, on: Executor, A: Operand, x: Tensor, y: Tensor | None) -> Tensor:
        return on.messages.edge_combine(A.rows(y), x, y, self.op)

    def result_types(self, A: Operand, x: Tensor, y: Tensor | None) -> list[ArrayType]:
        return [like(x, A.nnz, x.shape[1])]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return (self.op in ("mul", "div"),) * 2

    def backward(self, up: Upstream, A: Operand, x: Tensor, y: Tensor | None) -> Arrays:
        def summed(along: Operand, factor: Tensor | None) -> Tensor:
            if factor is None:
                return row_sums(along, up.gradient)
            return aggregate(along, factor.reshape(*factor.shape, 1), up.gradient).reshape(
                along.shape[0], factor.shape[1]
            )

        if y is not None and self.op == "div":  # A column without entries may hold a zero, and still gets no gradient.
            is_unused = row_counts(A.transposed(), y).reshape(y.shape[0], 1) == 0
            y = up.framework.number(1, y) / up.framework.xp.where(is_unused, 1, y)
        for_x = summed(A, y) if up.wanted[0] else None
        if not up.wanted[1]:
            return for_x, None
        for_y = summed(A.transposed(), x)
        return for_x, -for_y * y * y if self.op == "div" else -for_y if self.op == "sub" else for_y
