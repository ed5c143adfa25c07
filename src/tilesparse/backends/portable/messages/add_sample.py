"""The sum of two arrays, number by number."""

from tilesparse.formats.tensor import Tensor


def add_sample(first: Tensor, second: Tensor) -> Tensor:
    """For vectors of one length and type."""
    return first + second
