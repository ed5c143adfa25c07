"""Neighbours, walks and absent edges, drawn at random."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.sampling import utils
from tilesparse.dgl.sampling.by_kind import *
from tilesparse.dgl.sampling.labor import *
from tilesparse.dgl.sampling.negative import *
from tilesparse.dgl.sampling.neighbor import *
from tilesparse.dgl.sampling.pinsage import *
from tilesparse.dgl.sampling.randomwalks import *
from tilesparse.dgl.sampling.utils import *

publish(__name__, "utils")
