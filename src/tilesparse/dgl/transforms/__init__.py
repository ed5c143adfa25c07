"""Graphs made from graphs."""

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.transforms.blocks import to_block
from tilesparse.dgl.transforms.directions import add_reverse_edges, reverse, to_bidirected, to_simple
from tilesparse.dgl.transforms.edits import (
    add_edges,
    add_nodes,
    add_self_loop,
    remove_edges,
    remove_nodes,
    remove_self_loop,
)
from tilesparse.dgl.transforms.modules import AddSelfLoop, BaseTransform, Compose, RemoveSelfLoop
from tilesparse.dgl.transforms.numbering import reorder_graph, to_homogeneous

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "AddSelfLoop",
    "BaseTransform",
    "Compose",
    "RemoveSelfLoop",
    "add_edges",
    "add_nodes",
    "add_reverse_edges",
    "add_self_loop",
    "remove_edges",
    "remove_nodes",
    "remove_self_loop",
    "reorder_graph",
    "reverse",
    "to_bidirected",
    "to_block",
    "to_homogeneous",
    "to_simple",
]
