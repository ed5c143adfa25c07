"""The layers that pass messages."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.nn.pytorch.conv.dense import *
from tilesparse.dgl.nn.pytorch.conv.dot_attention import *
from tilesparse.dgl.nn.pytorch.conv.edge_attention import *
from tilesparse.dgl.nn.pytorch.conv.edge_conv import *
from tilesparse.dgl.nn.pytorch.conv.edge_kernels import *
from tilesparse.dgl.nn.pytorch.conv.gat import *
from tilesparse.dgl.nn.pytorch.conv.gated import *
from tilesparse.dgl.nn.pytorch.conv.gin import *
from tilesparse.dgl.nn.pytorch.conv.graph_conv import *
from tilesparse.dgl.nn.pytorch.conv.hgt import *
from tilesparse.dgl.nn.pytorch.conv.molecular import *
from tilesparse.dgl.nn.pytorch.conv.pna import *
from tilesparse.dgl.nn.pytorch.conv.polynomial import *
from tilesparse.dgl.nn.pytorch.conv.rel_graph import *
from tilesparse.dgl.nn.pytorch.conv.reversible import *
from tilesparse.dgl.nn.pytorch.conv.sage import *
from tilesparse.dgl.nn.pytorch.conv.twirls import *

publish(__name__)
