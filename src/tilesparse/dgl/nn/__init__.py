"""The layers of `nn.pytorch`."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.nn import functional as functional
from tilesparse.dgl.nn import pytorch as pytorch
from tilesparse.dgl.nn.pytorch import *

publish(__name__, "functional", "pytorch", *dir(pytorch))
