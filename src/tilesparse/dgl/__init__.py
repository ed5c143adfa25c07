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
from tilesparse.dgl.alias import add_paths as _add_paths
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
from tilesparse.dgl.dataloading import set_dst_lazy_features as set_dst_lazy_features
from tilesparse.dgl.dataloading import set_edge_lazy_features as set_edge_lazy_features
from tilesparse.dgl.dataloading import set_node_lazy_features as set_node_lazy_features
from tilesparse.dgl.dataloading import set_src_lazy_features as set_src_lazy_features
from tilesparse.dgl.files import *
from tilesparse.dgl.graph_parts.methods import add_methods as _add_methods
from tilesparse.dgl.graphs import DGLGraph as DGLGraph
from tilesparse.dgl.measures import *
from tilesparse.dgl.networkx_graphs import *
from tilesparse.dgl.ops.edgewise import *
from tilesparse.dgl.propagate import *
from tilesparse.dgl.random import *
from tilesparse.dgl.readout import *
from tilesparse.dgl.subgraphs import *
from tilesparse.dgl.support.backend import backend_name as backend_name
from tilesparse.dgl.transforms import *
from tilesparse.dgl.traversal import *
from tilesparse.dgl.utils import apply_each as apply_each
from tilesparse.dgl.utils import is_libxsmm_enabled as is_libxsmm_enabled
from tilesparse.dgl.utils import use_libxsmm as use_libxsmm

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
_add_paths()
