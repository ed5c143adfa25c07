"""The product of two dense matrices, by the framework's own operator, but never in a lower precision than theirs."""

from dataclasses import dataclass

from tilesparse.backends.portable.products.matmul import exact_matmul
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Wanted
from tilesparse.ops.executor import Executor
from tilesparse.ops.primitive import Primitive, Upstream, like


@dataclass(frozen=True)
class Matmul(Primitive[None, Tensor, Tensor]):
    is_bilinear = True

    def forward(self, on: Executor, A: None, left: Tensor, right: Tensor) -> Tensor:
        product = exact_matmul(on.framework, left.reshape(1, *left.shape), right.reshape(1, *right.shape))
        return product.reshape(left.shape[0], right.shape[1])

    def result_types(self, A: None, left: Tensor, right: Tensor) -> list[ArrayType]:
        return [like(left, left.shape[0], right.shape[1])]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return wanted[::-1]

    def backward(self, up: Upstream, A: None, left: Tensor, right: Tensor) -> Arrays:
        return (
            matmul(up.gradient, up.framework.permute(right, [1, 0])) if up.wanted[0] else None,
            matmul(up.framework.permute(left, [1, 0]), up.gradient) if up.wanted[1] else None,
        )


def matmul(left: Tensor, right: Tensor) -> Tensor:
    return Matmul().apply(None, left, right)
