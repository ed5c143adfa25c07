"""Initialisers, which give the rows of a feature that nothing has set. See `DGLGraph.set_n_initializer`."""

from collections.abc import Callable

import torch
from torch import Tensor

from tilesparse.dgl.base import refuse_other_names

__getattr__ = refuse_other_names(__name__)
__all__ = ["base_initializer", "zero_initializer"]

Initializer = Callable[[tuple[int, ...], torch.dtype, torch.device, slice], Tensor]


def base_initializer(shape: tuple[int, ...], dtype: torch.dtype, ctx: torch.device, id_range: slice) -> Tensor:
    """The signature of an initialiser: it gives a tensor of this shape, type and device for the ids in `id_range`."""
    raise NotImplementedError("base_initializer only shows the signature of an initialiser")


def zero_initializer(shape: tuple[int, ...], dtype: torch.dtype, ctx: torch.device, id_range: slice) -> Tensor:
    """Zeros, which is the default."""
    del id_range
    return torch.zeros(shape, dtype=dtype, device=ctx)
