"""The gradient of a maximum or a minimum: a gather through its argmax, and the scatter that is its transpose.

`argmax` is (rows, heads, depth), and holds the entry that gave each number. The operand that the entries read is
(cols, heads, depth) for the axis "col", and (nnz, heads) for "entry".
"""

from dataclasses import dataclass

from tilesparse.backends.contract import Axis
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Wanted
from tilesparse.ops.executor import Executor
from tilesparse.ops.operand import Operand
from tilesparse.ops.primitive import Primitive, Upstream, like


@dataclass(frozen=True)
class GatherArgmax(Primitive[Operand, Tensor, Tensor]):
    axis: Axis

    def forward(self, on: Executor, A: Operand, array: Tensor, argmax: Tensor) -> Tensor:
        return on.messages.gather_argmax(A.rows(), array, argmax, self.axis)

    def result_types(self, A: Operand, array: Tensor, argmax: Tensor) -> list[ArrayType]:
        return [like(array, *argmax.shape)]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return False, True

    def backward(self, up: Upstream, A: Operand, array: Tensor, argmax: Tensor) -> Arrays:
        return ScatterArgmax(self.axis).apply(A, up.gradient, argmax), None


@dataclass(frozen=True)
class ScatterArgmax(Primitive[Operand, Tensor, Tensor]):
    axis: Axis

    def forward(self, on: Executor, A: Operand, array: Tensor, argmax: Tensor) -> Tensor:
        rows = A.transposed().rows(array) if self.axis == "col" and on.messages.scatters_by_transpose() else A.rows()
        return on.messages.scatter_argmax(rows, array, argmax, self.axis)

    def result_types(self, A: Operand, array: Tensor, argmax: Tensor) -> list[ArrayType]:
        shape = (A.shape[1], *argmax.shape[1:]) if self.axis == "col" else (A.nnz, argmax.shape[1])
        return [like(array, *shape)]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return False, True

    def backward(self, up: Upstream, A: Operand, array: Tensor, argmax: Tensor) -> Arrays:
        return GatherArgmax(self.axis).apply(A, up.gradient, argmax), None
