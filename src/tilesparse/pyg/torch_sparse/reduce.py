"""Reductions of a matrix's values, along one axis or all of them. Cells without an entry take no part."""

import torch
from torch import Tensor

from tilesparse.pyg.operators import operator
from tilesparse.pyg.torch_sparse.indices import extent
from tilesparse.pyg.torch_sparse.segments import reduce_segments, reduction_named
from tilesparse.pyg.torch_sparse.tensor import SparseTensor, method


@operator("csr::reduce_dense(Tensor value, int? dim, str reduce) -> Tensor")
def _reduce_dense(value: Tensor, dim: int | None, reduce: str) -> Tensor:
    function = getattr(torch, reduction_named(reduce))
    found = function(value) if dim is None else function(value, dim)
    return found if isinstance(found, Tensor) else found.values


def _reduce_columns(src: SparseTensor, value: Tensor, reduce: str) -> Tensor:
    """Sums and means need no sort by column. Half types are summed in float32."""
    storage = src.storage
    if reduce not in ["sum", "add", "mean"]:
        return reduce_segments(value.index_select(0, storage.csr2csc()), storage.colptr(), reduce)
    wide = value.float() if value.dtype in [torch.float16, torch.bfloat16] else value
    shape = src.sizes()[1:]
    shape[0] = extent(storage.col(), shape[0], "col")
    result = wide.new_zeros(shape).index_add_(0, storage.col(), wide)
    if reduce == "mean":
        counts = storage.colcount().clamp(min=1).view([shape[0]] + [1] * (value.dim() - 1))
        result = result.div(counts, rounding_mode=None if value.is_floating_point() else "floor")
    return result.to(value.dtype)


def _reduce_pattern(src: SparseTensor, axis: int | None, reduce: str) -> Tensor:
    if axis is None:
        counts = torch.tensor(src.nnz(), device=src.device())
    else:
        counts = src.storage.colcount() if axis == 0 else src.storage.rowcount()
    return counts.float() if reduce in ["sum", "add"] else torch.ones_like(counts, dtype=torch.float32)


def reduction(src: SparseTensor, dim: int | None = None, reduce: str = "sum") -> Tensor:
    """The "sum", "mean", "min" or "max". An empty row or column gives 0, but a pattern's last three are always 1."""
    if reduce not in ["sum", "add", "mean", "min", "max"]:
        raise ValueError(f"reduce must be one of sum, add, mean, min, max, got '{reduce}'")
    value, axis = src.storage.value(), None if dim is None else src.axis(dim)
    if value is None:
        return _reduce_pattern(src, axis, reduce)
    if axis is None:
        return _reduce_dense(value, None, reduce)
    if axis == 0:
        return _reduce_columns(src, value, reduce)
    return reduce_segments(value, src.storage.rowptr(), reduce) if axis == 1 else _reduce_dense(value, axis - 1, reduce)


@method()
def sum(src: SparseTensor, dim: int | None = None) -> Tensor:
    """The sum of each column (`dim=0`), of each row (1), along an axis of the values, or of everything."""
    return reduction(src, dim, "sum")


@method()
def mean(src: SparseTensor, dim: int | None = None) -> Tensor:
    """As `sum`, for the mean of the entries."""
    return reduction(src, dim, "mean")


@method()
def min(src: SparseTensor, dim: int | None = None) -> Tensor:
    """As `sum`, for the least entry."""
    return reduction(src, dim, "min")


@method()
def max(src: SparseTensor, dim: int | None = None) -> Tensor:
    """As `sum`, for the greatest entry."""
    return reduction(src, dim, "max")
