"""Clustering by a grid."""

from torch import Tensor

from tilesparse.pyg.torch_cluster import operators


def grid_cluster(pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None) -> Tensor:
    """The number of each point's cell, in a grid from `start` to `end` whose cells have the sides `size`."""
    return operators.grid(pos, size, start, end)
