"""Dense operands and matrix values in each type and framework that the commands offer."""

import importlib.util
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tilesparse.formats.csr import Array
from tilesparse.frameworks import framework_named, framework_of
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.limits import check_fits


def require_torch(reason: str) -> None:
    """Refuse early where PyTorch is not installed."""
    if importlib.util.find_spec("torch") is None:
        raise ValueError(f"{reason} needs PyTorch: pip install torch")


def numpy_type(dtype: str) -> np.dtype[Any]:
    """The NumPy type that holds every value of `dtype`. NumPy has no bfloat16, so that is float32."""
    return np.dtype("float32" if dtype == "bfloat16" else dtype)


def rounded(array: Array, dtype: str) -> Array:
    """The nearest values that `dtype` has, in its `numpy_type`."""
    if dtype == "bfloat16":
        single = array.astype(np.float32)
        bits = single.view(np.uint32)
        nearest = (bits + np.uint32(0x7FFF) + (bits >> 16 & 1)) & np.uint32(0xFFFF0000)  # A tie goes to the even one.
        return np.where(np.isnan(single), single, nearest.view(np.float32))
    with np.errstate(over="ignore"):
        return array.astype(dtype, copy=False)


def random_array(shape: tuple[int, ...], dtype: str, seed: int) -> Array:
    """Independent values from -1 to 1, rounded to `dtype`."""
    check_fits(math.prod(shape) * max(4, numpy_type(dtype).itemsize), f"an array of shape {shape}")
    rng = np.random.default_rng(seed)
    if numpy_type(dtype).kind == "c":
        return (rng.uniform(-1, 1, shape) + 1j * rng.uniform(-1, 1, shape)).astype(dtype)
    array = rng.random(shape) if dtype == "float64" else rng.random(shape, np.float32)
    array *= 2
    array -= 1
    return rounded(array, dtype)


def to_framework(array: Array, framework: str, dtype: str, device: str = "cpu") -> Any:
    """The array itself for NumPy. Otherwise a tensor of `dtype`, in memory that its framework allocated."""
    if framework == "numpy":
        return array
    adapter = framework_named(framework)
    return adapter.copy(
        adapter.move(adapter.cast(adapter.from_numpy(np.require(array, requirements=["C", "W"])), dtype), device)
    )


def to_numpy(array: Any) -> Array:
    """A result of any framework as a NumPy array of its `numpy_type`."""
    return framework_of(array).to_numpy(array)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line, which NumPy's own do not."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(nbytes + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + nbytes].view(dtype).reshape(shape)
