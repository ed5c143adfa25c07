"""A matrix's values as a dense operand, for the operators that take a weight for each entry."""

from dataclasses import dataclass

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert, convert_like
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.autodiff import ArrayType
from tilesparse.ops.executor import Executor
from tilesparse.ops.operand import Operand
from tilesparse.ops.primitive import Primitive, first_given, like


def entry_values(framework: Framework, A: Operand, values: Tensor | None, like: Tensor) -> Tensor:
    """The values in the type and on the device of `like`. None stands for the operand's constants."""
    values = A.values_for(framework, values)
    if values is None:
        return ConstantValues().apply(A, framework.number(0, like))
    return framework.cast(convert_like(values, like), framework.type_name(like))


@dataclass(frozen=True)
class ConstantValues(Primitive[Operand, Tensor]):
    """They go to a device once. Each caller gets a copy, since a compiled graph may reuse its memory."""

    def forward(self, on: Executor, A: Operand, zero: Tensor) -> Tensor:
        framework, element = on.framework, on.framework.type_name(zero)

        def upload() -> Tensor:
            values = on.fetch(framework.cast(convert(first_given(A.constants.values), framework), element))
            on.synchronize()
            return values

        return framework.copy(A.constants.cache.get(on.portable, ("values", element), upload))

    def result_types(self, A: Operand, zero: Tensor) -> list[ArrayType]:
        return [like(zero, A.nnz)]
