"""PyG's `scatter` and `softmax`, which every other layer and pooling calls.

They are ours for large floating-point tensors on the CPU. On an accelerator, ours would sort the index at each call.
"""

import functools
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor
from torch_geometric import Index, utils

import tilesparse as ts
from tilesparse.pyg.layers.extremes import ExtremeOfGroups
from tilesparse.pyg.layers.modes import is_eager
from tilesparse.pyg.layers.stand_in import is_plain
from tilesparse.pyg.saved import copy_of_result

# With fewer rows and fewer numbers than these, our checks take longer than our kernels save.
_ROWS, _NUMBERS = 1 << 15, 1 << 20
_REDUCTIONS = {"sum": "sum", "add": "sum", "mean": "mean", "max": "max", "amax": "max", "min": "min", "amin": "min"}


def replacements() -> list[tuple[object, object]]:
    """Each of PyG's functions, and the one that tries ours first."""
    return [(theirs, _trying(ours, theirs)) for ours, theirs in ((_scatter, utils.scatter), (_softmax, utils.softmax))]


def _trying(ours: Callable[..., Tensor | None], theirs: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(theirs)
    def call(*args: object, **kwargs: object) -> Tensor:
        if is_eager():
            try:
                found = ours(*args, **kwargs)
            except ValueError:  # The caller expects PyG's own error.
                found = None
            if found is not None:
                return found
        return theirs(*args, **kwargs)

    vars(call)["__prepare_scriptable__"] = lambda: theirs
    return call


def _scatter(
    src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor | None:
    if not _suits(src, index, dim) or reduce not in _REDUCTIONS:
        return None
    if src.numel() == len(index) and reduce in ("sum", "add", "mean"):  # PyTorch adds up a vector as quickly.
        return None
    values, index, reduce = src.movedim(dim, 0), _as_tensor(index), _REDUCTIONS[reduce]
    size = int(index.max()) + 1 if dim_size is None else int(dim_size)
    if reduce in ("max", "min") and src.requires_grad and torch.is_grad_enabled():
        found: Tensor = ExtremeOfGroups.apply(values, index, size, reduce)  # type: ignore[no-untyped-call]
    else:
        found = ts.scatter(values, index, size, reduce=reduce)  # type: ignore[call-overload]
    return found.movedim(0, dim).contiguous()


def _softmax(
    src: Tensor, index: Tensor | None = None, ptr: Tensor | None = None, num_nodes: int | None = None, dim: int = 0
) -> Tensor | None:
    """Given pointers, PyG calls `pyg_lib`. For a vector, its own steps are as quick as sorting the index."""
    if index is None or ptr is not None or not _suits(src, index, dim) or src.numel() == len(index):
        return None
    size = None if num_nodes is None else int(num_nodes)
    found = ts.scatter(src.movedim(dim, 0), _as_tensor(index), size, reduce="softmax")
    return copy_of_result(found.movedim(0, dim)).contiguous()


def _suits(src: Tensor, index: Tensor, dim: int) -> bool:
    if not (is_plain(src) and src.is_cpu and -src.dim() <= dim < src.dim()):
        return False
    is_index = type(index) in (Tensor, Index) and index.is_cpu and index.dtype in (torch.int32, torch.int64)
    return is_index and index.dim() == 1 and src.numel() > 0 and (len(index) >= _ROWS or src.numel() >= _NUMBERS)


def _as_tensor(index: Tensor) -> Tensor:
    return index if type(index) is Tensor else cast(Index, index).as_tensor()
