"""An operator as a framework's gradients and compiler know it."""

from collections.abc import Callable
from typing import Any, NamedTuple

MOST_ARRAYS = 8
Description = tuple[tuple[int, ...], str]  # a shape, and the name of a type


class Primitive(NamedTuple):
    """A function of a sparse operand, some arrays or Nones, and some options: first words, and then floats.

    It gives an array, or a tuple whose first alone has a gradient.
    """

    name: str
    # (framework, operand, *arrays, *options) -> the results
    forward: Callable[..., Any]
    # The same arguments -> a description of each result
    describe: Callable[..., list[Description]]
    # (which arrays' gradients are wanted, *arrays, *results, *options) -> the arrays or Nones that `backward` needs
    keep: Callable[..., tuple[Any, ...]] = lambda *_: ()
    # (framework, operand, the result's gradient, wanted, *kept, *options) -> a gradient or None for each array.
    # It applies only differentiable steps, so every order of derivative works.
    backward: Callable[..., tuple[Any, ...]] = lambda *_: ()
    # Whether it is linear in each of two arrays, which `keep` gives back. Forward mode then needs no backward pass.
    is_bilinear: bool = False


class Traced(NamedTuple):
    """A sparse operand as a compiled graph knows it. `OPERANDS[kind]` makes the real one from it."""

    kind: str
    array: Any
    flipped: bool
    shape: tuple[int, int]
    nnz: int
    options: str = ""  # those of its plan, in JSON, where `array` does not lead to them

    def traced(self, *, is_exported: bool) -> "Traced":
        return self

    def transposed(self) -> "Traced":
        return Traced(self.kind, self.array, not self.flipped, (self.shape[1], self.shape[0]), self.nnz, self.options)


PRIMITIVES: dict[str, Primitive] = {}
OPERANDS: dict[str, Callable[[Traced], Any]] = {"none": lambda traced: None}


def register(primitive: Primitive) -> Primitive:
    """Make a primitive known by name, which is how a compiled graph refers to it."""
    PRIMITIVES[primitive.name] = primitive
    return primitive


def as_tuple(results: Any) -> tuple[Any, ...]:
    """What `forward` gave, as a tuple even if it is one array."""
    return results if isinstance(results, tuple) else (results,)


class Call:
    """All of a recorded call but its arrays, which the framework keeps."""

    def __init__(self, framework: Any, primitive: Primitive, operand: Any, options: tuple[Any, ...]) -> None:
        self.framework, self.primitive, self.operand, self.options = framework, primitive, operand, options
        self._outlines: list[Any] = []

    def keep(self, wanted: tuple[bool, ...], arrays: tuple[Any, ...], results: Any) -> tuple[Any, ...]:
        kept = self.primitive.keep(wanted, *arrays, *as_tuple(results), *self.options)
        self._outlines = [None if array is None else (array.shape, array.dtype) for array in kept]
        return kept

    def backward(self, gradient: Any, wanted: tuple[bool, ...], kept: tuple[Any, ...]) -> tuple[Any, ...]:
        """A tensor may be given other data between the two passes, and the kernels trust its shape and type."""
        for array, then in zip(kept, self._outlines, strict=True):
            if then is not None and then != (array.shape, array.dtype):
                raise ValueError(
                    f"an operand must keep the shape {tuple(then[0])} and the type {then[1]} of the forward pass, "
                    f"got {tuple(array.shape)} and {array.dtype}"
                )
        return self.primitive.backward(self.framework, self.operand, gradient, wanted, *kept, *self.options)
