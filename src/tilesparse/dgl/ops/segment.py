"""Operators on consecutive groups of rows, which DGL gives by their lengths."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, check_choice, translated
from tilesparse.dgl.function import REDUCERS
from tilesparse.dgl.ids import as_tensor, pointers
from tilesparse.dgl.precision import widened

__all__ = ["gather_mm", "segment_mm", "segment_reduce", "segment_softmax"]


@translated
def segment_reduce(seglen: Tensor, value: Tensor, reducer: str = "sum") -> Tensor:
    """Each segment's "sum", "mean", "max" or "min", or 0 if it is empty. Integers are summed in int64."""
    check_choice(reducer, "reducer", REDUCERS)
    indptr = _pointers(seglen)
    if not isinstance(value, Tensor) or value.is_floating_point() or reducer in ("max", "min"):
        return ts.segment_reduce(value, indptr, reduce=reducer)  # type: ignore[call-overload]
    sums = ts.segment_reduce(widened(value), indptr)
    if reducer == "sum":
        return sums
    return sums / indptr.diff().clamp(min=1).to(sums.device).reshape(-1, *[1] * (sums.ndim - 1))


@translated
def segment_softmax(seglen: Tensor, value: Tensor) -> Tensor:
    """The softmax within each segment."""
    indptr = _pointers(seglen).to(value.device)
    segments = ts.from_csr(indptr, indptr.new_zeros(len(value)), shape=(len(indptr) - 1, 1))
    return ts.edge_softmax(segments, value)


@translated
def segment_mm(a: Tensor, b: Tensor, seglen_a: Tensor) -> Tensor:
    """Each segment of `a` times its own matrix of `b`."""
    return ts.segment_mm(a, b, _pointers(seglen_a))


@translated
def gather_mm(a: Tensor, b: Tensor, *, idx_b: Tensor) -> Tensor:
    """Row `i` is `a[i] @ b[idx_b[i]]`."""
    if not isinstance(a, torch.Tensor):
        raise DGLError(f"a must be a tensor, got {type(a).__name__}")
    return ts.gather_mm(a, b, idx_b)


def _pointers(seglen: Tensor) -> Tensor:
    return pointers(as_tensor(seglen, "the segments' lengths"))
