"""Knowledge graphs."""

from tilesparse.dgl.data.knowledge.entities import *
from tilesparse.dgl.data.knowledge.links import *
