"""Greedy matching."""

from torch import Tensor

from tilesparse.pyg.torch_cluster import operators


def graclus_cluster(row: Tensor, col: Tensor, weight: Tensor | None = None, num_nodes: int | None = None) -> Tensor:
    """Each node's cluster. In a random order, a free node pairs with the free neighbour over its heaviest edge."""
    return operators.graclus_edges(row, col, weight, num_nodes)
