"""Checks of arguments. Each error names the argument, what was expected and what came."""

import numbers
import operator
import sys
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.frameworks import convert, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, REAL_TYPES, TYPES, Framework
from tilesparse.frameworks.numpy import adapter as numpy_adapter
from tilesparse.ops.live import hold
from tilesparse.runtime import memory
from tilesparse.runtime.limits import MAX_DIMENSION, check_dimensions, check_fits, memory_bytes


def check_count(value: Any, name: str, lowest: int, highest: int | None = None) -> int:
    """An integer within bounds."""
    try:
        number = None if isinstance(value, (bool, np.bool_)) else operator.index(value)
    except TypeError:
        number = None
    if number is None:
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if number < lowest or (highest is not None and number > highest):
        expected = f"at least {lowest}" if highest is None else f"from {lowest} to {highest:,}"
        raise ValueError(f"{name} must be {expected}, got {number:,}")
    return number


def check_number(value: Any, name: str) -> complex:
    """A Python number, which leaves an array's precision as it is. An array of no axes will do."""
    if type(value) is float or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    if getattr(value, "ndim", None) == 0 and not framework_of(value).needs_gradient(value):
        value = value.item()
    if isinstance(value, numbers.Integral):
        if abs(int(value)) > sys.float_info.max:
            raise ValueError(f"{name} must fit in float64, got an integer of {int(value).bit_length():,} bits")
        return int(value)
    if not isinstance(value, numbers.Complex):
        raise TypeError(f"{name} must be a number, got {type(value).__name__}")
    return float(value) if isinstance(value, numbers.Real) else complex(value)


def check_choice(value: Any, name: str, choices: Collection[Any]) -> None:
    """One of a few strings, booleans or None."""
    if not (value is None or isinstance(value, (str, bool, np.bool_))) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_shape(shape: Any) -> tuple[int, int]:
    """Two sizes within the limit."""
    if not (isinstance(shape, Sequence) or getattr(shape, "ndim", None) == 1) or len(shape) != 2:
        raise ValueError(f"shape must be (rows, cols), got {shape!r}")
    rows, cols = check_count(shape[0], "shape[0]", 0), check_count(shape[1], "shape[1]", 0)
    check_dimensions(rows, cols, "the matrix")
    return rows, cols


def type_name_of(dtype: Any, name: str) -> str:
    """NumPy's name for a type given in any framework's terms."""
    spelled = str(dtype).removeprefix("torch.")
    if spelled in TYPES:
        return spelled
    if type(dtype).__module__.startswith("mindspore.") and spelled.lower() in TYPES:
        return spelled.lower()
    try:
        parsed = np.dtype(spelled if str(dtype).startswith("torch.") else dtype)
    except (SyntaxError, TypeError, ValueError):
        parsed = np.dtype(object)
    if dtype is None or not numpy_adapter.is_supported(parsed):
        raise TypeError(f"{name} must be a numeric type of at most double precision, got {dtype!r}")
    return parsed.name


def integers(array: Any, name: str) -> Any:
    """A vector of integers, of any framework and device. An empty one may have any type, as an empty list has."""
    framework = framework_of(array)
    array = framework.accept(array, name)
    shape = array.shape
    if len(shape) != 1:
        raise ValueError(f"{name} must be 1-D, got shape {tuple(shape)}")
    if not framework.is_tracing() and 8 * shape[0] > memory_bytes():
        check_fits(8 * shape[0], f"{name}, with {shape[0]:,} items,")
    if not framework.type_name(array).startswith(("int", "uint")) and shape[0]:
        raise TypeError(f"{name} must hold integers, got {framework.type_name(array)}")
    return array


def integer_vector(array: Any, name: str) -> Array:
    """A vector of integers, as NumPy sees it. It may share the caller's memory."""
    array = integers(array, name)
    return framework_of(array).to_numpy(array) if array.shape[0] else np.empty(0, np.int64)


def own_ids(ids: Array, name: str, size: int | None, axis: str) -> tuple[Array, int]:
    """A private int32 copy of ids below `size`, and that size, which by default just holds them."""
    limit = MAX_DIMENSION if size is None else size
    unsigned = ids.view(ids.dtype.str.replace("i", "u"))  # A negative id is then a huge one.
    highest = int(unsigned.max()) if len(ids) else -1
    if highest >= min(limit, np.iinfo(ids.dtype).max + 1):
        at = int(np.argmax((ids < 0) | (ids >= limit)))
        bound = f"the limit is {limit:,} {axis}" if size is None else f"the matrix has {size:,} {axis}"
        raise ValueError(f"{name}[{at}] is {ids[at]}, which is out of range: ids start at 0 and {bound}")
    own = memory.kept(len(ids), np.dtype(np.int32))
    own[:] = ids
    return own, highest + 1 if size is None else size


def own_indptr(indptr: Array, name: str, end: int, counted: str = "entries") -> Array:
    """A private int64 copy of pointers that rise from 0 to `end`."""
    if not len(indptr) or indptr[0] != 0:
        raise ValueError(f"{name} must start with 0, got {indptr[0] if len(indptr) else 'an empty array'}")
    falls = indptr[1:] < indptr[:-1]
    if falls.any():
        at = int(falls.argmax())
        raise ValueError(f"{name} must not fall, but {name}[{at}] is {indptr[at]} and the next is {indptr[at + 1]}")
    if int(indptr[-1]) != end:
        raise ValueError(f"{name} must end with {end:,}, the number of {counted}, got {indptr[-1]:,}")
    return np.array(indptr, np.int64, order="C")


def own_values(values: Any, nnz: int, home: Framework, device: str) -> Any:
    """A private copy of one value per entry, in the `home` framework and on `device`. Live ones are not copied."""
    if values is None:
        return None
    framework = framework_of(values)
    values = framework.accept(values, "values")
    if tuple(values.shape) != (nnz,):
        raise ValueError(f"values must have shape ({nnz},), one for each entry, got {tuple(values.shape)}")
    if framework.needs_gradient(values) and framework.type_name(values) not in REAL_TYPES:
        raise TypeError(f"values that require gradients must be one of {', '.join(FLOAT_TYPES)}, got {values.dtype}")
    type_name_of(values.dtype, "the type of values")
    if framework.is_live(values):
        return hold(values, "values")
    # Values that are on an accelerator stay there, beside the operands that they will meet.
    stays = framework.device_of(values) != "cpu" and device == "cpu"
    return framework.copy(values) if stays else convert(framework.copy(values), home, device)
