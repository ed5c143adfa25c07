"""Knowledge graphs."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.data.knowledge.entities import *
from tilesparse.dgl.data.knowledge.links import *

publish(__name__)
