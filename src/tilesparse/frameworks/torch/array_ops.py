"""The portable back end's operators in PyTorch, all of which torch-npu runs natively. See `adapter.ArrayOps`."""

import math
from typing import Any

import torch

from tilesparse.formats.tensor import Tensor

ROW_IDS = "int64"  # With int32, `index_add` on the CPU makes a separate call for each row.
SORT_FLOATS_ONLY = ("npu",)  # Ascend leaves a sort of integers to its one slow control processor.
_DIGIT_BITS = 24  # which a float32 holds exactly


def zeros(shape: tuple[int, ...], like: Any) -> torch.Tensor:
    return torch.zeros(shape, dtype=like.dtype, device=like.device)


def index_add(total: Any, ids: Any, parts: Any) -> torch.Tensor:
    return torch.index_add(total, 0, ids, parts, out=total)


def gather(array: Any, ids: Any) -> Any:
    return array.index_select(0, ids)


def arange(count: int, like: Any) -> torch.Tensor:
    return torch.arange(count, device=like.device)


def rows(array: Tensor, first: int, end: int) -> Any:
    return array[first:end]


def columns(array: Tensor, first: int, end: int) -> Any:
    return array[:, first:end].contiguous()


def concatenate(arrays: list[Any], axis: int) -> torch.Tensor:
    return torch.cat(arrays, axis)


def row_sums(array: Any) -> Any:
    return array.sum(-1)


def amax(array: Any) -> Any:
    return array.amax(1)


def exp(array: Any) -> Any:
    return array.exp()


def log(array: Any) -> Any:
    return array.log()


def view_as_integers(vector: Any) -> Any:
    return vector.view(torch.int32 if vector.itemsize == 4 else torch.int64)


def sort(vector: Any) -> Any:
    if vector.is_floating_point() or vector.device.type not in SORT_FLOATS_ONLY:
        return vector.sort().values
    return vector.index_select(0, stable_argsort(vector, 8 * vector.itemsize))


def stable_argsort(keys: torch.Tensor, bits: int) -> torch.Tensor:
    """Of signed integers that need at most so many bits. An NPU sorts them by digits, the lowest first."""
    if keys.device.type not in SORT_FLOATS_ONLY:
        return keys.sort(stable=True).indices
    order = torch.arange(len(keys), device=keys.device)
    for shift in range(0, bits, _DIGIT_BITS):
        digits = keys.index_select(0, order) >> shift
        digits = low_bits(digits, _DIGIT_BITS) if shift + _DIGIT_BITS < bits else digits
        order = order.index_select(0, digits.float().sort(stable=True).indices)
    return order


def searchsorted(ordered: Any, items: Any) -> torch.Tensor:
    return torch.searchsorted(ordered.contiguous(), items.contiguous(), right=True)


def cumsum(vector: Any) -> Any:
    return vector.cumsum(0)


def split(vector: Any, lengths: list[int]) -> list[Tensor]:
    return list(vector.split(lengths))


def xor(left: Any, right: Any) -> Any:
    return left ^ right


def low_bits(array: Tensor, count: int) -> Any:
    return array & (2**count - 1)


def shift_right(array: Any, count: int) -> Any:
    return array >> count


def matmul(left: Any, right: Any) -> torch.Tensor:
    result = torch.empty((*left.shape[:2], right.shape[2]), dtype=left.dtype, device=left.device)
    return torch.bmm(left, right, out=result)  # Autocast does not apply to a call with `out=`.


def is_matmul_exact(like: Any, tf32: bool) -> bool:
    if like.dtype == torch.float64:
        return True
    if like.device.type == "npu":
        return tf32 or not torch.get_device_module("npu").matmul.allow_hf32
    try:
        return torch.get_float32_matmul_precision() in (("highest", "high") if tf32 else ("highest",))
    except RuntimeError:  # The precision was lowered for one of PyTorch's back ends alone.
        return False


def is_finite(array: Any) -> bool:
    wide = torch.float32 if array.itemsize == 2 else array.dtype
    return math.isfinite(array.sum(dtype=wide).item())  # If only the sum overflows, we merely forgo tiles.
