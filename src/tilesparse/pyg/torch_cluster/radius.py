"""Searches within a distance. `num_workers` is ignored, since `tilesparse.set_num_threads` decides."""

from torch import Tensor

from tilesparse.pyg.torch_cluster import operators
from tilesparse.pyg.torch_cluster.batches import along_flow, pointers


def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
    ignore_same_index: bool = False,
) -> Tensor:
    """A column `(i, j)` for each `x[j]` closer than `r` to `y[i]` in its cloud. Of too many, the nearest are kept."""
    ptr_x, ptr_y = pointers(batch_x, x, batch_size, "batch_x"), pointers(batch_y, y, batch_size, "batch_y")
    return operators.radius(x, y, ptr_x, ptr_y, r, max_num_neighbors, num_workers, ignore_same_index)


def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The edges that join each point to those closer than `r`, and with `loop` to itself."""
    ptr = pointers(batch, x, batch_size, "batch")
    return along_flow(operators.radius(x, x, ptr, ptr, r, max_num_neighbors, num_workers, not loop), flow)
