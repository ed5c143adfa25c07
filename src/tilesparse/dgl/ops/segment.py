"""Operators on consecutive groups of rows, which DGL gives by their lengths."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, check_choice, translated
from tilesparse.dgl.function import REDUCERS
from tilesparse.dgl.ids import as_tensor, extent, pointers
from tilesparse.dgl.ops.kernels import check_floats
from tilesparse.dgl.precision import autocast_type, widened

__all__ = ["gather_mm", "segment_mm", "segment_reduce", "segment_softmax"]


@translated
def segment_reduce(seglen: Tensor, value: Tensor, reducer: str = "sum") -> Tensor:
    """Each segment's "sum", "mean", "max" or "min", or 0 if it is empty. Integers are summed in int64."""
    check_choice(reducer, "reducer", REDUCERS)
    indptr = _pointers(seglen, "seglen", value, "value")
    if value.is_floating_point() or reducer in ("max", "min"):
        return ts.segment_reduce(value, indptr, reduce=reducer)  # type: ignore[call-overload]
    sums = ts.segment_reduce(widened(value), indptr)
    if reducer == "sum":
        return sums
    return sums / indptr.diff().clamp(min=1).to(sums.device).reshape(-1, *[1] * (sums.ndim - 1))


def segment_softmax(seglen: Tensor, value: Tensor) -> Tensor:
    """The softmax within each segment."""
    indptr = _pointers(seglen, "seglen", value, "value").to(value.device)
    check_floats(value)
    segments = ts.from_csr(indptr, indptr.new_zeros(len(value)), shape=(len(indptr) - 1, 1))
    return ts.edge_softmax(segments, value)


def segment_mm(a: Tensor, b: Tensor, seglen_a: Tensor) -> Tensor:
    """Each segment of `a` times its own matrix of `b`."""
    _check_factors(a, b)
    indptr = _pointers(seglen_a, "seglen_a", a, "a")
    if len(indptr) - 1 != len(b):
        raise DGLError(f"seglen_a must have a length for each of b's {len(b)} matrices, got {len(indptr) - 1}")
    return ts.segment_mm(a, b, indptr)


def gather_mm(a: Tensor, b: Tensor, *, idx_b: Tensor) -> Tensor:
    """Row `i` is `a[i] @ b[idx_b[i]]`."""
    _check_factors(a, b)
    index = as_tensor(idx_b, "idx_b")
    if len(index) != len(a):
        raise DGLError(f"idx_b must have an index for each of a's {len(a)} rows, got {len(index)}")
    if _can_read(index) and (end := extent(index, "idx_b")) > len(b):
        raise DGLError(f"idx_b holds {end - 1}, which is out of range for b's {len(b)} matrices")
    return ts.gather_mm(a, b, index)


def _pointers(seglen: Tensor, name: str, rows: Tensor, rows_name: str) -> Tensor:
    """Where the segments of `rows` start and end."""
    if not isinstance(rows, Tensor) or not rows.ndim:
        raise DGLError(f"{rows_name} must be a tensor with at least one axis, got {type(rows).__name__}")
    lengths = as_tensor(seglen, name)
    indptr = pointers(lengths)
    if _can_read(lengths):
        extent(lengths, name)  # None is negative.
        if (total := int(indptr[-1])) != len(rows):
            raise DGLError(f"{name} must add up to the {len(rows)} rows of {rows_name}, got {total}")
    return indptr


def _check_factors(a: Tensor, b: Tensor) -> None:
    if not (isinstance(a, Tensor) and isinstance(b, Tensor)):
        raise DGLError(f"a and b must be tensors, got {type(a).__name__} and {type(b).__name__}")
    if (a.ndim, b.ndim) != (2, 3) or a.shape[1] != b.shape[1]:
        raise DGLError(f"a and b must have shapes (N, D1) and (R, D1, D2), got {tuple(a.shape)} and {tuple(b.shape)}")
    check_floats(a, b)
    if (autocast_type(a) or a.dtype) != (autocast_type(b) or b.dtype):
        raise DGLError(f"a and b must have one type, got {a.dtype} and {b.dtype}")


def _can_read(ids: Tensor) -> bool:
    """Under a compiler, tilesparse checks the values on the device instead."""
    return not torch.compiler.is_compiling() and not ids.is_meta
