"""Operations on a whole 1-D array, for kernels."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilesparse.runtime.generator.loops import vectorised
from tilesparse.runtime.generator.statements import inline


@inline
def fill(array: NDArray[Any], number: float) -> None:
    """`array[:] = number`."""
    for k in vectorised(range(len(array))):
        array[k] = number


@inline
def full(count: int, number: float, dtype: DTypeLike) -> NDArray[Any]:
    """`np.full`."""
    array = np.empty(count, dtype)
    fill(array, number)
    return array


@inline
def copy_items(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Fill `target` from the start of `source`, converting each item."""
    for k in vectorised(range(len(target))):
        target[k] = source[k]
