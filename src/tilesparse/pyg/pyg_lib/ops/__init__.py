"""pyg_lib's operators."""

from tilesparse.pyg.pyg_lib.ops.geometry import fps, graclus_cluster, grid_cluster, knn, nearest, radius
from tilesparse.pyg.pyg_lib.ops.segments import grouped_matmul, index_sort, segment_matmul, softmax_csr

__all__ = [
    "fps",
    "graclus_cluster",
    "grid_cluster",
    "grouped_matmul",
    "index_sort",
    "knn",
    "nearest",
    "radius",
    "segment_matmul",
    "softmax_csr",
]
