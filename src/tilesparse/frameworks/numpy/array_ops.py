"""The portable back end's operators in NumPy. See `adapter.ArrayOps`."""

import itertools
from typing import Any

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor

ROW_IDS = "int32"


def zeros(shape: tuple[int, ...], like: Tensor) -> Any:
    return np.zeros(shape, like.dtype)


def index_add(total: Any, ids: Any, parts: Any) -> Any:
    np.add.at(total, ids, parts)
    return total


def gather(array: Any, ids: Any) -> Any:
    return array.take(ids, axis=0) if array.flags.c_contiguous else array[ids]  # `take` would copy it whole.


def arange(count: int, like: Tensor) -> Array:
    return np.arange(count, dtype=np.int64)


def rows(array: Tensor, first: int, end: int) -> Any:
    return array[first:end]


def columns(array: Tensor, first: int, end: int) -> Array:
    return np.ascontiguousarray(array[:, first:end])


def concatenate(arrays: list[Any], axis: int) -> Array:
    return np.concatenate(arrays, axis)


def row_sums(array: Any) -> Any:
    return array.sum(-1)


def amax(array: Any) -> Any:
    return array.max(1)


def exp(array: Any) -> Any:
    return np.exp(array)


def log(array: Any) -> Any:
    return np.log(array)


def view_as_integers(vector: Any) -> Any:
    return vector.view(f"i{vector.itemsize}")


def sort(vector: Any) -> Array:
    return np.sort(vector)


def searchsorted(ordered: Any, items: Any) -> Any:
    return np.searchsorted(ordered, items, "right")


def cumsum(vector: Any) -> Array:
    return np.cumsum(vector)


def split(vector: Tensor, lengths: list[int]) -> list[Tensor]:
    return [vector[end - length : end] for end, length in zip(itertools.accumulate(lengths), lengths, strict=True)]


def xor(left: Any, right: Any) -> Any:
    return left ^ right


def low_bits(array: Tensor, count: int) -> Any:
    return array & (2**count - 1)


def shift_right(array: Any, count: int) -> Any:
    return array >> count


def matmul(left: Any, right: Any) -> Any:
    return left @ right


def is_matmul_exact(like: Tensor, tf32: bool) -> bool:
    return True


def is_finite(array: Any) -> bool:
    return bool(np.isfinite(array).all())
