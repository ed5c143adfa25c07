"""The dense operands of a message-passing operator: their checks, their common type, and broadcasting."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from tilesparse.api.checks.promotion import is_exact, promote_types
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, REAL_TYPES, Framework, sum_type_name
from tilesparse.runtime.limits import check_fits

Shape = tuple[int, ...]


class Precision(NamedTuple):
    """The framework of a call's dense operands, and the element type of its result."""

    framework: Framework
    element: str

    def widened(self, array: Tensor) -> Tensor:
        """The operand cast to the accumulation type, which is float32 for the half types."""
        wide = sum_type_name(self.element)
        if self.framework.type_name(array) == wide:
            return array
        if not self.framework.is_tracing() and self.framework.device_of(array) == "cpu":
            check_fits(math.prod(array.shape) * (8 if wide == "float64" else 4), f"an operand as {wide}")
        return self.framework.cast(array, wide)

    def result(self, array: Tensor, shape: Shape) -> Any:
        """A kernel's output in the result's shape and type. Half types are rounded here, once."""
        return self.framework.cast(reshaped(array, shape), self.element)


def accept_together(named: Mapping[str, object], *, required: int = 0) -> tuple[Framework, list[Any]]:
    """The arguments as dense arrays of one framework and device. All but the first `required` may be None."""
    for name in list(named)[:required]:
        if named[name] is None:
            raise TypeError(f"{name} must be an array, got None")
    arrays, lead = [], next(name for name in named if named[name] is not None)
    framework = framework_of(named[lead])
    expected = framework.device_of(cast(Tensor, named[lead]))
    for name, given in named.items():
        if given is not None and (other := framework_of(given)) is not framework:
            raise TypeError(f"{name} must be an array of {framework.NAME}, as {lead} is, got one of {other.NAME}")
        arrays.append(None if given is None else framework.accept(given, name))
        if given is not None and (device := framework.device_of(cast(Tensor, given))) != expected:
            raise ValueError(f"{name} must be on {expected}, as {lead} is, got {device}")
    return framework, arrays


def accept_floats(
    named: Mapping[str, object], *, required: int = 0, is_matmul: bool = False
) -> tuple[Precision, list[Any]]:
    """`accept_together`, and the result's floating-point type. NumPy's types promote, and tensors must share one.

    Under autocast, tensors promote too. As in PyTorch, only a matrix product (`is_matmul`) takes the autocast type.
    """
    framework, arrays = accept_together(named, required=required)
    types, may_mix = {}, framework is NUMPY
    for name, array in zip(named, arrays, strict=True):
        if array is not None:
            lowered = framework.autocast_type(array)
            types[name] = lowered if is_matmul and lowered else framework.type_name(array)
            may_mix = may_mix or (lowered is not None and not is_matmul)
            if types[name] not in (REAL_TYPES if framework is NUMPY else FLOAT_TYPES):
                raise TypeError(f"{name} must be one of {', '.join(FLOAT_TYPES)}, got {array.dtype}")
    lead = next(iter(types))
    common = types[lead]
    for name, element in types.items():
        if element != common and not may_mix:
            raise TypeError(f"{name} must be {common}, as {lead} is, got {element}")
        common = promote_types(common, element)
    return Precision(framework, "float64" if is_exact(common) else common), arrays


def check_rows(array: Tensor, name: str, count: int, each: str) -> None:
    """Raise unless axis 0, which never broadcasts, has length `count`. `each` names its items in the error."""
    if not array.ndim or array.shape[0] != count:
        raise ValueError(f"{name} must have shape ({count}, ...), a row for each {each}, got {tuple(array.shape)}")


def common_shape(named: dict[str, Tensor], shapes: list[Shape] | None = None) -> Shape:
    """The shape to which the arrays' trailing axes broadcast. `shapes`, if given, is used instead of those axes."""
    shapes = shapes or [tuple(array.shape[1:]) for array in named.values()]
    rank, common = max([len(shape) for shape in shapes]), []
    for sizes in zip(*[aligned(shape, rank) for shape in shapes], strict=True):
        wide = [size for size in sizes if size != 1] or [1]
        if any(size != wide[0] for size in wide):
            given = " and ".join([f"{name} of shape {tuple(array.shape)}" for name, array in named.items()])
            raise ValueError(f"the axes after the first must broadcast, got {given}")
        common.append(wide[0])
    return tuple(common)


def aligned(shape: Shape, rank: int) -> Shape:
    """The shape padded with leading ones to `rank` axes, as broadcasting does."""
    return (*[1] * (rank - len(shape)), *shape)


def reshaped(array: Tensor, shape: Shape) -> Tensor:
    return array if tuple(array.shape) == shape else array.reshape(shape)


def expanded(framework: Framework, array: Tensor, name: str, trailing: Shape) -> Tensor:
    """A view of the array with its trailing axes broadcast to `trailing`. Raises if a copy of it could not fit."""
    shape = (array.shape[0], *trailing)
    if not framework.is_tracing() and framework.device_of(array) == "cpu":
        check_fits(math.prod(shape) * array.itemsize, f"{name}, as an array of shape {shape},")
    array = reshaped(array, (array.shape[0], *aligned(tuple(array.shape[1:]), len(trailing))))
    return array if tuple(array.shape) == shape else framework.xp.broadcast_to(array, shape)
