"""Reducing groups of an array's rows, and gathering a row of each group for its members.

The sparse operand has a row for each group and an entry for each member. Arrays are 2-D, in float32, float64 or int64.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tilesparse.backends.contract import Fold
from tilesparse.formats.csr import Array, id_type
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Results, Traced, Wanted
from tilesparse.ops.executor import Executor, Rows, forced_backend
from tilesparse.ops.messages.argmax import ScatterArgmax
from tilesparse.ops.operand import Operand
from tilesparse.ops.primitive import Primitive, Upstream, like
from tilesparse.ops.structure import Structure


class UnsortedGroups:
    """A substitute for `Operand`, from a checked, private index on the host. It is sorted if a kernel needs that."""

    def __init__(self, index: Array, size: int) -> None:
        self.index, self.shape, self.nnz, self.backend = index, (size, 1), len(index), forced_backend()

    @cached_property
    def _sorted(self) -> Operand:
        return Operand.of(Structure(self.shape, (self.index, np.zeros(self.nnz, np.int32))), None)

    def rows(self, *gathered: Tensor | None) -> Rows:
        return self._sorted.rows()

    def unsorted(self) -> Rows:
        return Rows(lambda on: self.index)

    def traced(self, *, is_exported: bool) -> Traced:
        return self._sorted.traced(is_exported=is_exported)


@dataclass(frozen=True)
class Scatter(Primitive[Operand, Tensor]):
    """Each group's reduction, as (groups, width, 1). With `with_argmax`, as in `AggregateExtreme`."""

    reduce: Fold = "sum"
    with_argmax: bool = False

    @property
    def saved_results(self) -> tuple[int, ...]:
        return (1,) if self.with_argmax else (0,) if self.reduce == "mul" else ()

    def forward(self, on: Executor, groups: Operand | UnsortedGroups, values: Tensor) -> Results:
        size, kernels = groups.shape[0], on.unsorted
        row_bytes = values.shape[1] * values.itemsize
        if kernels and isinstance(groups, UnsortedGroups) and kernels.scatters_directly(groups.nnz, size, row_bytes):
            found = kernels.scatter(groups.unsorted(), values, size, self.reduce, self.with_argmax)
        else:
            found = on.messages.aggregate(groups.rows(), None, values, "add", self.reduce, self.with_argmax)
        return found if self.with_argmax else found[0]

    def result_types(self, groups: Operand, values: Tensor) -> list[ArrayType]:
        result = like(values, groups.shape[0], values.shape[1], 1)
        return [result, ArrayType(result.shape, id_type(groups.nnz).__name__)] if self.with_argmax else [result]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return (self.reduce == "mul",)

    def backward(self, up: Upstream, groups: Operand, values: Tensor) -> Arrays:
        if self.with_argmax:
            return (ScatterWinners("entry").apply(groups, up.gradient, up.results[0]),)
        gradient = up.gradient.reshape(up.gradient.shape[:2])
        if self.reduce == "mean":
            counts = group_sizes(groups, gradient)
            gradient = gradient / up.framework.xp.where(counts == 0, 1, counts)
        spread = gather(groups, gradient)
        if self.reduce == "mul":
            return (spread * _products_of_others(groups, values, up.results[0].reshape(gradient.shape)),)
        return (spread,)


@dataclass(frozen=True)
class Gather(Primitive[Operand, Tensor]):
    def forward(self, on: Executor, groups: Operand | UnsortedGroups, values: Tensor) -> Tensor:
        if on.unsorted and isinstance(groups, UnsortedGroups):
            return on.unsorted.gather(groups.unsorted(), values)
        return on.messages.edge_combine(groups.rows(), values, None, "add")

    def result_types(self, groups: Operand, values: Tensor) -> list[ArrayType]:
        return [like(values, groups.nnz, values.shape[1])]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return (False,)

    def backward(self, up: Upstream, groups: Operand, values: Tensor) -> Arrays:
        return (scatter(groups, up.gradient),)


@dataclass(frozen=True)
class ScatterWinners(ScatterArgmax):
    """It needs only the number of members, so it does not sort them."""

    def forward(self, on: Executor, groups: Operand | UnsortedGroups, array: Tensor, argmax: Tensor) -> Tensor:
        if on.unsorted:
            return on.unsorted.scatter_winners(array, argmax, groups.nnz)
        return on.messages.scatter_argmax(groups.rows(), array, argmax, self.axis)


def scatter(groups: Operand, values: Tensor, reduce: Fold = "sum") -> Tensor:
    """Each group's reduction, as (groups, width)."""
    with_argmax = reduce in ("max", "min") and framework_of(values).is_recording(values)
    return Scatter(reduce, with_argmax).apply(groups, values).reshape(groups.shape[0], values.shape[1])


def gather(groups: Operand, values: Tensor) -> Tensor:
    """For each member, its group's row."""
    return Gather().apply(groups, values)


def group_sizes(groups: Operand, like: Tensor) -> Tensor:
    """The number of members, as (groups, 1), in the type of `like`."""
    framework = framework_of(like)
    return scatter(groups, framework.ones((groups.nnz, 1), framework.type_name(like), framework.device_of(like)))


def _products_of_others(groups: Operand, values: Tensor, products: Tensor) -> Tensor:
    """For each member, the product of the rest of its group. Zeros cannot be divided out, so they are counted."""
    framework, is_zero = framework_of(values), values == 0
    where, zero, one = framework.xp.where, framework.number(0, values), framework.number(1, values)
    nonzero, zeros = where(is_zero, one, values), where(is_zero, values, zero)
    count = gather(groups, scatter(groups, where(is_zero, one, zero)))
    # Of two zeros, each has the other as a factor, which a second derivative must see.
    other_zeros = where(count == 1, one, where(count == 2, gather(groups, scatter(groups, zeros)) - zeros, zero))
    at_zero = gather(groups, scatter(groups, nonzero, "mul")) * other_zeros
    return where(is_zero, at_zero, gather(groups, products) / nonzero)
