"""The functions that are methods of a graph too. They need the class, so they join it afterwards."""

from tilesparse.dgl import sampling, subgraphs, transforms
from tilesparse.dgl.graph_parts.in_place import in_place
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.networkx_graphs import to_networkx

_AS_THEY_ARE = {
    subgraphs: (
        *("edge_subgraph", "in_subgraph", "out_subgraph", "edge_type_subgraph", "node_type_subgraph"),
        *("khop_in_subgraph", "khop_out_subgraph"),
    ),
    sampling: (
        *("sample_neighbors", "sample_neighbors_fused", "sample_neighbors_biased", "select_topk", "sample_labors"),
        *("sample_etype_neighbors", "global_uniform_negative_sampling"),
    ),
    transforms: ("add_self_loop", "remove_self_loop", "reorder_graph", "reverse", "to_simple", "line_graph"),
}
_IN_PLACE = transforms.add_edges, transforms.add_nodes, transforms.remove_edges, transforms.remove_nodes


def add_methods() -> None:
    """Give them to `DGLGraph`."""
    methods = {name: getattr(module, name) for module, names in _AS_THEY_ARE.items() for name in names}
    methods |= {each.__name__: in_place(each) for each in _IN_PLACE}
    for name, method in (methods | {"subgraph": subgraphs.node_subgraph, "to_networkx": to_networkx}).items():
        setattr(DGLGraph, name, method)
