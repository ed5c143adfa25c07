"""DGL's layers, with its arguments and the names of its parameters."""

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.nn.pytorch.conv import GATConv, GATv2Conv, GINConv, GraphConv, HGTConv, RelGraphConv, SAGEConv
from tilesparse.dgl.nn.pytorch.glob import AvgPooling, MaxPooling, SumPooling
from tilesparse.dgl.nn.pytorch.hetero import HeteroGraphConv
from tilesparse.dgl.nn.pytorch.linear import TypedLinear
from tilesparse.dgl.ops import edge_softmax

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
    "edge_softmax",
]
