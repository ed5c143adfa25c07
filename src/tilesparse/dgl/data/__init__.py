"""Datasets, and what is needed to write one. docs/dgl-datasets.md describes them."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.data import utils as utils
from tilesparse.dgl.data.adapters import *
from tilesparse.dgl.data.arguments import *
from tilesparse.dgl.data.citations import *
from tilesparse.dgl.data.csv_files import *
from tilesparse.dgl.data.dataset import *
from tilesparse.dgl.data.generated import *
from tilesparse.dgl.data.graphs import *
from tilesparse.dgl.data.knowledge import *
from tilesparse.dgl.data.nodes import *
from tilesparse.dgl.data.utils import *

publish(__name__, "utils")
