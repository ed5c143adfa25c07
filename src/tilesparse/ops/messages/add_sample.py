"""The sum of two vectors of one length and type, other than 16-bit integers."""

from dataclasses import dataclass

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Wanted
from tilesparse.ops.executor import Executor
from tilesparse.ops.primitive import Primitive, Upstream, like


@dataclass(frozen=True)
class AddSample(Primitive[None, Tensor, Tensor]):
    def forward(self, on: Executor, A: None, first: Tensor, second: Tensor) -> Tensor:
        return on.messages.add_sample(first, second)

    def result_types(self, A: None, first: Tensor, second: Tensor) -> list[ArrayType]:
        return [like(first, *first.shape)]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return False, False

    def backward(self, up: Upstream, A: None, first: Tensor, second: Tensor) -> Arrays:
        return tuple(up.gradient if is_wanted else None for is_wanted in up.wanted)
