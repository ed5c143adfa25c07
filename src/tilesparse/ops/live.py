"""Values that are read afresh at every use, because their owner, usually an optimiser, may change them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.frameworks import beside, framework_of
from tilesparse.frameworks.untraced import untraced


class Live:
    """`function(*inputs)`, where each input is a constant or is live itself.

    Keeping the recipe rather than its result means that `2 * A` is never stale, and that each product records
    a graph of its own, which no earlier backward pass has freed.
    """

    def __init__(self, function: Callable[..., Any], *inputs: Any) -> None:
        self.function, self.inputs = function, inputs

    def compute(self) -> Any:
        """The array as it is now. Each step runs once, however long the chain and however many share it."""
        if self.function is _checked:
            return _checked(*self.inputs)
        done: dict[Live, Any] = {}
        pending = [self]
        while pending:
            step = pending.pop()
            waiting = [item for item in step.inputs if isinstance(item, Live) and item not in done]
            if waiting:
                pending += [step, *waiting]
            elif step not in done:
                done[step] = step.function(*[done[item] if isinstance(item, Live) else item for item in step.inputs])
        return done[self]


def hold(array: Any, name: str) -> Live:
    """A reference to the argument called `name`."""
    return Live(_checked, array, name, tuple(array.shape))


class _Follower:
    """Constants that go once to wherever a live array is, instead of at every use."""

    def __init__(self, constants: Any) -> None:
        self.constants = constants
        self.moved: dict[tuple[str, str], Any] = {}

    def __call__(self, model: Any) -> Any:
        framework = framework_of(model)
        key = framework.NAME, framework.device_of(model)
        if key[1] == "cpu" or framework.is_tracing():
            return self.constants
        if key not in self.moved:
            self.moved[key] = beside(self.constants, model)
        return self.moved[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Follower, (self.constants,)


def following(values: Any, model: Any) -> Any:
    """Values that will meet `model`. If only that is live, they are kept beside it."""
    return Live(_Follower(values), model) if isinstance(model, Live) and hasattr(values, "shape") else values


def derive(function: Callable[..., Any], *inputs: Any) -> Any:
    """`function(*inputs)`: live if an input is, and otherwise worked out at once."""
    if any(isinstance(item, Live) for item in inputs):
        return Live(function, *inputs)
    return (
        _call_untraced(function, *inputs) if any(isinstance(item, np.ndarray) for item in inputs) else function(*inputs)
    )


@untraced
def _call_untraced(function: Callable[..., Any], *inputs: Any) -> Any:
    return function(*inputs)


def current(values: Any) -> Any:
    """Live values as they are now, and any others as they are."""
    return values.compute() if isinstance(values, Live) else values


def _checked(array: Any, name: str, shape: tuple[int, ...]) -> Any:
    framework_of(array).accept(array, name)
    if array.shape != shape:
        raise ValueError(f"{name} must keep the shape {shape} while a matrix refers to it, got {tuple(array.shape)}")
    return array
