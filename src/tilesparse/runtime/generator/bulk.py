"""Operations on a whole contiguous 1-D array, for kernels."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilesparse.runtime.generator.loops import in_vectors
from tilesparse.runtime.generator.statements import inline
from tilesparse.runtime.generator.vectors import broadcast, load, store

_LANES = 8


@inline
def fill(array: NDArray[Any], number: float) -> None:
    """`array[:] = number`."""
    for lanes, starts in in_vectors(len(array), _LANES):
        for at in starts:
            store(array, at, broadcast(number, array.dtype, lanes))


@inline
def full(count: int, number: float, dtype: DTypeLike) -> NDArray[Any]:
    """`np.full`."""
    array = np.empty(count, dtype)
    fill(array, number)
    return array


@inline
def copy_items(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Fill `target` from the start of `source`, converting each item."""
    for lanes, starts in in_vectors(len(target), _LANES):
        for at in starts:
            store(target, at, load(source, at, lanes).astype(target.dtype))
