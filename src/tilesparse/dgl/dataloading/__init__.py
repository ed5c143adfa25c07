"""Mini-batches."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.dataloading import negative_sampler
from tilesparse.dgl.dataloading.edge_prediction import *
from tilesparse.dgl.dataloading.exclusion import *
from tilesparse.dgl.dataloading.graph_loader import *
from tilesparse.dgl.dataloading.graph_parts import *
from tilesparse.dgl.dataloading.labor_sampler import *
from tilesparse.dgl.dataloading.loader import *
from tilesparse.dgl.dataloading.prefetch import *
from tilesparse.dgl.dataloading.samplers import *
from tilesparse.dgl.dataloading.subgraph_samplers import *

publish(__name__, "negative_sampler")
