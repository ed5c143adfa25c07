"""What tilesparse needs from an array framework. Each adapter is a module with these names."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from tilesparse.formats.csr import Array

FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")
HALF_TYPES = FLOAT_TYPES[:2]
REAL_TYPES = (*FLOAT_TYPES, "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
TYPES = (*REAL_TYPES, "complex64", "complex128")


class Primitive(NamedTuple):
    """A function of a sparse operand and two arrays, linear in each array. The first may be None."""

    name: str
    # (framework, operand, first, second) -> result
    forward: Callable[..., Any]
    # (framework, operand, first, second, result's gradient, which are wanted) -> the two arrays' gradients.
    # `second` is None unless the first's gradient is wanted.
    backward: Callable[..., tuple[Any, Any]]
    # (framework, operand, first, second) -> the result's shape and the name of its type
    describe: Callable[..., tuple[tuple[int, ...], str]]


PRIMITIVES: dict[str, Primitive] = {}


def register(primitive: Primitive) -> Primitive:
    """Make a primitive known by name, which is how a compiled graph refers to it."""
    PRIMITIVES[primitive.name] = primitive
    return primitive


class Framework(Protocol):
    """An adapter. `xp` is the framework's own namespace, for the functions that all of them spell alike."""

    NAME: str
    xp: Any

    def accept(self, array: Any, name: str) -> Any:
        """The argument called `name` as a dense array in host memory, or an error that says why not."""

    def type_name(self, array: Any) -> str:
        """NumPy's name for the element type."""

    def cast(self, array: Any, type_name: str) -> Any:
        """The array in that type, differentiably. It is not copied if it has the type already."""

    def autocast(self, array: Any) -> Any:
        """The array in the type that the framework's mixed precision gives a matrix product's operand."""

    def copy(self, array: Any) -> Any:
        """A contiguous copy."""

    def expose(self, array: Any) -> Any:
        """What a caller may have of an array that we go on relying on."""

    def to_numpy(self, array: Any) -> Array:
        """The numbers without their history, shared where possible. bfloat16 becomes float32."""

    def from_numpy(self, array: Array) -> Any:
        """The reverse, always shared."""

    def to_kernel(self, array: Any) -> Array:
        """A view for the CPU kernels: float16 as uint16, and bfloat16 as int16."""

    def from_kernel(self, array: Array, like: Any) -> Any:
        """The reverse, with the element type of `like`."""

    def takes_kernel_writes(self, array: Any) -> bool:
        """Whether `to_kernel` gives the array's own memory, contiguous and aligned."""

    def mark_written(self, array: Any) -> None:
        """Tell the framework that a kernel wrote to the array."""

    def is_live(self, array: Any) -> bool:
        """Whether values must be held by reference, for an optimiser or a compiler to see."""

    def is_recording(self, *arrays: Any) -> bool:
        """Whether an operation on these arrays, or Nones, would be recorded for a gradient."""

    def is_tracing(self) -> bool:
        """Whether a compiler is following the code, with arrays that hold no numbers."""

    def apply(self, primitive: Primitive, operand: Any, first: Any, second: Any) -> Any:
        """Run a primitive, hooked into the framework's gradients and compiler."""
