"""Modules that make a graph from points."""

from collections.abc import Sequence

from torch import Tensor, nn

from tilesparse.dgl import transforms
from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.graphs import DGLGraph

__getattr__ = refuse_other_names(__name__)
__all__ = ["KNNGraph", "RadiusGraph", "SegmentedKNNGraph"]


class KNNGraph(nn.Module):
    """`knn_graph` as a module: an edge into each point from each of its `k` nearest."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(
        self, x: Tensor, algorithm: str = "bruteforce-blas", dist: str = "euclidean", exclude_self: bool = False
    ) -> DGLGraph:
        """`x` is one cloud of shape `(points, dims)`, or a batch of equally large ones."""
        return transforms.knn_graph(x, self.k, algorithm, dist, exclude_self)


class SegmentedKNNGraph(nn.Module):
    """`segmented_knn_graph` as a module: the same for clouds of different sizes."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(
        self,
        x: Tensor,
        segs: Sequence[int],
        algorithm: str = "bruteforce-blas",
        dist: str = "euclidean",
        exclude_self: bool = False,
    ) -> DGLGraph:
        """`x` has the clouds end to end, and `segs` their sizes."""
        return transforms.segmented_knn_graph(x, self.k, segs, algorithm, dist, exclude_self)


class RadiusGraph(nn.Module):
    """`radius_graph` as a module: edges between the points that are within `r` of each other in the `p`-norm."""

    def __init__(
        self, r: float, p: float = 2, self_loop: bool = False, compute_mode: str = "donot_use_mm_for_euclid_dist"
    ) -> None:
        super().__init__()
        self.r, self.p, self.self_loop, self.compute_mode = r, p, self_loop, compute_mode

    def forward(self, x: Tensor, get_distances: bool = False) -> DGLGraph | tuple[DGLGraph, Tensor]:
        """With `get_distances`, also each edge's length."""
        return transforms.radius_graph(x, self.r, self.p, self.self_loop, self.compute_mode, get_distances)
