"""Datasets that are made on the spot, most of them with NetworkX."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.data.generated.communities import *
from tilesparse.dgl.data.generated.motifs import *
from tilesparse.dgl.data.generated.shapes import *

publish(__name__)
