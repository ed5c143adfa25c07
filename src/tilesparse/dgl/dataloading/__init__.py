"""Mini-batches."""

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.dataloading.graph_loader import GraphDataLoader
from tilesparse.dgl.dataloading.loader import DataLoader
from tilesparse.dgl.dataloading.samplers import (
    BlockSampler,
    MultiLayerFullNeighborSampler,
    MultiLayerNeighborSampler,
    NeighborSampler,
    Sampler,
)

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "BlockSampler",
    "DataLoader",
    "GraphDataLoader",
    "MultiLayerFullNeighborSampler",
    "MultiLayerNeighborSampler",
    "NeighborSampler",
    "Sampler",
]
