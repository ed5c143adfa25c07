"""Dense operands and matrix values in each type and framework that the commands offer."""

import importlib.util
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilesparse.runtime.limits import check_fits

Array = NDArray[Any]

_CACHE_LINE = 64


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
        return to_numpy(to_framework(array.astype(np.float32), "torch", dtype))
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


def to_framework(array: Array, framework: str, dtype: str) -> Any:
    """The array itself for NumPy. For PyTorch, a tensor of `dtype` in memory that PyTorch allocated."""
    if framework == "numpy":
        return array
    import torch

    return torch.tensor(array, dtype=getattr(torch, dtype))


def to_numpy(array: Any) -> Array:
    """A result of either framework as a NumPy array of its `numpy_type`."""
    if isinstance(array, np.ndarray):
        return array
    widened = array.float() if str(array.dtype) == "torch.bfloat16" else array
    return np.asarray(widened.numpy())


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line, which NumPy's own do not."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(nbytes + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + nbytes].view(dtype).reshape(shape)
