"""The layers that pass messages."""

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.nn.pytorch.conv.gat import GATConv, GATv2Conv
from tilesparse.dgl.nn.pytorch.conv.gin import GINConv
from tilesparse.dgl.nn.pytorch.conv.graph_conv import GraphConv
from tilesparse.dgl.nn.pytorch.conv.hgt import HGTConv
from tilesparse.dgl.nn.pytorch.conv.rel_graph import RelGraphConv
from tilesparse.dgl.nn.pytorch.conv.sage import SAGEConv

__getattr__ = refuse_other_names(__name__)
__all__ = ["GATConv", "GATv2Conv", "GINConv", "GraphConv", "HGTConv", "RelGraphConv", "SAGEConv"]
