"""What tilesparse needs from an array framework. Each adapter is a module with these names."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.frameworks.primitive import Primitive

FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")
HALF_TYPES = FLOAT_TYPES[:2]
REAL_TYPES = (*FLOAT_TYPES, "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
TYPES = (*REAL_TYPES, "complex64", "complex128")

# The CPU's kernels know the half types as these.
CARRIERS = {"float16": np.uint16, "bfloat16": np.int16}
# PyTorch's kinds of device that have streams.
STREAMED = ("cuda", "npu", "xpu")


def sum_type_name(type_name: str) -> str:
    """The type in which numbers of a type are summed."""
    return "float32" if type_name in HALF_TYPES else type_name


def has_float64(device: str) -> bool:
    """Ascend has none, under either framework's name for it."""
    return not device.startswith(("npu", "ascend"))


def footprint_at(address: int, tensor: Any) -> Array:
    """`Framework.footprint` of a tensor that starts at an address. NumPy allows none of 0, as an empty one may have."""
    interface = {
        "version": 3,
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * tensor.itemsize for stride in tensor.stride()),
        "typestr": f"|V{tensor.itemsize}",
        "data": (address or 1, True),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def in_order() -> None:
    """What `Framework.publish` gives for a device that has one queue of work, or none."""


class Steps(Protocol):
    """The framework's operators from which the portable back end is made, beside Python's and `reshape`.

    Ids are vectors of integers on the arrays' device. None needs a gradient, and only `zeros` meets an empty shape.
    """

    ROW_IDS: str  # the type of ids with which `add_rows` is quickest on a matrix, or the only one that it takes

    def zeros(self, shape: tuple[int, ...], like: Any) -> Any:
        """An array that `add_rows` can add to, of the type and on the device of `like`."""

    def add_rows(self, total: Any, ids: Any, parts: Any) -> Any:
        """`total` with each of `parts` added to the row that its id names. It takes no time for the other rows."""

    def gather(self, array: Any, ids: Any) -> Any:
        """The rows that `ids` name."""

    def arange(self, count: int, like: Any) -> Any:
        """The int64 numbers from 0, on the device of `like`."""

    def rows(self, array: Any, first: int, end: int) -> Any:
        """A range of rows."""

    def columns(self, array: Any, first: int, end: int) -> Any:
        """A contiguous range of a matrix's columns."""

    def join(self, arrays: list[Any], axis: int) -> Any:
        """The arrays end to end."""

    def row_sums(self, array: Any) -> Any:
        """The sums along the last axis. This step alone is differentiable."""

    def largest(self, array: Any) -> Any:
        """The maxima along axis 1. Beside a NaN they may be anything."""

    def exp(self, array: Any) -> Any:
        """e to the power of each number."""

    def log(self, array: Any) -> Any:
        """The natural logarithm of each number."""

    def bits(self, vector: Any) -> Any:
        """float32 or float64, read as signed integers of their size."""

    def sort(self, vector: Any) -> Any:
        """int64 in rising order."""

    def search(self, ordered: Any, items: Any) -> Any:
        """How many of `ordered` are not above each item. MindSpore 2.7 searches from this side whichever it is told."""

    def cumsum(self, vector: Any) -> Any:
        """The running sums of int64."""

    def split(self, vector: Any, lengths: list[int]) -> list[Any]:
        """Its parts of these lengths."""

    def xor(self, left: Any, right: Any) -> Any:
        """The exclusive or of two arrays of int64."""

    def low_bits(self, array: Any, count: int) -> Any:
        """So many of the lowest bits of each int64."""

    def shift_right(self, array: Any, count: int) -> Any:
        """Each int64, which is not negative, without so many of its lowest bits."""

    def matmul(self, left: Any, right: Any) -> Any:
        """A batch of matrix products, in the arrays' own type."""

    def is_matmul_exact(self, like: Any, tf32: bool) -> bool:
        """Whether the framework's settings leave `matmul` the type's whole precision, or at least TF32's."""

    def is_finite(self, array: Any) -> bool:
        """True only if no number is infinite or NaN. This one flag is read on the host."""


