"""The adapter for NumPy. See `adapter.Framework`."""

import sys
from typing import Any

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.frameworks.adapter import Primitive

NAME = "numpy"
xp: Any = np

_CARRIERS = {"float16": np.uint16, "bfloat16": np.int16}
_NAMES: dict[np.dtype[Any], str] = {}  # `dtype.name` takes microseconds


def accept(array: Any, name: str) -> Any:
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
    return dtype.char in "fde?bBhHiIlLqQFD" or dtype.name == "bfloat16"


def type_name(array: Any) -> str:
    return _NAMES.get(array.dtype) or _NAMES.setdefault(array.dtype, array.dtype.name)


def cast(array: Any, type_name: str) -> Any:
    if type_name == "bfloat16" and "ml_dtypes" not in sys.modules:
        raise TypeError("NumPy has bfloat16 only after `import ml_dtypes`; PyTorch has its own")
    return array.astype(type_name, copy=False)


def autocast(array: Any) -> Any:
    return array


def copy(array: Any) -> Any:
    return array.copy()


def expose(array: Any) -> Any:
    return np.lib.stride_tricks.as_strided(array, writeable=False)


def to_numpy(array: Any) -> Array:
    return np.asarray(array, np.float32 if type_name(array) == "bfloat16" else None)


def from_numpy(array: Array) -> Any:
    return array


def to_kernel(array: Any) -> Array:
    carried: Array = array.view(_CARRIERS[type_name(array)]) if array.itemsize == 2 else array
    return carried


def from_kernel(array: Array, like: Any) -> Any:
    return array.view(like.dtype) if array.itemsize == 2 else array


def mark_written(array: Any) -> None:
    """NumPy keeps no record of writes."""


def is_live(array: Any) -> bool:
    return False


def is_recording(*arrays: Any) -> bool:
    return False


def is_tracing() -> bool:
    return False


def apply(primitive: Primitive, operand: Any, first: Any, second: Any) -> Any:
    return primitive.forward(sys.modules[__name__], operand, first, second)
