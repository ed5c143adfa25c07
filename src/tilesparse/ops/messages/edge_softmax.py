"""The softmax among the entries of each row, for each column of (nnz, width) scores."""

from dataclasses import dataclass

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Wanted
from tilesparse.ops.executor import Executor
from tilesparse.ops.messages.aggregate import EdgeCombine, row_sums
from tilesparse.ops.operand import Operand
from tilesparse.ops.primitive import Primitive, Upstream, like


@dataclass(frozen=True)
class EdgeSoftmax(Primitive[Operand, Tensor]):
    saved_results = (0,)

    def forward(self, on: Executor, A: Operand, scores: Tensor) -> Tensor:
        return on.messages.edge_softmax(A.rows(), scores)

    def result_types(self, A: Operand, scores: Tensor) -> list[ArrayType]:
        return [like(scores, *scores.shape)]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return (False,)

    def backward(self, up: Upstream, A: Operand, scores: Tensor) -> Arrays:
        return (softmax_gradient(A, up.results[0], up.gradient),)


def softmax_gradient(A: Operand, weights: Tensor, gradient: Tensor) -> Tensor:
    """That of the scores, given the softmax and its own."""
    return weights * (gradient - EdgeCombine().apply(A, row_sums(A, weights * gradient), None))
