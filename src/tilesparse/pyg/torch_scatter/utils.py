"""Broadcasting of an index."""

from torch import Tensor


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """`src` in the shape of `other`. A vector runs along `dim`, and any other tensor along the leading axes."""
    before = (dim + other.dim() if dim < 0 else dim) if src.dim() == 1 else 0
    after = other.dim() - before - src.dim()
    return src.reshape([1] * before + list(src.shape) + [1] * after).expand(other.shape)
