"""Message passing in the order of a traversal, one group of nodes or edges after another."""

from collections.abc import Iterable

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.graph_parts.passing import Edges, Reduce, Send
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Ids
from tilesparse.dgl.traversal import bfs_nodes_generator, depth_first_steps, topological_nodes_generator
from tilesparse.dgl.udf import NodeFunction

__getattr__ = refuse_other_names(__name__)
__all__ = ["prop_edges", "prop_edges_dfs", "prop_nodes", "prop_nodes_bfs", "prop_nodes_topo"]


def prop_nodes(
    graph: DGLGraph,
    nodes_generator: Iterable[Ids],
    message_func: Send,
    reduce_func: Reduce,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`graph.pull` for each group of nodes in turn."""
    graph.prop_nodes(nodes_generator, message_func, reduce_func, apply_node_func)


def prop_edges(
    graph: DGLGraph,
    edges_generator: Iterable[Edges],
    message_func: Send,
    reduce_func: Reduce,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`graph.send_and_recv` for each group of edges in turn."""
    graph.prop_edges(edges_generator, message_func, reduce_func, apply_node_func)


def prop_nodes_bfs(
    graph: DGLGraph,
    source: Ids,
    message_func: Send,
    reduce_func: Reduce,
    reverse: bool = False,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`prop_nodes` over the levels of `bfs_nodes_generator`. `reverse` changes the order, not the messages' way."""
    graph.prop_nodes(bfs_nodes_generator(graph, source, reverse), message_func, reduce_func, apply_node_func)


def prop_nodes_topo(
    graph: DGLGraph,
    message_func: Send,
    reduce_func: Reduce,
    reverse: bool = False,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`prop_nodes` over the levels of `topological_nodes_generator`, as a Tree-LSTM goes from leaves to root."""
    graph.prop_nodes(topological_nodes_generator(graph, reverse), message_func, reduce_func, apply_node_func)


def prop_edges_dfs(
    graph: DGLGraph,
    source: Ids,
    message_func: Send,
    reduce_func: Reduce,
    reverse: bool = False,
    has_reverse_edge: bool = False,
    has_nontree_edge: bool = False,
    apply_node_func: NodeFunction | None = None,
) -> None:
    """`prop_edges` over the steps of `dfs_labeled_edges_generator`."""
    steps, _ = depth_first_steps(graph, source, reverse, has_reverse_edge, has_nontree_edge)
    graph.prop_edges(steps, message_func, reduce_func, apply_node_func)
