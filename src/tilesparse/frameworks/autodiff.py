"""An operator as the frameworks' automatic differentiation and compilers see it. `ops.primitive` implements it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import Field
from typing import Any, ClassVar, NamedTuple, Protocol

from tilesparse.formats.tensor import Tensor

MOST_ARRAYS = 8  # the most dense arrays that one primitive takes
Arrays = tuple[Tensor | None, ...]
Results = Tensor | tuple[Tensor, ...]  # Of several, the first alone has a gradient.
Wanted = tuple[bool, ...]  # for each array, whether its gradient is needed


class ArrayType(NamedTuple):
    shape: tuple[int, ...]
    element: str


class SparseOperand(Protocol):
    """A primitive's sparse argument, such as a matrix or a set of segments."""

    def traced(self, *, is_exported: bool) -> "Traced":
        """Its stand-in for a compiled graph."""


class Traced(NamedTuple):
    """A sparse operand inside a compiled graph. `OPERAND_KINDS[kind]` makes the real one when the graph runs."""

    kind: str
    array: Any  # a handle to the operand, or its indices
    is_transposed: bool
    shape: tuple[int, int]
    nnz: int
    options: str = ""  # its plan's options in JSON, if `array` holds indices and so cannot supply them

    def traced(self, *, is_exported: bool) -> "Traced":
        return self

    def transposed(self) -> "Traced":
        shape = self.shape[1], self.shape[0]
        return Traced(self.kind, self.array, not self.is_transposed, shape, self.nnz, self.options)


# A compiled graph can hold only names and numbers, so classes and operands are looked up in these tables.
PRIMITIVES: dict[str, type["Differentiable"]] = {}
OPERAND_KINDS: dict[str, Callable[[Traced], object]] = {"none": lambda traced: None}


class Differentiable(ABC):
    """A function of a sparse operand and dense arrays. A subclass is a dataclass whose fields are its options."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    qualified_name: ClassVar[str]  # its key in `PRIMITIVES`
    # Whether it is linear in each of its two arrays. Forward-mode differentiation then needs no backward pass.
    is_bilinear: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.qualified_name = f"{cls.__module__}.{cls.__qualname__}"
        PRIMITIVES[cls.qualified_name] = cls

    @abstractmethod
    def record(self, operand: Any, arrays: Arrays) -> Results:
        """The results, hooked into the gradients and the compiler of the arrays' framework."""

    @abstractmethod
    def run(self, operand: Any, arrays: Arrays) -> Results:
        """Compute the results, without recording anything."""

    @abstractmethod
    def describe(self, operand: Any, arrays: Arrays) -> list[ArrayType]:
        """The results' shapes and types."""

    @abstractmethod
    def save(self, wanted: Wanted, arrays: Arrays, results: tuple[Tensor, ...]) -> Arrays:
        """What `differentiate` needs: the arrays, with None for those that it does not read, and then some results."""

    @abstractmethod
    def differentiate(self, operand: Any, gradient: Tensor, wanted: Wanted, saved: Arrays) -> Arrays:
        """A gradient or None for each array."""


def as_tuple(results: Results) -> tuple[Tensor, ...]:
    """The results as a tuple, even if there is only one."""
    return results if isinstance(results, tuple) else (results,)


class Call:
    """One recorded call, without its arrays, which the framework saves."""

    def __init__(self, primitive: Differentiable, operand: SparseOperand | None) -> None:
        self.primitive, self.operand = primitive, operand
        self._saved_types: list[tuple[tuple[int, ...], object] | None] = []

    def save(self, wanted: Wanted, arrays: Arrays, results: Results) -> Arrays:
        saved = self.primitive.save(wanted, arrays, as_tuple(results))
        self._saved_types = [None if array is None else (array.shape, array.dtype) for array in saved]
        return saved

    def backward(self, gradient: Tensor, wanted: Wanted, saved: Arrays) -> Arrays:
        """The gradients. Shapes and types are checked again: `.data` may have been replaced, and kernels trust them."""
        for array, before in zip(saved, self._saved_types, strict=True):
            if array is not None and before is not None and before != (array.shape, array.dtype):
                raise ValueError(
                    f"an operand must keep the shape {tuple(before[0])} and the type {before[1]} of the forward pass, "
                    f"got {tuple(array.shape)} and {array.dtype}"
                )
        return self.primitive.differentiate(self.operand, gradient, wanted, saved)
