"""The operators on groups whose arguments or empty groups are not torch_scatter's."""

import math

from torch import Tensor

import tilesparse as ts
from tilesparse.ops_gnn.checks import check_ids, check_tensors
from tilesparse.pyg.torch_scatter.groups import ByIndex, ByPointers, Groups
from tilesparse.pyg.torch_scatter.reductions import written
from tilesparse.pyg.torch_scatter.segment_csr import segment_csr


def scatter_softmax(src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None) -> Tensor:
    """The softmax within each group."""
    return _by_index(src, index, dim, dim_size).reduce(src, "softmax")


def scatter_log_softmax(src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None) -> Tensor:
    """The logarithm of the softmax within each group. As in PyTorch, a group that has plus infinity is all NaN."""
    return _by_index(src, index, dim, dim_size).reduce(src.masked_fill(src.isposinf(), math.nan), "log_softmax")


def scatter_logsumexp(src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None) -> Tensor:
    """The logarithm of each group's sum of exponentials, which is minus infinity if it is empty."""
    return _logsumexp(_by_index(src, index, dim, dim_size), src)


def scatter_std(src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None, unbiased: bool = True) -> Tensor:
    """Each group's standard deviation. It is NaN for an empty group, and if `unbiased` for a group of one."""
    groups, correction = _by_index(src, index, dim, dim_size), int(unbiased)
    return groups.reduce(src, "std", correction).masked_fill(groups.counts(src.device) <= correction, math.nan)


def segment_logsumexp(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """The logarithm of each segment's sum of exponentials, which is minus infinity if it is empty."""
    _check_floats(src)
    check_ids(indptr=indptr)
    return written(_logsumexp(ByPointers(src, indptr), src), out)


def segment_reduce(src: Tensor, offsets: Tensor, out: Tensor | None = None, reduce: str = "sum") -> Tensor:
    """`segment_csr`, under DGL's name."""
    return segment_csr(src, offsets, out, reduce)


def edge_softmax(src: Tensor, indptr: Tensor) -> Tensor:
    """The softmax over the edges of each row."""
    _check_floats(src)
    return ts.segment_reduce(src, indptr, reduce="softmax")


def native_available() -> bool:
    """Whether the scatter operators can run. They always can, since there is no extension that could be missing."""
    return True


def _by_index(src: Tensor, index: Tensor, dim: int, dim_size: int | None) -> Groups:
    _check_floats(src)
    check_ids(index=index)
    if len(index) != src.size(dim):
        raise ValueError(f"index must have {src.size(dim):,} items, as axis {dim} of src has, got {len(index):,}")
    return ByIndex(src, index, dim, dim_size)


def _logsumexp(groups: Groups, src: Tensor) -> Tensor:
    return groups.reduce(src, "logsumexp").masked_fill(groups.counts(src.device) == 0, -math.inf)


def _check_floats(src: Tensor) -> None:
    check_tensors(src=src)
    if not src.is_floating_point():
        raise TypeError(f"src must be of a floating-point type, got {src.dtype}")
