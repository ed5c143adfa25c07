"""The one check that operators repeat, because a tensor may be resized between a product and its backward pass."""

from typing import Any


def check_per_entry(array: Any, name: str, nnz: int) -> None:
    """The argument called `name` is a vector with a number for each entry."""
    if tuple(array.shape) != (nnz,):
        raise ValueError(f"{name} must have shape ({nnz},), one for each entry, got {tuple(array.shape)}")
