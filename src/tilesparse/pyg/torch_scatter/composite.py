"""Normalisations and spreads of the items along `dim` that share an index."""

import math
from typing import cast

import torch
from torch import Tensor

from tilesparse.api.messages.group_reductions import GroupReduction
from tilesparse.pyg.operators import operator
from tilesparse.pyg.saved import copy_of_result
from tilesparse.pyg.torch_scatter.groups import ByIndex
from tilesparse.pyg.torch_scatter.reductions import written

# torch_scatter adds `eps` to a sum of exponentials that is at least 1, so one this small changes no result.
_NEGLIGIBLE = 1e-12


def scatter_softmax(src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None) -> Tensor:
    """The softmax within each group."""
    return _exponential(src, index, dim, None, dim_size, "softmax", 0.0)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of the softmax within each group."""
    return _exponential(src, index, dim, None, dim_size, "log_softmax", eps)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """The logarithm of each group's sum of exponentials, with `out` as one more term. A sum of 0 gives 0."""
    return _exponential(src, index, dim, out, dim_size, "logsumexp", eps)


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """Each group's standard deviation. `out` is added to the sums of squared deviations."""
    return _std(src, index, dim, out, dim_size, unbiased)


@operator(
    "groups::exponential(Tensor src, Tensor index, int dim, Tensor? out, int? dim_size, str kind, float eps) -> Tensor"
)
def _exponential(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, kind: str, eps: float
) -> Tensor:
    if not src.is_floating_point():
        raise ValueError(f"src must be of a floating-point type for scatter_{kind}, got {src.dtype}")
    groups = ByIndex(src, index, dim, dim_size if out is None else out.shape[dim])
    if kind != "logsumexp" and eps <= _NEGLIGIBLE:
        found = groups.reduce(src, cast(GroupReduction, kind))
        return copy_of_result(found) if kind == "softmax" else found
    sums = groups.reduce(src, "logsumexp")
    if eps > _NEGLIGIBLE:
        sums = sums.logaddexp(groups.reduce(src.detach(), "max") + math.log(eps))
    if kind == "log_softmax":
        return src - groups.gather(sums)
    is_nothing = (groups.counts(src.device) == 0) | (sums == -math.inf)
    sums = sums.masked_fill(is_nothing, 0)
    return sums if out is None else written(torch.where(is_nothing, out.clone(), sums.logaddexp(out.clone())), out)


@operator("groups::std(Tensor src, Tensor index, int dim, Tensor? out, int? dim_size, bool unbiased) -> Tensor")
def _std(src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, unbiased: bool) -> Tensor:
    groups = ByIndex(src, index, dim, dim_size if out is None else out.shape[dim])
    deviations = groups.reduce(src, "std", int(unbiased))
    if out is None:
        return deviations
    freedom = (groups.counts(src.device) - int(unbiased)).clamp(min=1)
    return written((deviations * deviations + out / freedom).sqrt(), out)
