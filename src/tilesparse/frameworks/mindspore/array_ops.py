"""The portable back end's operators in MindSpore, all of which it documents for Ascend. See `adapter.ArrayOps`."""

import functools
from typing import Any

import mindspore
import numpy as np
from mindspore import ops

ROW_IDS = "int32"


def zeros(shape: tuple[int, ...], like: Any) -> Any:
    return ops.zeros(shape, like.dtype)


def index_add(total: Any, ids: Any, parts: Any) -> Any:
    if total.dtype == mindspore.int64:  # `index_add` refuses these.
        return ops.tensor_scatter_add(total, ids.reshape(-1, 1), parts)
    return ops.index_add(total, ids, parts, 0)  # In place, where `tensor_scatter_add` would copy `total`.


def gather(array: Any, ids: Any) -> Any:
    return ops.gather(array, ids, 0)


def arange(count: int, like: Any) -> Any:
    return ops.arange(count, dtype=mindspore.int64)


def rows(array: Any, first: int, end: int) -> Any:
    return array if end - first == array.shape[0] else ops.narrow(array, 0, first, end - first).contiguous()


def columns(array: Any, first: int, end: int) -> Any:
    return (array if end - first == array.shape[1] else ops.narrow(array, 1, first, end - first)).contiguous()


def concatenate(arrays: list[Any], axis: int) -> Any:
    return ops.cat(arrays, axis)


def row_sums(array: Any) -> Any:
    return ops.sum(array, array.ndim - 1)


def amax(array: Any) -> Any:
    return ops.amax(array, 1)


def exp(array: Any) -> Any:
    return ops.exp(array)


def log(array: Any) -> Any:
    return ops.log(array)


def view_as_integers(vector: Any) -> Any:
    if tuple(map(int, mindspore.__version__.split(".")[:2])) < (2, 10):  # `view` may not take a type.
        return mindspore.Tensor(vector.asnumpy().view(f"i{vector.itemsize}"))
    return vector.view(mindspore.int32 if vector.itemsize == 4 else mindspore.int64)


def sort(vector: Any) -> Any:
    return ops.sort(vector)[0]


def searchsorted(ordered: Any, items: Any) -> Any:
    return ops.searchsorted(ordered, items, right=True)


def cumsum(vector: Any) -> Any:
    return ops.cumsum(vector, 0)


def split(vector: Any, lengths: list[int]) -> list[Any]:
    return list(ops.split(vector, lengths))


def xor(left: Any, right: Any) -> Any:
    return ops.bitwise_xor(left, right)


def low_bits(array: Any, count: int) -> Any:
    return ops.bitwise_and(array, mindspore.Tensor(2**count - 1, mindspore.int64))


def shift_right(array: Any, count: int) -> Any:
    return ops.floor_div(array - low_bits(array, count), 2**count)


def matmul(left: Any, right: Any) -> Any:
    return ops.bmm(left, right)


def is_matmul_exact(like: Any, tf32: bool) -> bool:
    return like.dtype == mindspore.float64 or _matmul_keeps(10 if tf32 else 23)


@functools.cache
def _matmul_keeps(bits: int) -> bool:
    """Whether a float32 product keeps so many bits, of a number too large for float16.

    It is tried, because it depends on the chip and on several settings, which are fixed once the device has started.
    """
    numbers = np.full((1, 32, 32), 2**20 * (1 + 2**-bits), np.float32)
    identity = np.eye(32, dtype=np.float32)[None]
    return np.array_equal(matmul(*map(mindspore.Tensor.from_numpy, (identity, numbers))).asnumpy(), numbers)


def is_finite(array: Any) -> bool:
    if array.dtype == mindspore.bfloat16:  # The CPU has no kernel for it.
        array = ops.cast(array, mindspore.float32)
    return bool(ops.all(ops.isfinite(array)).item())
