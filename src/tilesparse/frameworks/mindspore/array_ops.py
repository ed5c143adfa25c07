"""The portable back end's operators in MindSpore, all of which it documents for Ascend. See `adapter.ArrayOps`."""

import functools

import mindspore
import numpy as np
from mindspore import Tensor, ops

ROW_IDS = "int32"


def zeros(shape: tuple[int, ...], like: Tensor) -> Tensor:
    return ops.zeros(shape, like.dtype)


def index_add(total: Tensor, ids: Tensor, parts: Tensor) -> Tensor:
    if total.dtype == mindspore.int64:  # `index_add` refuses these.
        return ops.tensor_scatter_add(total, ids.reshape(-1, 1), parts)
    return ops.index_add(total, ids, parts, 0)  # In place, where `tensor_scatter_add` would copy `total`.


def gather(array: Tensor, ids: Tensor) -> Tensor:
    return ops.gather(array, ids, 0)


def arange(count: int, like: Tensor) -> Tensor:
    return ops.arange(count, dtype=mindspore.int64)


def rows(array: Tensor, first: int, end: int) -> Tensor:
    return array if end - first == array.shape[0] else ops.narrow(array, 0, first, end - first).contiguous()


def columns(array: Tensor, first: int, end: int) -> Tensor:
    return (array if end - first == array.shape[1] else ops.narrow(array, 1, first, end - first)).contiguous()


def concatenate(arrays: list[Tensor], axis: int) -> Tensor:
    return ops.cat(arrays, axis)


def row_sums(array: Tensor) -> Tensor:
    return ops.sum(array, array.ndim - 1)


def amax(array: Tensor) -> Tensor:
    return ops.amax(array, 1)


def exp(array: Tensor) -> Tensor:
    return ops.exp(array)


def log(array: Tensor) -> Tensor:
    return ops.log(array)


def view_as_integers(vector: Tensor) -> Tensor:
    if tuple(map(int, mindspore.__version__.split(".")[:2])) < (2, 10):  # `view` may not take a type.
        return Tensor(vector.asnumpy().view(f"i{vector.itemsize}"))
    return vector.view(mindspore.int32 if vector.itemsize == 4 else mindspore.int64)


def sort(vector: Tensor) -> Tensor:
    return ops.sort(vector)[0]


def searchsorted(ordered: Tensor, items: Tensor) -> Tensor:
    return ops.searchsorted(ordered, items, right=True)


def cumsum(vector: Tensor) -> Tensor:
    return ops.cumsum(vector, 0)


def split(vector: Tensor, lengths: list[int]) -> list[Tensor]:
    return list(ops.split(vector, lengths))


def xor(left: Tensor, right: Tensor) -> Tensor:
    return ops.bitwise_xor(left, right)


def low_bits(array: Tensor, count: int) -> Tensor:
    return ops.bitwise_and(array, Tensor(2**count - 1, mindspore.int64))


def shift_right(array: Tensor, count: int) -> Tensor:
    return ops.floor_div(array - low_bits(array, count), 2**count)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    return ops.bmm(left, right)


def is_matmul_exact(like: Tensor, tf32: bool) -> bool:
    return like.dtype == mindspore.float64 or _matmul_keeps(10 if tf32 else 23)


@functools.cache
def _matmul_keeps(bits: int) -> bool:
    """Whether a float32 product keeps this many mantissa bits, of a number that is too large for float16.

    A trial product decides, because that depends on the chip and on settings that are fixed once the device starts.
    """
    numbers = np.full((1, 32, 32), 2**20 * (1 + 2**-bits), np.float32)
    identity = np.eye(32, dtype=np.float32)[None]
    return np.array_equal(matmul(*map(Tensor.from_numpy, (identity, numbers))).asnumpy(), numbers)


def is_finite(array: Tensor) -> bool:
    if array.dtype == mindspore.bfloat16:  # The CPU has no kernel for it.
        array = ops.cast(array, mindspore.float32)
    return bool(ops.all(ops.isfinite(array)).item())
