"""Datasets of many small graphs."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.data.graphs.fake_news import *
from tilesparse.dgl.data.graphs.gin import *
from tilesparse.dgl.data.graphs.molecules import *
from tilesparse.dgl.data.graphs.ready_made import *
from tilesparse.dgl.data.graphs.sentiment import *
from tilesparse.dgl.data.graphs.temporal import *
from tilesparse.dgl.data.graphs.tu import *

publish(__name__)
