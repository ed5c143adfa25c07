"""Shortest paths, in edges."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.transforms.common import check_count
from tilesparse.dgl.transforms.host import Adjacency, Integers

__all__ = ["double_radius_node_labeling", "shortest_dist"]


def shortest_dist(g: DGLGraph, root: int | None = None, return_paths: bool = False) -> Tensor | tuple[Tensor, Tensor]:
    """The distance from `root` to each node, or from every node in a row of its own. Where no path leads it is -1.

    `return_paths` adds a shortest path's edge ids along a last axis, padded with -1.
    """
    from scipy.sparse.csgraph import shortest_path

    adjacency = Adjacency.of(g, "shortest_dist")
    start = None if root is None else _node(g, root, "root")
    lengths, predecessors = shortest_path(adjacency.sparse(), unweighted=True, return_predecessors=True, indices=start)
    lengths[np.isinf(lengths)] = -1
    distances = lengths.astype(np.int64)
    found = torch.from_numpy(distances).to(g.device)
    if not return_paths:
        return found
    return found, torch.from_numpy(_paths(adjacency, distances, predecessors)).to(g.device)


def double_radius_node_labeling(g: DGLGraph, src: int, dst: int) -> Tensor:
    """SEAL's label of each node, from its distances to a link's ends (Zhang and Chen, 2018).

    Edges count in both directions, and a path to one end avoids the other. The ends get 1, and a node that cannot
    reach both gets 0.
    """
    from scipy.sparse.csgraph import dijkstra

    edges = Adjacency.of(g, "double_radius_node_labeling")
    size, ends = edges.size, [_node(g, src, "src"), _node(g, dst, "dst")]
    # Each end hands its outgoing edges to a new node, where its search starts. So no path passes through an end.
    starts, senders = [size, size + (ends[0] != ends[1])], np.arange(size)
    senders[ends] = starts
    tails, heads = senders[np.concatenate([edges.src, edges.dst])], np.concatenate([edges.dst, edges.src])
    both_ways = Adjacency(tails, heads, np.ones(len(tails)), size + 2)
    lengths = dijkstra(both_ways.sparse(), indices=starts, unweighted=True)[:, :size]
    is_reached = np.isfinite(lengths).all(0)
    distances = np.where(is_reached, lengths, 0).astype(np.int64)
    half, odd = np.divmod(distances.sum(0), 2)
    labels = np.where(is_reached, 1 + distances.min(0) + half * (half + odd - 1), 0)
    labels[ends] = 1
    return torch.from_numpy(labels).to(g.device)


def _node(g: DGLGraph, given: int, name: str) -> int:
    if (node := check_count(given, name)) >= g.num_nodes():
        raise DGLError(f"{name} must be below {g.num_nodes()}, got {node}")
    return node


def _paths(adjacency: Adjacency, distances: Integers, predecessors: NDArray[np.int32]) -> Integers:
    """Each path is the path to its last node's predecessor and one more edge, the lowest among parallel ones."""
    size, longest = adjacency.size, int(distances.max(initial=0))
    cells, lowest_edges = np.unique(adjacency.src * size + adjacency.dst, return_index=True)
    paths = np.full((distances.size, longest), -1)
    for length in range(1, longest + 1):
        pairs = np.flatnonzero(distances == length)
        nodes, before = pairs % size, predecessors.take(pairs).astype(np.int64)
        paths[pairs] = paths[pairs - nodes + before]
        paths[pairs, length - 1] = lowest_edges[cells.searchsorted(before * size + nodes)]
    return paths.reshape(*distances.shape, longest)
