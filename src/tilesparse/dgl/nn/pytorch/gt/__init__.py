"""Parts of graph transformers. They take dense tensors, in which the graphs of a batch are padded to one size."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.nn.pytorch.gt.attention import *
from tilesparse.dgl.nn.pytorch.gt.node_encoders import *
from tilesparse.dgl.nn.pytorch.gt.pair_encoders import *

publish(__name__)
