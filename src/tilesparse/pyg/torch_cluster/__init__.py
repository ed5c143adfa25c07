"""torch_cluster's interface, on our operators."""

from tilesparse.pyg.torch_cluster.fps import fps
from tilesparse.pyg.torch_cluster.graclus import graclus_cluster
from tilesparse.pyg.torch_cluster.grid import grid_cluster
from tilesparse.pyg.torch_cluster.knn import knn, knn_graph
from tilesparse.pyg.torch_cluster.nearest import nearest
from tilesparse.pyg.torch_cluster.radius import radius, radius_graph
from tilesparse.pyg.torch_cluster.rw import random_walk
from tilesparse.pyg.torch_cluster.sampler import neighbor_sampler

__version__ = "1.6.3"

__all__ = [
    "__version__",
    "fps",
    "graclus_cluster",
    "grid_cluster",
    "knn",
    "knn_graph",
    "nearest",
    "neighbor_sampler",
    "radius",
    "radius_graph",
    "random_walk",
]
