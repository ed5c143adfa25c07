"""Datasets whose nodes are classified."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.data.nodes.benchmark import *
from tilesparse.dgl.data.nodes.fraud import *
from tilesparse.dgl.data.nodes.heterophily import *
from tilesparse.dgl.data.nodes.large import *
from tilesparse.dgl.data.nodes.ppi import *

publish(__name__)
