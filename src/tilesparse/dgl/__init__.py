"""DGL's interface on tilesparse's public one, for PyTorch: `import tilesparse.dgl as dgl`. See docs/dgl.md."""

from tilesparse.dgl import (
    data,
    dataloading,
    function,
    geometry,
    init,
    nn,
    ops,
    optim,
    random,
    sampling,
    sparse,
    transforms,
    utils,
)
from tilesparse.dgl.alias import install as install
from tilesparse.dgl.base import ALL as ALL
from tilesparse.dgl.base import EID as EID
from tilesparse.dgl.base import ETYPE as ETYPE
from tilesparse.dgl.base import NID as NID
from tilesparse.dgl.base import NTYPE as NTYPE
from tilesparse.dgl.base import DGLError as DGLError
from tilesparse.dgl.base import publish
from tilesparse.dgl.batching import *
from tilesparse.dgl.construct import *
from tilesparse.dgl.files import *
from tilesparse.dgl.graphs import DGLGraph as DGLGraph
from tilesparse.dgl.measures import *
from tilesparse.dgl.methods import add_methods as _add_methods
from tilesparse.dgl.networkx_graphs import *
from tilesparse.dgl.propagate import *
from tilesparse.dgl.random import *
from tilesparse.dgl.readout import *
from tilesparse.dgl.subgraphs import *
from tilesparse.dgl.transforms import *
from tilesparse.dgl.traversal import *

_add_methods()
DGLHeteroGraph = DGLGraph
__version__ = "2.1.0"  # the release of DGL that it is tested against

publish(
    __name__,
    "data",
    "dataloading",
    "function",
    "geometry",
    "init",
    "nn",
    "ops",
    "optim",
    "random",
    "sampling",
    "sparse",
    "transforms",
    "utils",
)
