"""DGL's layers, with its arguments and the names of its parameters."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.nn.pytorch.conv import *
from tilesparse.dgl.nn.pytorch.explain import *
from tilesparse.dgl.nn.pytorch.factory import *
from tilesparse.dgl.nn.pytorch.glob import *
from tilesparse.dgl.nn.pytorch.gt import *
from tilesparse.dgl.nn.pytorch.hetero import *
from tilesparse.dgl.nn.pytorch.linear import *
from tilesparse.dgl.nn.pytorch.link import *
from tilesparse.dgl.nn.pytorch.network_emb import *
from tilesparse.dgl.nn.pytorch.sparse_emb import *
from tilesparse.dgl.nn.pytorch.utils import *
from tilesparse.dgl.ops import edge_softmax as edge_softmax

publish(
    __name__,
    "conv",
    "explain",
    "factory",
    "glob",
    "gt",
    "hetero",
    "linear",
    "link",
    "network_emb",
    "sparse_emb",
    "utils",
)
