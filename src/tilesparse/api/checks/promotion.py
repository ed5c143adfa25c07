"""Type promotion, between two arrays and between an array and a number."""

import operator
from collections.abc import Callable

import numpy as np

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert_like, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, HALF_TYPES
from tilesparse.frameworks.mindspore.fallbacks import needs_numpy, through_numpy
from tilesparse.frameworks.numpy import adapter as numpy_adapter

Operation = Callable[[Tensor, Tensor | complex], Tensor]


def promote_types(first: str, second: str) -> str:
    """The common type by NumPy's rule, which SciPy also follows. NumPy lacks bfloat16, so that promotes as float32."""
    if first == second:
        return first
    first, second = ("float32" if name == "bfloat16" else name for name in (first, second))
    if first in FLOAT_TYPES and second in FLOAT_TYPES:  # `torch.compile` cannot trace `np.promote_types`.
        return max(first, second)  # The names sort by width.
    return numpy_adapter.name_of(np.promote_types(first, second))


def is_exact(type_name: str) -> bool:
    """Whether the type is an integer or a boolean."""
    return type_name == "bool" or "int" in type_name


def scaled(array: Tensor, factor: complex, name: str, operation: Operation = operator.mul) -> Tensor:
    """`array` multiplied or divided by a Python number. Integers may become floats, but floats keep their precision."""
    framework = framework_of(array)
    element = framework.type_name(array)
    if needs_numpy(array) or (framework.NAME == "mindspore" and isinstance(factor, complex)):
        if isinstance(factor, complex) and framework.needs_gradient(array):
            raise TypeError(f"{name} must be real to scale values that require gradients, got {factor!r}")
        return through_numpy(lambda numbers: scaled(numbers, factor, name, operation), array)
    if isinstance(factor, int) and is_exact(element) and operation is operator.mul:
        limits = np.iinfo("int64" if element == "bool" else element)
        if not limits.min <= factor <= limits.max:
            raise ValueError(f"{name} must fit in {limits.dtype}, the type of what it scales, got {factor}")
    elif isinstance(factor, int):
        factor = float(factor)
    if element in HALF_TYPES:  # The number itself may not fit in the type.
        product = operation(framework.cast(array, "float32"), factor)
        return product if isinstance(factor, complex) else framework.cast(product, element)
    if framework.NAME == "mindspore" and element == "float64":  # It would round a Python number to float32.
        return operation(array, convert_like(np.array(factor), array))
    return operation(array, factor)
