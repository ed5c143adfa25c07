"""The adapter for MindSpore. See `adapter.Framework`."""

import functools
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import Any

import mindspore
import numpy as np
from mindspore import Tensor

from tilesparse.formats.csr import Array
from tilesparse.frameworks.adapter import CARRIERS, TYPES, ArrayOps, sum_type_name
from tilesparse.frameworks.autodiff import Arrays, Differentiable, Results, SparseOperand
from tilesparse.frameworks.mindspore import array_ops, compiler, devices, gradients

NAME = "mindspore"
_ELEMENTWISE = (
    "abs arcsin arcsinh arctan arctanh ceil deg2rad expm1 floor log1p maximum minimum rad2deg round sign sin sinh tan "
    "tanh trunc"
)
xp: Any = SimpleNamespace(
    broadcast_to=mindspore.ops.broadcast_to,
    concatenate=mindspore.ops.cat,
    exp=mindspore.ops.exp,
    log=mindspore.ops.log,
    sqrt=mindspore.ops.sqrt,
    where=mindspore.ops.where,
    scatter_nd=mindspore.ops.scatter_nd,
    CSRTensor=mindspore.CSRTensor,
    conj=lambda real: real,  # Complex numbers are left to NumPy.
    **{name: getattr(mindspore.ops, name) for name in _ELEMENTWISE.split()},
)
ops: ArrayOps = array_ops

find_device = devices.find_device
native_device = devices.native_device
device_of = devices.device_of
move = devices.move
record_event = devices.record_event
synchronize = devices.synchronize
capacity = devices.capacity
address_view = devices.address_view
is_recording = gradients.is_recording

_TYPES = {name: getattr(mindspore, "bool_" if name == "bool" else name) for name in TYPES}
_NAMES = {dtype: name for name, dtype in _TYPES.items()}


def record_stream(device: str, record: object, borrowers: set[object]) -> None:
    """Only MindSpore's default stream is supported."""


def accept(array: Tensor, name: str) -> Tensor:
    compiler.refuse_if_compiling()
    if array.dtype not in _NAMES:
        raise TypeError(f"{name} must hold numbers, got a tensor of {array.dtype}")
    if array.has_init:
        array.init_data()
    gradients.refuse_second_order(array, name)
    return array


def type_name(array: Tensor) -> str:
    return _NAMES[array.dtype]


def cast(array: Tensor, type_name: str) -> Tensor:
    if array.dtype == _TYPES[type_name]:
        return array
    if not array.size:  # The operator would log a warning.
        return ones(array.shape, type_name, device_of(array))
    return mindspore.ops.cast(array, _TYPES[type_name])


def autocast_type(array: Tensor) -> str | None:
    return None


def ones(shape: tuple[int, ...], type_name: str, device: str) -> Tensor:
    return mindspore.ops.ones(shape, _TYPES[type_name])


def number(value: float, like: Tensor, type_name: str | None = None) -> Tensor:
    """It goes through NumPy, because an operator would round a Python number to float32."""
    element = type_name or _NAMES[like.dtype]
    return cast(Tensor(np.array(value, sum_type_name(element))), element)


def random_bits(like: Tensor) -> Tensor:
    return number(int(np.random.randint(2**62, dtype=np.int64)), like, "int64")  # noqa: NPY002 (`set_seed` seeds it)


def permute(array: Tensor, axes: list[int]) -> Tensor:
    return mindspore.ops.transpose(array, tuple(axes))


def copy(array: Tensor) -> Tensor:
    """On the CPU, NumPy makes the copy at once.

    MindSpore would queue it, and it could then see a later write to memory that the tensor shares with a NumPy array.
    """
    return Tensor.from_numpy(array.asnumpy().copy()) if device_of(array) == "cpu" else array.copy()


def contiguous(array: Tensor) -> Tensor:
    return array.contiguous()


def saveable_copy(array: Tensor) -> Tensor:
    return copy(array) if array.size else array


def detached(array: Tensor) -> Tensor:
    return mindspore.ops.stop_gradient(array)


def protected(array: Tensor) -> Tensor:
    return copy(array)  # No tensor is read-only.


def to_numpy(array: Tensor) -> Array:
    numbers: Array = (cast(array, "float32") if array.dtype == mindspore.bfloat16 else array).asnumpy()
    return numbers


def from_numpy(array: Array) -> Tensor:
    return Tensor.from_numpy(np.require(array, requirements=("C", "A", "W")))


def to_kernel(array: Tensor) -> Array:
    numbers: Array = array.asnumpy()
    return numbers.view(CARRIERS[type_name(array)]) if numbers.itemsize == 2 else numbers


def is_plain(array: Tensor) -> bool:
    return False


def launch_key(array: Tensor) -> None:
    return None


def plain_view(array: Tensor) -> Array | None:
    """There is no fast path: the checks that it needs would take as long as it saves."""
    return None


def from_kernel(array: Array, like: Tensor) -> Tensor:
    return Tensor.from_numpy(array.view(_numpy_type(like.dtype)) if array.itemsize == 2 else array)


@functools.cache
def _numpy_type(dtype: Any) -> Any:
    """The NumPy type of a MindSpore type, found from a tensor because MindSpore defines its own bfloat16 for NumPy."""
    return mindspore.ops.ones((1,), dtype).asnumpy().dtype


def takes_kernel_writes(array: Tensor) -> bool:
    return False  # `asnumpy` copies a view, and in MindSpore 2.7 any result of an operator.


def mark_written(array: Tensor) -> None:
    """No kernel writes to a tensor."""


def is_live(array: Tensor) -> bool:
    return isinstance(array, mindspore.Parameter) or is_recording(array)


def needs_gradient(array: Tensor) -> bool:
    return array.requires_grad if isinstance(array, mindspore.Parameter) else is_recording(array)


def is_capturing(device: str) -> bool:
    return False


def outside_transforms() -> AbstractContextManager[object]:
    return nullcontext()


def unwrapped(ids: Tensor) -> Tensor:
    return ids


def is_exporting() -> bool:
    return False


def deferred_ids(ids: object) -> None:
    return None


def is_tracing() -> bool:
    return False


def apply(primitive: Differentiable, operand: SparseOperand | None, arrays: Arrays) -> Results:
    dense = next(array for array in reversed(arrays) if array is not None)
    if dense.dtype == mindspore.float64 and device_of(dense) == "ascend":
        raise TypeError("X and live values must be float16, bfloat16 or float32 on ascend, which has no float64")
    return gradients.run(primitive, operand, arrays)
