"""Assigning points to their nearest centres."""

from torch import Tensor

from tilesparse.pyg.torch_cluster import operators
from tilesparse.pyg.torch_cluster.batches import pointers


def nearest(x: Tensor, y: Tensor, batch_x: Tensor | None = None, batch_y: Tensor | None = None) -> Tensor:
    """For each point of `x`, the id of the nearest point of `y` in its cloud."""
    return operators.nearest(x, y, pointers(batch_x, x, None, "batch_x"), pointers(batch_y, y, None, "batch_y"))
