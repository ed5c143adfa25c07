"""DGL's interface on tilesparse's public one, for PyTorch: `import tilesparse.dgl as dgl`. See docs/dgl.md."""

from tilesparse.dgl import data, dataloading, function, nn, ops, random, sampling, sparse, transforms, utils
from tilesparse.dgl.alias import install
from tilesparse.dgl.base import ALL, EID, ETYPE, NID, NTYPE, DGLError, refuse_other_names
from tilesparse.dgl.batching import batch, unbatch
from tilesparse.dgl.construct import (
    bipartite_from_scipy,
    create_block,
    from_scipy,
    graph,
    heterograph,
    rand_bipartite,
    rand_graph,
)
from tilesparse.dgl.files import load_graphs, save_graphs
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.methods import add_methods
from tilesparse.dgl.networkx_graphs import from_networkx, to_networkx
from tilesparse.dgl.random import seed
from tilesparse.dgl.readout import (
    broadcast_edges,
    broadcast_nodes,
    max_edges,
    max_nodes,
    mean_edges,
    mean_nodes,
    readout_edges,
    readout_nodes,
    softmax_edges,
    softmax_nodes,
    sum_edges,
    sum_nodes,
    topk_edges,
    topk_nodes,
)
from tilesparse.dgl.subgraphs import (
    edge_subgraph,
    edge_type_subgraph,
    in_subgraph,
    node_subgraph,
    node_type_subgraph,
    out_subgraph,
)
from tilesparse.dgl.transforms import (
    AddSelfLoop,
    BaseTransform,
    Compose,
    RemoveSelfLoop,
    add_edges,
    add_nodes,
    add_reverse_edges,
    add_self_loop,
    remove_edges,
    remove_nodes,
    remove_self_loop,
    reorder_graph,
    reverse,
    to_bidirected,
    to_block,
    to_homogeneous,
    to_simple,
)
from tilesparse.dgl.traversal import bfs_edges_generator, bfs_nodes_generator

add_methods()
DGLHeteroGraph = DGLGraph
__getattr__ = refuse_other_names(__name__)
__version__ = "2.1.0"  # the release of DGL that it is tested against

__all__ = [
    "ALL",
    "EID",
    "ETYPE",
    "NID",
    "NTYPE",
    "AddSelfLoop",
    "BaseTransform",
    "Compose",
    "DGLError",
    "DGLGraph",
    "DGLHeteroGraph",
    "RemoveSelfLoop",
    "add_edges",
    "add_nodes",
    "add_reverse_edges",
    "add_self_loop",
    "batch",
    "bfs_edges_generator",
    "bfs_nodes_generator",
    "bipartite_from_scipy",
    "broadcast_edges",
    "broadcast_nodes",
    "create_block",
    "data",
    "dataloading",
    "edge_subgraph",
    "edge_type_subgraph",
    "from_networkx",
    "from_scipy",
    "function",
    "graph",
    "heterograph",
    "in_subgraph",
    "install",
    "load_graphs",
    "max_edges",
    "max_nodes",
    "mean_edges",
    "mean_nodes",
    "nn",
    "node_subgraph",
    "node_type_subgraph",
    "ops",
    "out_subgraph",
    "rand_bipartite",
    "rand_graph",
    "random",
    "readout_edges",
    "readout_nodes",
    "remove_edges",
    "remove_nodes",
    "remove_self_loop",
    "reorder_graph",
    "reverse",
    "sampling",
    "save_graphs",
    "seed",
    "softmax_edges",
    "softmax_nodes",
    "sparse",
    "sum_edges",
    "sum_nodes",
    "to_bidirected",
    "to_block",
    "to_homogeneous",
    "to_networkx",
    "to_simple",
    "topk_edges",
    "topk_nodes",
    "transforms",
    "unbatch",
    "utils",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
