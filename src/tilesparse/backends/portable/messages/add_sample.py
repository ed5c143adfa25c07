"""Elementwise addition of two arrays."""

from tilesparse.formats.tensor import Tensor


def add_sample(first: Tensor, second: Tensor) -> Tensor:
    return first + second
