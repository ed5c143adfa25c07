"""Graphs made from graphs or from points, and features that follow from a graph."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.transforms.augmentation import *
from tilesparse.dgl.transforms.blocks import *
from tilesparse.dgl.transforms.diffusion import *
from tilesparse.dgl.transforms.directions import *
from tilesparse.dgl.transforms.distances import *
from tilesparse.dgl.transforms.edits import *
from tilesparse.dgl.transforms.features import *
from tilesparse.dgl.transforms.merging import *
from tilesparse.dgl.transforms.modules import *
from tilesparse.dgl.transforms.numbering import *
from tilesparse.dgl.transforms.partition import *
from tilesparse.dgl.transforms.points import *
from tilesparse.dgl.transforms.products import *
from tilesparse.dgl.transforms.spectral import *
from tilesparse.dgl.transforms.tags import *
from tilesparse.dgl.transforms.typed import *
from tilesparse.dgl.transforms.walks import *

publish(__name__)
