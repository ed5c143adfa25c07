"""Points as the Triton kernels read them: a row for each axis, so that a block of points is one contiguous load."""

import numpy as np
import torch
from torch import Tensor

from tilesparse.formats.csr import Array


def by_axis(points: Tensor, block: int) -> Tensor:
    """The transposed points, with padding for a block that starts at the last of them."""
    axes = points.new_zeros((points.shape[1], len(points) + block))
    axes[:, : len(points)] = points.T
    return axes


def table(device: torch.device, *columns: Array) -> Tensor:
    """A row of int64 for each task."""
    return torch.from_numpy(np.stack(columns, 1).astype(np.int64, copy=False)).to(device)
