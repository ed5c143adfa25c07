"""The base class of operators that have a gradient. docs/adding-an-operator.md shows how to write one."""

import math
from abc import abstractmethod
from typing import Generic, NamedTuple, Protocol, TypeVar, TypeVarTuple, cast

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Differentiable, Results, SparseOperand, Wanted
from tilesparse.ops.executor import Executor, executor_for, forced_backend
from tilesparse.runtime.limits import check_fits


class Sparse(SparseOperand, Protocol):
    nnz: int
    backend: str | None  # if one is forced


SparseT = TypeVar("SparseT", bound=Sparse | None)
Inputs = TypeVarTuple("Inputs")


class Upstream(NamedTuple):
    """What a backward pass is given, beside the inputs."""

    framework: Framework
    gradient: Tensor  # of the first result
    wanted: Wanted
    results: tuple[Tensor, ...]  # those that `saved_results` lists


class Primitive(Differentiable, Generic[SparseT, *Inputs]):
    """A function of a sparse operand `A` and of some dense arrays, whose types are the parameters of this class.

    A subclass is a frozen dataclass. Its fields are its options, each a string, a number, a boolean or None.
    Under a compiler, every method but `forward` gets a stand-in for `A`, with only `shape`, `nnz` and `transposed`.
    """

    @property
    def saved_results(self) -> tuple[int, ...]:
        """The places of those that `backward` reads."""
        return ()

    @abstractmethod
    def forward(self, on: Executor, A: SparseT, /, *arrays: *Inputs) -> Results:
        """The results. It is not called for an `A` without entries or for an empty array, which give zeros."""

    @abstractmethod
    def result_types(self, A: SparseT, /, *arrays: *Inputs) -> list[ArrayType]:
        """The shape and type of each result."""

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        """Which arrays `backward` reads, for these gradients. It gets None for the others, which can be freed."""
        return (True,) * len(wanted)

    def backward(self, up: Upstream, A: SparseT, /, *arrays: *Inputs) -> Arrays:
        """A gradient for each array, or None where none is wanted.

        It uses only other primitives and arithmetic, so it serves every framework, forward mode, and any order.
        """
        return (None,) * len(up.wanted)

    def apply(self, A: SparseT, /, *arrays: *Inputs) -> Tensor:
        """The first result, recorded for its gradient."""
        results = self.record(A, cast(Arrays, arrays))
        return results[0] if isinstance(results, tuple) else results

    def record(self, operand: SparseT, arrays: Arrays) -> Results:
        return framework_of(first_given(*arrays)).apply(self, operand, arrays)

    def run(self, operand: SparseT, arrays: Arrays) -> Results:
        inputs, like = cast("tuple[*Inputs]", arrays), first_given(*arrays)
        framework, described = framework_of(like), self.result_types(operand, *inputs)
        if framework.device_of(like) == "cpu":
            check_fits(math.prod(described[0].shape) * like.itemsize, f"a result of shape {described[0].shape}")
        if (operand is None or operand.nnz) and all(array is None or 0 not in array.shape for array in arrays):
            on = executor_for(framework, like, forced_backend() if operand is None else operand.backend)
            return self.forward(on, operand, *inputs)
        zeros = tuple(framework.cast(framework.ops.zeros(shape, like), element) for shape, element in described)
        return zeros if len(zeros) > 1 else zeros[0]

    def describe(self, operand: SparseT, arrays: Arrays) -> list[ArrayType]:
        return self.result_types(operand, *cast("tuple[*Inputs]", arrays))

    def save(self, wanted: Wanted, arrays: Arrays, results: tuple[Tensor, ...]) -> Arrays:
        inputs = [array if is_read else None for array, is_read in zip(arrays, self.saved_inputs(wanted), strict=True)]
        return *inputs, *[results[at] for at in self.saved_results]

    def differentiate(self, operand: SparseT, gradient: Tensor, wanted: Wanted, saved: Arrays) -> Arrays:
        up = Upstream(framework_of(gradient), gradient, wanted, cast("tuple[Tensor, ...]", saved[len(wanted) :]))
        return self.backward(up, operand, *cast("tuple[*Inputs]", saved[: len(wanted)]))


def first_given(*arrays: Tensor | None) -> Tensor:
    """The first that is not None."""
    for array in arrays:
        if array is not None:
            return array
    raise TypeError("an operator needs at least one array")


def like(array: Tensor, *shape: int) -> ArrayType:
    """A result of this shape, with the array's type."""
    return ArrayType(shape, framework_of(array).type_name(array))
