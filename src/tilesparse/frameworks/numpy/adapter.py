"""The adapter for NumPy. See `adapter.Framework`."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import CARRIERS, TYPES, ArrayOps, in_order
from tilesparse.frameworks.autodiff import Arrays, Differentiable, Results, SparseOperand
from tilesparse.frameworks.numpy import array_ops
from tilesparse.frameworks.untraced import untraced
from tilesparse.runtime.limits import memory_bytes

NAME = "numpy"
xp: Any = np
ops: ArrayOps = array_ops

_NAMES: dict[np.dtype[Any], str] = {}  # `dtype.name` takes microseconds
_READY = frozenset(np.dtype(name) for name in TYPES if name != "bfloat16")  # accepted without conversion


def find_device(device: object) -> str:
    if str(device).lower() not in ("cpu", "cpu:0"):
        raise ValueError(f"device must be 'cpu' for NumPy arrays, got {str(device)!r}")
    return "cpu"


def native_device(device: str) -> str:
    return device


def device_of(array: Tensor) -> str:
    return "cpu"


def move(array: Tensor, device: str) -> Tensor:
    return array


def record_event(device: str) -> Callable[[], None] | None:
    return in_order


def record_stream(device: str, record: object, borrowers: set[object]) -> None:
    """There are no streams."""


def synchronize(device: str) -> None:
    """NumPy's work is done when its calls return."""


def capacity(device: str) -> int:
    return memory_bytes()


def ones(shape: tuple[int, ...], type_name: str, device: str) -> Array:
    return np.ones(shape, type_name)


def number(value: float, like: Any, type_name: str | None = None) -> Array:
    return np.array(value, type_name or like.dtype)


def random_bits(like: Tensor) -> Array:
    return np.array(np.random.randint(2**62, dtype=np.int64))  # noqa: NPY002


def permute(array: Any, axes: list[int]) -> Any:
    return array.transpose(axes)


def address_view(array: Tensor) -> Array:
    return np.asarray(array)


def accept(array: object, name: str) -> Array:
    if type(array) is np.ndarray and array.dtype in _READY:
        return array
    if type(array) is not np.ndarray:
        if isinstance(array, np.ma.MaskedArray):
            raise TypeError(f"{name} must not be a masked array; say what the masked items are with .filled()")
        given = type(array).__name__
        try:
            array = np.asarray(array)
        except ValueError as error:
            raise ValueError(f"{name} must be a rectangular array: {error}") from None
        if array.dtype == object:
            raise TypeError(f"{name} must be a dense array of numbers, got {given}")
    if not is_supported(array.dtype):
        raise TypeError(f"{name} must hold numbers of at most double precision, got {array.dtype}")
    return array if array.dtype.isnative else array.astype(type_name(array))


def is_supported(dtype: np.dtype[Any]) -> bool:
    """Whether products take this type. bfloat16 is not NumPy's own, and comes from `ml_dtypes`."""
    return name_of(dtype) in TYPES


def name_of(dtype: np.dtype[Any]) -> str:
    """`dtype.name`, cached."""
    return _NAMES.get(dtype) or _NAMES.setdefault(dtype, dtype.name)


def type_name(array: Any) -> str:
    return _NAMES.get(array.dtype) or name_of(array.dtype)


def cast(array: Any, type_name: str) -> Any:
    if type_name == "bfloat16" and "ml_dtypes" not in sys.modules:
        raise TypeError("NumPy has bfloat16 only after `import ml_dtypes`; PyTorch has its own")
    return array.astype(type_name, copy=False)


def autocast_type(array: Tensor) -> str | None:
    return None


def copy(array: Any) -> Any:
    return array.copy()


def contiguous(array: Tensor) -> Array:
    return np.ascontiguousarray(array)


def saveable_copy(array: Any) -> Any:
    return array.copy()


def detached(array: Tensor) -> Tensor:
    return array


def protected(array: Any) -> Array:
    return np.lib.stride_tricks.as_strided(array, writeable=False)


def to_numpy(array: Tensor) -> Array:
    return np.asarray(array, np.float32 if type_name(array) == "bfloat16" else None)


def from_numpy(array: Array) -> Array:
    return array


def to_kernel(array: Tensor) -> Array:
    plain = np.asarray(array)  # An `np.matrix` could not be flattened.
    return plain.view(CARRIERS[type_name(plain)]) if plain.itemsize == 2 else plain


def is_plain(array: Tensor) -> bool:
    return False


def launch_key(array: Tensor) -> None:
    return None


def plain_view(array: Tensor) -> Array | None:
    return array if type(array) is np.ndarray else None


def from_kernel(array: Array, like: Tensor) -> Any:
    return array.view(like.dtype) if array.itemsize == 2 else array


def takes_kernel_writes(array: Any) -> bool:
    return bool(array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative)


def mark_written(array: Tensor) -> None:
    """NumPy keeps no record of writes."""


def is_live(array: Tensor) -> bool:
    return False


def needs_gradient(array: Tensor) -> bool:
    return False


def is_recording(*arrays: Tensor | None) -> bool:
    return False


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


@untraced
def apply(primitive: Differentiable, operand: SparseOperand | None, arrays: Arrays) -> Results:
    return primitive.run(operand, arrays)
