"""pyg-lib's operators on points and its matching, which have the meanings of torch_cluster's."""

import torch
from torch import Tensor

from tilesparse.pyg.operators import operator
from tilesparse.pyg.torch_cluster import operators


@operator("pyg::fps(Tensor src, Tensor ptr, float ratio=0.5, bool random_start=True) -> Tensor")
def fps(src: Tensor, ptr: Tensor, ratio: float = 0.5, random_start: bool = True) -> Tensor:
    """The ids of a share `ratio` of each cloud, each the farthest from those before it."""
    return operators.fps(src, ptr, torch.tensor(ratio), random_start)


@operator("pyg::graclus_cluster(Tensor rowptr, Tensor col, Tensor? weight=None) -> Tensor")
def graclus_cluster(rowptr: Tensor, col: Tensor, weight: Tensor | None = None) -> Tensor:
    """Each node's cluster. In a random order, a free node pairs with the free neighbour over its heaviest edge."""
    return operators.graclus(rowptr, col, weight)


@operator("pyg::grid_cluster(Tensor pos, Tensor size, Tensor? start=None, Tensor? end=None) -> Tensor")
def grid_cluster(pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None) -> Tensor:
    """The number of each point's cell, in a grid from `start` to `end` whose cells have the sides `size`."""
    return operators.grid(pos, size, start, end)


@operator("pyg::nearest(Tensor x, Tensor y, Tensor? ptr_x=None, Tensor? ptr_y=None) -> Tensor")
def nearest(x: Tensor, y: Tensor, ptr_x: Tensor | None = None, ptr_y: Tensor | None = None) -> Tensor:
    """For each point of `x`, the id of the nearest point of `y` in its cloud."""
    return operators.nearest(x, y, ptr_x, ptr_y)


def knn(
    x: Tensor,
    y: Tensor,
    k: int = 1,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
) -> Tensor:
    """A column `(i, j)` for each of the `k` points `x[j]` that are nearest to `y[i]` in its cloud."""
    return operators.knn(x, y, ptr_x, ptr_y, k, cosine, num_workers)


def radius(
    x: Tensor,
    y: Tensor,
    r: float = 1.0,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Tensor:
    """A column `(i, j)` for each `x[j]` closer than `r` to `y[i]` in its cloud. Of too many, the nearest are kept."""
    return operators.radius(x, y, ptr_x, ptr_y, r, max_num_neighbors, num_workers, ignore_same_index)


# These two operators take their arguments in another order than the functions.


@operator(
    "pyg::knn(Tensor x, Tensor y, Tensor? ptr_x=None, Tensor? ptr_y=None, int k=1, bool cosine=False, "
    "int num_workers=1) -> Tensor"
)
def _knn(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    k: int = 1,
    cosine: bool = False,
    num_workers: int = 1,
) -> Tensor:
    return knn(x, y, k, ptr_x, ptr_y, cosine, num_workers)


@operator(
    "pyg::radius(Tensor x, Tensor y, Tensor? ptr_x=None, Tensor? ptr_y=None, float r=1.0, int max_num_neighbors=32, "
    "int num_workers=1, bool ignore_same_index=False) -> Tensor"
)
def _radius(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    r: float = 1.0,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Tensor:
    return radius(x, y, r, ptr_x, ptr_y, max_num_neighbors, num_workers, ignore_same_index)
