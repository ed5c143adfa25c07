"""The layers of `nn.pytorch`."""

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.nn import functional, pytorch
from tilesparse.dgl.nn.pytorch import (
    AvgPooling,
    GATConv,
    GATv2Conv,
    GINConv,
    GraphConv,
    HeteroGraphConv,
    HGTConv,
    MaxPooling,
    RelGraphConv,
    SAGEConv,
    SumPooling,
    TypedLinear,
    conv,
    edge_softmax,
    glob,
    hetero,
    linear,
)

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "AvgPooling",
    "GATConv",
    "GATv2Conv",
    "GINConv",
    "GraphConv",
    "HGTConv",
    "HeteroGraphConv",
    "MaxPooling",
    "RelGraphConv",
    "SAGEConv",
    "SumPooling",
    "TypedLinear",
    "conv",
    "edge_softmax",
    "functional",
    "glob",
    "hetero",
    "linear",
    "pytorch",
]
