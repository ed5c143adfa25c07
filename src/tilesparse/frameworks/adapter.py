"""What tilesparse needs from an array framework. Each adapter is a module with these names.

An adapter is only ever given its own framework's arrays. A protocol cannot say that, so an adapter's parameter is typed
`Any` where it uses more of an array than `Tensor` has.
"""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.autodiff import Arrays, Differentiable, Results, SparseOperand

FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")
HALF_TYPES = FLOAT_TYPES[:2]
REAL_TYPES = (*FLOAT_TYPES, "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
TYPES = (*REAL_TYPES, "complex64", "complex128")

# NumPy has no bfloat16, so the CPU's kernels take the bits of both half types as these integer types.
CARRIERS = {"float16": np.uint16, "bfloat16": np.int16}
# PyTorch's kinds of device that have streams.
STREAMED = ("cuda", "npu", "xpu")


def sum_type_name(type_name: str) -> str:
    """The type in which numbers of a type are summed."""
    return "float32" if type_name in HALF_TYPES else type_name


def has_float64(device: str) -> bool:
    """Whether a device computes in float64. Ascend, which PyTorch calls "npu", does not."""
    return not device.startswith(("npu", "ascend"))


def address_view_at(address: int, tensor: Any) -> Array:
    """`Framework.address_view` for a tensor at an address. An empty tensor's may be 0, which NumPy refuses."""
    interface = {
        "version": 3,
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * tensor.itemsize for stride in tensor.stride()),
        "typestr": f"|V{tensor.itemsize}",
        "data": (address or 1, True),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def in_order() -> None:
    """The wait that `Framework.record_event` returns for a device without streams, where work is already in order."""


class ArrayOps(Protocol):
    """The array operators that the portable back end uses, besides Python's arithmetic, indexing and `reshape`.

    Ids are vectors of integers on the arrays' device. No operator needs a gradient, and only `zeros` is ever given an
    empty shape.
    """

    ROW_IDS: str  # the type of ids with which `index_add` is quickest on a matrix, or the only one that it takes

    def zeros(self, shape: tuple[int, ...], like: Tensor) -> Tensor:
        """An array that `index_add` can add to, of the type and on the device of `like`."""

    def index_add(self, total: Tensor, ids: Tensor, parts: Tensor) -> Tensor:
        """`total` with each of `parts` added to the row that its id names. Other rows are not copied."""

    def gather(self, array: Tensor, ids: Tensor) -> Tensor:
        """The rows that `ids` name."""

    def arange(self, count: int, like: Tensor) -> Tensor:
        """The int64 numbers from 0, on the device of `like`."""

    def rows(self, array: Tensor, first: int, end: int) -> Tensor:
        """A range of rows."""

    def columns(self, array: Tensor, first: int, end: int) -> Tensor:
        """A contiguous range of a matrix's columns."""

    def concatenate(self, arrays: list[Tensor], axis: int) -> Tensor:
        """The arrays end to end."""

    def row_sums(self, array: Tensor) -> Tensor:
        """The sums along the last axis. This operator alone is differentiable."""

    def amax(self, array: Tensor) -> Tensor:
        """The maxima along axis 1. Where there is a NaN, the result is unspecified."""

    def exp(self, array: Tensor) -> Tensor:
        """e to the power of each number."""

    def log(self, array: Tensor) -> Tensor:
        """The natural logarithm of each number."""

    def view_as_integers(self, vector: Tensor) -> Tensor:
        """float32 or float64, read as signed integers of their size."""

    def sort(self, vector: Tensor) -> Tensor:
        """A vector of int64, sorted in ascending order."""

    def searchsorted(self, ordered: Tensor, items: Tensor) -> Tensor:
        """How many of `ordered` are at most each item. This is `side="right"`, the only side that MindSpore 2.7 has."""

    def cumsum(self, vector: Tensor) -> Tensor:
        """The running sums of int64."""

    def split(self, vector: Tensor, lengths: list[int]) -> list[Tensor]:
        """The vector cut into consecutive parts of these lengths."""

    def xor(self, left: Tensor, right: Tensor) -> Tensor:
        """The exclusive or of two arrays of int64."""

    def low_bits(self, array: Tensor, count: int) -> Tensor:
        """The lowest `count` bits of each int64."""

    def shift_right(self, array: Tensor, count: int) -> Tensor:
        """Each int64, which must not be negative, shifted right by `count` bits."""

    def matmul(self, left: Tensor, right: Tensor) -> Tensor:
        """A batch of matrix products, in the arrays' own type."""

    def is_matmul_exact(self, like: Tensor, tf32: bool) -> bool:
        """Whether `matmul`, as the framework is set up, keeps the type's full precision, or with `tf32` TF32's."""

    def is_finite(self, array: Tensor) -> bool:
        """True only if no number is infinite or NaN. The host waits for the device to read it."""


class Namespace(Protocol):
    """The differentiable functions that every framework spells as NumPy does. The rest are each framework's own."""

    def where(self, condition: Tensor, chosen: Tensor | float, otherwise: Tensor | float, /) -> Tensor: ...
    def broadcast_to(self, array: Tensor, shape: tuple[int, ...], /) -> Tensor: ...
    def concatenate(self, arrays: list[Tensor], axis: int = 0, /) -> Tensor: ...
    def exp(self, array: Tensor, /) -> Tensor: ...
    def log(self, array: Tensor, /) -> Tensor: ...
    def sqrt(self, array: Tensor, /) -> Tensor: ...
    def __getattr__(self, name: str) -> Any: ...


class Framework(Protocol):
    """The functions of one framework's adapter.

    A device is named by a string such as "cpu", "cuda:0" or "ascend", and "cpu" alone means host memory.
    """

    NAME: str
    xp: Namespace

    @property
    def ops(self) -> ArrayOps:
        """The array operators of the portable back end."""

    def find_device(self, device: object) -> str:
        """Our name for a device that a caller gave. If it is not available, the error says what to install."""

    def native_device(self, device: str) -> object:
        """A device in the framework's own terms."""

    def device_of(self, array: Tensor) -> str:
        """Where the array is."""

    def move(self, array: Tensor, device: str) -> Tensor:
        """The array on that device, differentiably. It is not copied if it is there already."""

    def record_event(self, device: str) -> Callable[[], None] | None:
        """A function that makes its caller's stream wait for the work queued so far. None during a graph capture."""

    def record_stream(self, device: str, record: object, borrowers: set[object]) -> None:
        """Stop the allocator reusing the arrays in `record` before the current stream has read them.

        `borrowers` holds the streams that have used the record, and gains the current one.
        """

    def synchronize(self, device: str) -> None:
        """Wait until the device is idle."""

    def capacity(self, device: str) -> int:
        """The bytes of the device's memory, or of the host's where the framework does not say."""

    def ones(self, shape: tuple[int, ...], type_name: str, device: str) -> Tensor:
        """A new array of ones."""

    def number(self, value: float, like: Tensor, type_name: str | None = None) -> Tensor:
        """A 0-d array on the device of `like`, and by default of its type."""

    def random_bits(self, like: Tensor) -> Tensor:
        """A `number` of 62 random bits, from the generator that the framework's users seed."""

    def permute(self, array: Tensor, axes: list[int]) -> Tensor:
        """The array with its axes in that order, differentiably."""

    def address_view(self, array: Tensor) -> Array:
        """A NumPy array at the same addresses, to test for overlap. It may be unreadable."""

    def accept(self, array: object, name: str) -> Tensor:
        """The argument called `name` as a dense array, or an error that says why not."""

    def type_name(self, array: Tensor) -> str:
        """NumPy's name for the element type."""

    def cast(self, array: Tensor, type_name: str) -> Tensor:
        """The array in that type, differentiably. It is not copied if it has the type already."""

    def autocast_type(self, array: Tensor) -> str | None:
        """The type that the framework's mixed precision gives the array in a matrix product, if it gives one."""

    def copy(self, array: Tensor) -> Tensor:
        """A contiguous copy."""

    def contiguous(self, array: Tensor) -> Tensor:
        """The array in C order, differentiably. It is not copied if it is so already."""

    def saveable_copy(self, array: Tensor) -> Tensor:
        """A copy that a later gradient can save, whatever mode the framework is in now."""

    def detached(self, array: Tensor) -> Tensor:
        """The same numbers without a gradient."""

    def protected(self, array: Tensor) -> Tensor:
        """A read-only view or else a copy, so that a caller cannot change an array that we keep."""

    def to_numpy(self, array: Tensor) -> Array:
        """The numbers in host memory, without their history, shared where possible. bfloat16 becomes float32."""

    def from_numpy(self, array: Array) -> Tensor:
        """A NumPy array as this framework's, shared where possible."""

    def to_kernel(self, array: Tensor) -> Array:
        """A view of host memory for the CPU kernels: float16 as uint16, and bfloat16 as int16."""

    def from_kernel(self, array: Array, like: Tensor) -> Tensor:
        """The inverse of `to_kernel`, with the element type of `like`."""

    def plain_view(self, array: Tensor) -> Array | None:
        """A NumPy view for the fast path. None for an array on a device, or under autograd, tracing or autocast."""

    def is_plain(self, array: Tensor) -> bool:
        """Whether it is a PyTorch tensor that no transform or tracer is watching, and that autocast would not cast."""

    def launch_key(self, array: Tensor) -> Hashable:
        """All that a launch depends on: a PyTorch tensor's type, shape and device, and the current stream there."""

    def takes_kernel_writes(self, array: Tensor) -> bool:
        """Whether `to_kernel` gives the array's own memory, contiguous and aligned."""

    def mark_written(self, array: Tensor) -> None:
        """Tell the framework that a kernel wrote to the array."""

    def is_live(self, array: Tensor) -> bool:
        """Whether values must be held by reference: they need a gradient, or are a parameter, frozen or not."""

    def needs_gradient(self, array: Tensor) -> bool:
        """Whether autograd, a transform or a compiler tracks the array."""

    def is_recording(self, *arrays: Tensor | None) -> bool:
        """Whether an operation on these arrays, or Nones, would be recorded for a gradient."""

    def is_capturing(self, device: str) -> bool:
        """Whether work on the device is being recorded for replay, so that none of its numbers can be read."""

    def is_tracing(self) -> bool:
        """Whether a compiler is tracing the code, with arrays that have shapes but no data."""

    def outside_transforms(self) -> AbstractContextManager[object]:
        """A context whose arrays outlive any running transform, such as `torch.func.grad`, and so may be cached."""

    def unwrapped(self, ids: Any) -> Tensor:
        """The same for ids that have been made already."""

    def is_exporting(self) -> bool:
        """Whether the graph that is being recorded may run in another process, and so must carry its matrices."""

    def deferred_ids(self, ids: object) -> Tensor | None:
        """The ids as a tensor, if a trace or a transform puts off checking them until it runs. Otherwise None."""

    def apply(self, primitive: Differentiable, operand: SparseOperand | None, arrays: Arrays) -> Results:
        """Run a primitive, hooked into the framework's gradients and compiler."""
