"""Farthest point sampling."""

import torch
from torch import Tensor

from tilesparse.pyg.torch_cluster import operators
from tilesparse.pyg.torch_cluster.batches import pointers


def fps(
    src: Tensor,
    batch: Tensor | None = None,
    ratio: Tensor | float | None = None,
    random_start: bool = True,
    batch_size: int | None = None,
    ptr: Tensor | list[int] | None = None,
) -> Tensor:
    """The ids of a share `ratio` of each cloud, by default half, each the farthest from those before it."""
    if isinstance(ratio, Tensor):
        shares = ratio
    elif ratio is None:
        shares = torch.tensor(0.5)
    else:
        shares = torch.tensor(ratio)
    if isinstance(ptr, Tensor):
        clouds = ptr
    elif ptr is None:
        clouds = pointers(batch, src, batch_size, "batch")
    else:
        clouds = torch.tensor(ptr)
    return operators.fps(src, clouds, shares, random_start)