class Framework(Protocol):
    """An adapter. `xp` has `broadcast_to`, `concatenate`, `sqrt` and `where`, as NumPy spells them.

    A device is named by a string such as "cpu", "cuda:0" or "ascend", and "cpu" alone means host memory.
    """

    NAME: str
    xp: Any

    @property
    def steps(self) -> Steps:
        """What the portable back end is made from."""

    def find_device(self, device: Any) -> str:
        """The name of a device as a caller gave it, or an error that says what it would take to have one."""

    def native_device(self, device: str) -> Any:
        """A device in the framework's own terms."""

    def device_of(self, array: Any) -> str:
        """Where the array is."""

    def move(self, array: Any, device: str) -> Any:
        """The array on that device, differentiably. It is not copied if it is there already."""

    def publish(self, device: str) -> Callable[[], None] | None:
        """A call that puts any later stream behind the work queued so far. None while work is only being captured."""

    def lend(self, device: str, record: Any, borrowers: set[Any]) -> None:
        """Keep the memory of the arrays in a record from reuse until the current stream has read it."""

    def synchronize(self, device: str) -> None:
        """Wait until the device is idle."""

    def capacity(self, device: str) -> int:
        """The bytes of the device's memory, or of the host's where the framework does not say."""

    def ones(self, shape: tuple[int, ...], type_name: str, device: str) -> Any:
        """A new array of ones."""

    def number(self, value: float, like: Any, type_name: str | None = None) -> Any:
        """An array of no axes on the device of `like`, and by default of its type."""

    def random_bits(self, like: Any) -> Any:
        """A `number` of 62 random bits, from the generator that the framework's users seed."""

    def permute(self, array: Any, axes: list[int]) -> Any:
        """The array with its axes in that order, differentiably."""

    def footprint(self, array: Any) -> Array:
        """A NumPy array at the same addresses, to test for overlap. It may be unreadable."""

    def accept(self, array: Any, name: str) -> Any:
        """The argument called `name` as a dense array, or an error that says why not."""

    def type_name(self, array: Any) -> str:
        """NumPy's name for the element type."""

    def cast(self, array: Any, type_name: str) -> Any:
        """The array in that type, differentiably. It is not copied if it has the type already."""

    def autocast_type(self, array: Any) -> str | None:
        """The type that the framework's mixed precision gives the array in a matrix product, if it gives one."""

    def copy(self, array: Any) -> Any:
        """A contiguous copy."""

    def contiguous(self, array: Any) -> Any:
        """The array without gaps, differentiably."""

    def lasting(self, array: Any) -> Any:
        """A copy that a later gradient can save, whatever mode the framework is in now."""

    def detached(self, array: Any) -> Any:
        """The same numbers without a gradient."""

    def expose(self, array: Any) -> Any:
        """What a caller may have of an array that we go on relying on."""

    def to_numpy(self, array: Any) -> Array:
        """The numbers in host memory, without their history, shared where possible. bfloat16 becomes float32."""

    def from_numpy(self, array: Array) -> Any:
        """The reverse, shared where possible."""

    def to_kernel(self, array: Any) -> Array:
        """A view of host memory for the CPU kernels: float16 as uint16, and bfloat16 as int16."""

    def from_kernel(self, array: Array, like: Any) -> Any:
        """The reverse, with the element type of `like`."""

    def unwatched(self, array: Any) -> Array | None:
        """The numbers of a plain array in host memory, if no gradient, transform or autocast would follow a product."""

    def takes_kernel_writes(self, array: Any) -> bool:
        """Whether `to_kernel` gives the array's own memory, contiguous and aligned."""

    def mark_written(self, array: Any) -> None:
        """Tell the framework that a kernel wrote to the array."""

    def is_live(self, array: Any) -> bool:
        """Whether values must be held by reference: they need a gradient, or are a parameter, frozen or not."""

    def needs_gradient(self, array: Any) -> bool:
        """Whether autograd, a transform or a compiler follows the array."""

    def is_recording(self, *arrays: Any) -> bool:
        """Whether an operation on these arrays, or Nones, would be recorded for a gradient."""

    def is_capturing(self, device: str) -> bool:
        """Whether work on the device is being recorded for replay, so that none of its numbers can be read."""

    def is_tracing(self) -> bool:
        """Whether a compiler is following the code, with arrays that hold no numbers."""

    def is_exporting(self) -> bool:
        """Whether the graph that is being recorded may run in another process, and so must carry its matrices."""

    def graph_ids(self, ids: Any) -> Any:
        """Ids as an array for a graph or a transform to check when it runs. None if they can be read now."""

    def apply(self, primitive: Primitive, operand: Any, arrays: tuple[Any, ...], *options: Any) -> Any:
        """Run a primitive, hooked into the framework's gradients and compiler."""
