"""The portable back end's operators in NumPy. See `adapter.Steps`."""

from typing import Any

import numpy as np

ROW_IDS = "int32"


def zeros(shape: tuple[int, ...], like: Any) -> Any:
    return np.zeros(shape, like.dtype)


def add_rows(total: Any, ids: Any, parts: Any) -> Any:
    np.add.at(total, ids, parts)
    return total


def gather(array: Any, ids: Any) -> Any:
    return array[ids]


def columns(array: Any, first: int, end: int) -> Any:
    return np.ascontiguousarray(array[:, first:end])


def join(arrays: list[Any], axis: int) -> Any:
    return np.concatenate(arrays, axis)


def row_sums(array: Any) -> Any:
    return array.sum(1)


def matmul(left: Any, right: Any) -> Any:
    return left @ right


def is_matmul_exact(like: Any, tf32: bool) -> bool:
    return True


def is_finite(array: Any) -> bool:
    return bool(np.isfinite(array).all())
