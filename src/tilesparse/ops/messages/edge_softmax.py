"""The softmax among the entries of each row, for each column of (nnz, width) scores."""

from typing import Any

from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.primitive import Description
from tilesparse.ops.messages.aggregate import row_sums
from tilesparse.ops.messages.sddmm import pairs
from tilesparse.ops.primitive import Kernels, define


def edge_softmax(framework: Framework, operand: Any, scores: Any) -> Any:
    return framework.apply(_EDGE_SOFTMAX, operand, (scores,))


def _forward(framework: Framework, operand: Any, scores: Any) -> Any:
    kernels = Kernels(framework, operand, scores)
    return kernels.run("edge_softmax.edge_softmax", (kernels.walk(operand),), (scores,))


def _describe(framework: Framework, operand: Any, scores: Any) -> list[Description]:
    return [(tuple(scores.shape), framework.type_name(scores))]


def softmax_backward(framework: Framework, operand: Any, gradient: Any, wanted: Any, weights: Any) -> tuple[Any]:
    means = row_sums(framework, operand, weights * gradient)
    return (weights * (gradient - pairs(framework, operand, means)),)


_EDGE_SOFTMAX = define(
    "edge_softmax", _forward, _describe, lambda wanted, scores, weights: (weights,), softmax_backward
)
