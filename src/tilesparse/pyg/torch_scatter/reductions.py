"""The operators behind torch_scatter's functions. Results have the type of `src`, so narrow integers wrap."""

from contextlib import suppress
from typing import cast

import torch
from torch import Tensor

from tilesparse.api.messages.group_reductions import GroupReduction
from tilesparse.pyg.operators import operator
from tilesparse.pyg.torch_scatter.groups import ByIndex, ByPointers, Groups, group_count
from tilesparse.pyg.torch_scatter.utils import broadcast

_REDUCTIONS = ("sum", "add", "mean", "mul", "min", "max")
# PyTorch's own sum is quicker for fewer numbers than this, and on an accelerator, where it needs no sort. It adds in
# the tensor's type, so it does not get the half types.
_NUMBERS, _WIDE = 1 << 19, (torch.float32, torch.float64)


@operator(
    "groups::by_index(Tensor src, Tensor index, int dim, Tensor? out, int? dim_size, str reduce, str rounding) "
    "-> (Tensor, Tensor)"
)
def by_index(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, reduce: str, rounding: str
) -> tuple[Tensor, Tensor]:
    """The result, and for an extreme its positions. What is in `out` takes part, though a mean does not count it."""
    if reduce in ("sum", "add") and out is None and src.dtype in _WIDE and not (src.is_cpu and src.numel() >= _NUMBERS):
        with suppress(RuntimeError):  # Ours names the fault.
            return _added_by_torch(src, index, dim, dim_size), src.new_empty(0)
    groups = ByIndex(src, index, dim, dim_size if out is None else out.shape[dim])
    if out is None:
        return _reduced(groups, src, reduce, rounding)
    found, positions = _reduced(groups, src, "sum" if reduce == "mean" else reduce, rounding)
    check_out(out, found)
    seeds = out.clone()
    if reduce in ("min", "max"):
        stays = (
            (positions == groups.length) | (seeds >= found if reduce == "max" else seeds <= found) | (seeds != seeds)
        )
        return out.copy_(torch.where(stays, seeds, found)), positions.masked_fill(stays, groups.length)
    found = seeds * found if reduce == "mul" else seeds + found
    return out.copy_(_divided(groups, found, rounding) if reduce == "mean" else found), positions


@operator("groups::by_pointers(Tensor src, Tensor indptr, Tensor? out, str reduce) -> (Tensor, Tensor)")
def by_pointers(src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str) -> tuple[Tensor, Tensor]:
    """The same for segments, where `out` is overwritten."""
    found, positions = _reduced(ByPointers(src, indptr), src, reduce, "trunc")
    return written(found, out), positions


def _added_by_torch(src: Tensor, index: Tensor, dim: int, size: int | None) -> Tensor:
    shape = list(src.shape)
    shape[dim] = group_count(index) if size is None else size
    return src.new_zeros(shape).scatter_add_(dim, broadcast(index, src, dim), src)


def _reduced(groups: Groups, src: Tensor, reduce: str, rounding: str) -> tuple[Tensor, Tensor]:
    if reduce not in _REDUCTIONS:
        raise ValueError(f"reduce must be one of {', '.join(map(repr, _REDUCTIONS))}, got {reduce!r}")
    reduction = cast(GroupReduction, "sum" if reduce == "add" else reduce)
    if reduction in ("min", "max"):
        return groups.extremes(src, reduction)
    if src.is_complex() and reduction != "mul":
        found = torch.complex(groups.reduce(src.real, reduction), groups.reduce(src.imag, reduction))
    elif reduction == "mean" and not src.is_floating_point():
        found = _divided(groups, groups.reduce(src, "sum"), rounding)
    else:
        found = groups.reduce(src, reduction)
    if reduction == "mul":
        found = found.masked_fill(groups.counts(src.device) == 0, 1)
    return found.to(src.dtype), torch.empty(0)


def _divided(groups: Groups, sums: Tensor, rounding: str) -> Tensor:
    """Sums as means, which for integers are rounded in that way."""
    counts = groups.counts(sums.device).clamp(min=1)
    if sums.is_floating_point() or sums.is_complex():
        return sums.to(torch.promote_types(sums.dtype, torch.float32)) / counts
    return sums.div(counts, rounding_mode=rounding)


def written(result: Tensor, out: Tensor | None) -> Tensor:
    """`out` with the result in it, or without one the result."""
    if out is None:
        return result
    check_out(out, result)
    return out.copy_(result)


def check_out(out: Tensor, result: Tensor) -> None:
    if (out.shape, out.dtype, out.device) != (result.shape, result.dtype, result.device):
        expected, given = (f"{tuple(each.shape)}, {each.dtype} on {each.device}" for each in (result, out))
        raise ValueError(f"out must be like the result, {expected}, got {given}")
