"""Reductions of consecutive values, with torch_sparse's names and types."""

from typing import Literal

from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.operators import operator

Reduction = Literal["sum", "mean", "min", "max"]
_REDUCTIONS: dict[str, Reduction] = {"sum": "sum", "add": "sum", "mean": "mean", "min": "min", "max": "max"}


def reduction_named(reduce: str) -> Reduction:
    """Our name for one of torch_sparse's reductions."""
    if reduce not in _REDUCTIONS:
        raise ValueError(f"reduce must be one of {', '.join(_REDUCTIONS)}, got {reduce!r}")
    return _REDUCTIONS[reduce]


def integer_means(sums: Tensor, ptr: Tensor) -> Tensor:
    """Each segment's sum over its length, rounded towards zero."""
    return sums.div(ptr.diff().clamp(min=1).view(-1, *[1] * (sums.dim() - 1)), rounding_mode="trunc")


@operator("csr::reduce_segments(Tensor value, Tensor ptr, str reduce) -> Tensor")
def reduce_segments(value: Tensor, ptr: Tensor, reduce: str) -> Tensor:
    """`segment_reduce`, in the type of the values."""
    if reduce == "mean" and not value.is_floating_point():
        return integer_means(ts.segment_reduce(value, ptr), ptr).to(value.dtype)
    return ts.segment_reduce(value, ptr, reduce=reduction_named(reduce)).to(value.dtype)
