"""Values that are read afresh at every use, because their owner, usually an optimiser, may change them."""

from collections.abc import Callable
from typing import TypeVar, cast, overload

import numpy as np

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert_like, framework_of
from tilesparse.frameworks.untraced import untraced


class Live:
    """`function(*inputs)`, where each input is a constant or is live itself.

    Keeping the computation rather than its result means that `2 * A` is never stale, and that each product records
    a graph of its own, which no earlier backward pass has freed.
    """

    def __init__(self, function: Callable[..., Tensor], *inputs: object) -> None:
        self.function, self.inputs = function, inputs

    def compute(self) -> Tensor:
        """The array as it is now. Each step runs once, however long the chain and however many share it."""
        if self.function is _checked:
            return self.function(*self.inputs)
        done: dict[Live, Tensor] = {}
        pending = [self]
        while pending:
            step = pending.pop()
            waiting = [item for item in step.inputs if isinstance(item, Live) and item not in done]
            if waiting:
                pending += [step, *waiting]
            elif step not in done:
                done[step] = step.function(*[done[item] if isinstance(item, Live) else item for item in step.inputs])
        return done[self]


Values = Tensor | Live
ValuesT = TypeVar("ValuesT")


def hold(array: Tensor, name: str) -> Live:
    """A reference to the argument called `name`."""
    return Live(_checked, array, name, tuple(array.shape))


class _Follower:
    """Constants that go once to wherever a live array is, instead of at every use."""

    def __init__(self, constants: Tensor) -> None:
        self.constants = constants
        self.moved: dict[tuple[str, str], Tensor] = {}

    def __call__(self, model: Tensor) -> Tensor:
        framework = framework_of(model)
        key = framework.NAME, framework.device_of(model)
        if key[1] == "cpu" or framework.is_tracing():
            return self.constants
        if key not in self.moved:
            self.moved[key] = convert_like(self.constants, model)
        return self.moved[key]

    def __reduce__(self) -> tuple[object, ...]:
        return _Follower, (self.constants,)


def following(values: ValuesT, model: object) -> ValuesT | Live:
    """Values that will meet `model`. If only that is live, they are cached on its device."""
    is_array = hasattr(values, "shape")
    return Live(_Follower(cast(Tensor, values)), model) if isinstance(model, Live) and is_array else values


def derive(function: Callable[..., Tensor], *inputs: object) -> Values:
    """`function(*inputs)`: live if an input is, and otherwise worked out at once."""
    if any(isinstance(item, Live) for item in inputs):
        return Live(function, *inputs)
    return (
        _call_untraced(function, *inputs) if any(isinstance(item, np.ndarray) for item in inputs) else function(*inputs)
    )


@untraced
def _call_untraced(function: Callable[..., Tensor], *inputs: object) -> Tensor:
    return function(*inputs)


@overload
def current(values: Values) -> Tensor: ...
@overload
def current(values: None) -> None: ...
def current(values: Values | None) -> Tensor | None:
    """Live values as they are now, and any others as they are."""
    return values.compute() if isinstance(values, Live) else values


def _checked(array: Tensor, name: str, shape: tuple[int, ...]) -> Tensor:
    framework_of(array).accept(array, name)
    if array.shape != shape:
        raise ValueError(f"{name} must keep the shape {shape} while a matrix refers to it, got {tuple(array.shape)}")
    return array
