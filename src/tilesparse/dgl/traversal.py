"""Breadth-first, topological and depth-first orders. As in DGL, they are worked out at once and are on the CPU."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, refuse_other_names
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Ids
from tilesparse.dgl.ids import by_first_appearance

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "bfs_edges_generator",
    "bfs_nodes_generator",
    "dfs_edges_generator",
    "dfs_labeled_edges_generator",
    "topological_nodes_generator",
]

Frontiers = tuple[Tensor, ...]
_FORWARD, _REVERSE, _NONTREE = range(3)  # DGL's labels of a depth-first step


def bfs_nodes_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Frontiers:
    """The nodes of each level, of which the first is `source`. With `reverse`, edges are followed backwards."""
    successors, first = _successors(graph, reverse), _sources(graph, source)
    levels = ts.bfs(successors, by_first_appearance(first)[0])[1:]
    return (first.cpu(), *(level.nodes.cpu() for level in levels)) if len(first) else ()


def bfs_edges_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Frontiers:
    """For each level after the first, the edge that first reached each node."""
    levels = ts.bfs(_successors(graph, reverse), by_first_appearance(_sources(graph, source))[0])[1:]
    return tuple(level.entry_ids.cpu() for level in levels)


def topological_nodes_generator(graph: DGLGraph, reverse: bool = False) -> Frontiers:
    """The nodes without incoming edges, and then level by level those whose predecessors have all been listed.

    Within a level, nodes come in the order in which their last edge is met. A cycle is an error.
    """
    indptr, neighbors, _ = (each.numpy(force=True) for each in _successors(graph, reverse).csr())
    degrees = np.diff(indptr)
    waiting = np.bincount(neighbors, minlength=len(degrees))  # each node's edges that have not been met
    last_met = np.empty(len(degrees), np.int64)
    level, levels = np.flatnonzero(waiting == 0), []
    while len(level):
        levels.append(torch.from_numpy(level).to(graph.idtype))
        counts = degrees[level]
        ends = counts.cumsum()
        reached = neighbors[np.repeat(indptr[level] - (ends - counts), counts) + np.arange(ends[-1])]
        np.subtract.at(waiting, reached, 1)
        ready = reached[waiting[reached] == 0]
        places = np.arange(len(ready))
        last_met[ready] = places  # Of a repeated index, NumPy keeps the last value.
        level = ready[last_met[ready] == places]
    if waiting.any():
        raise DGLError(f"the graph has a cycle, so node {waiting.nonzero()[0][0]} has no place in a topological order")
    return tuple(levels)


def dfs_edges_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Frontiers:
    """The edges of a depth-first tree from each source. Step `k` has the `k`-th edge of every tree that has one."""
    return depth_first_steps(graph, source, reverse, False, False)[0]


def dfs_labeled_edges_generator(
    graph: DGLGraph,
    source: Ids,
    reverse: bool = False,
    has_reverse_edge: bool = False,
    has_nontree_edge: bool = False,
    return_labels: bool = True,
) -> Frontiers | tuple[Frontiers, Frontiers]:
    """`dfs_edges_generator` with more kinds of step, and with their labels.

    The label is 0 for an edge to a new node, 1 for the return along it (with `has_reverse_edge`), and 2 for an edge to
    a node that has been seen (with `has_nontree_edge`).
    """
    edges, labels = depth_first_steps(graph, source, reverse, has_reverse_edge, has_nontree_edge)
    return (edges, labels) if return_labels else edges


def depth_first_steps(
    graph: DGLGraph, source: Ids, reverse: bool, has_reverse_edge: bool, has_nontree_edge: bool
) -> tuple[Frontiers, Frontiers]:
    """The edges and the labels of each step. The searches from several sources are independent."""
    indptr, neighbors, edge_ids = (each.tolist() for each in _successors(graph, reverse).csr())
    is_wanted = {_FORWARD: True, _REVERSE: has_reverse_edge, _NONTREE: has_nontree_edge}
    rows: list[tuple[int, int, int]] = []  # the number of a step, its edge and its label
    for root in _sources(graph, source).tolist():
        wanted = (step for step in _depth_first(indptr, neighbors, root) if is_wanted[step[1]])
        rows += [(number, edge_ids[position], label) for number, (position, label) in enumerate(wanted)]
    if not rows:
        return (), ()
    numbers, edges, labels = torch.tensor(rows).unbind(1)
    order, sizes = numbers.argsort(stable=True), numbers.bincount().tolist()
    return edges[order].to(graph.idtype).split(sizes), labels[order].split(sizes)


def _depth_first(indptr: list[int], neighbors: list[int], root: int) -> Iterator[tuple[int, int]]:
    """Each step's position in the compressed rows, and its label."""
    seen = {root}
    # For each node from the root to the present one: the position that led to it, and those it has yet to try.
    path = [(-1, iter(range(indptr[root], indptr[root + 1])))]
    while path:
        arrival, untried = path[-1]
        position = next(untried, None)
        if position is None:
            path.pop()
            if path:
                yield arrival, _REVERSE
        elif (node := neighbors[position]) in seen:
            yield position, _NONTREE
        else:
            seen.add(node)
            path.append((position, iter(range(indptr[node], indptr[node + 1]))))
            yield position, _FORWARD


def _successors(graph: DGLGraph, reverse: bool) -> ts.SparseMatrix:
    """The matrix whose rows hold the nodes that each one leads to."""
    if not isinstance(graph, DGLGraph) or not graph.is_homogeneous:
        raise DGLError("only a graph with one type of node and one of edge can be traversed")
    return graph._relation().side("in" if reverse else "out")


def _sources(graph: DGLGraph, source: Ids) -> Tensor:
    return graph._ids(source.to(graph.device) if isinstance(source, Tensor) else source, "source", graph.num_nodes())
