"""Reductions of the segments between pointers, along the pointers' last axis.

An empty segment gives 0, and its position is the length of the axis. `out` is overwritten.
"""

import torch
from torch import Tensor

from tilesparse.pyg.operators import operator
from tilesparse.pyg.torch_scatter.groups import ByPointers
from tilesparse.pyg.torch_scatter.reductions import by_pointers, check_out


def segment_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum") -> Tensor:
    """Each segment's "sum", "mean", "min" or "max"."""
    return by_pointers(src, indptr, out, reduce)[0]


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each group's sum."""
    return by_pointers(src, indptr, out, "sum")[0]


def segment_add_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Another name for `segment_sum_csr`."""
    return by_pointers(src, indptr, out, "add")[0]


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each group's mean."""
    return by_pointers(src, indptr, out, "mean")[0]


def segment_min_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each group's minimum and its position."""
    return by_pointers(src, indptr, out, "min")


def segment_max_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each group's maximum and its position."""
    return by_pointers(src, indptr, out, "max")


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each segment's item of `src`, repeated over the segment. What is in no segment is 0, or stays as in `out`."""
    return _gather(src, indptr, out)


@operator("groups::gather_csr(Tensor src, Tensor indptr, Tensor? out) -> Tensor")
def _gather(src: Tensor, indptr: Tensor, out: Tensor | None) -> Tensor:
    dim = indptr.dim() - 1
    if src.shape[dim] != max(indptr.shape[-1] - 1, 0):
        raise ValueError(f"src must have an item for each segment, {indptr.shape[-1] - 1}, got {src.shape[dim]}")
    if out is None:
        return ByPointers(src, indptr, int(indptr.max()) if indptr.numel() and src.shape[dim] else 0).gather(src)
    groups = ByPointers(src, indptr, out.shape[dim])
    found = groups.gather(src)
    check_out(out, found)
    return out.copy_(torch.where(groups.gather(torch.ones_like(src, dtype=torch.bool)), found, out.clone()))
