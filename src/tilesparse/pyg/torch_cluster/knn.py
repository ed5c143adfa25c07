"""Searches for the k nearest points. `num_workers` is ignored, since `tilesparse.set_num_threads` decides."""

from torch import Tensor

from tilesparse.pyg.torch_cluster import operators
from tilesparse.pyg.torch_cluster.batches import along_flow, pointers


def knn(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """A column `(i, j)` for each of the `k` points `x[j]` that are nearest to `y[i]` in its cloud."""
    ptr_x, ptr_y = pointers(batch_x, x, batch_size, "batch_x"), pointers(batch_y, y, batch_size, "batch_y")
    return operators.knn(x, y, ptr_x, ptr_y, k, cosine, num_workers)


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The edges that join each point to its `k` nearest. With `loop`, it may be one of those itself."""
    ptr = pointers(batch, x, batch_size, "batch")
    return along_flow(operators.knn_among(x, ptr, k, cosine, not loop), flow)
