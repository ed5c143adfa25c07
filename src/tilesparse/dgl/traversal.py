"""Breadth-first search. As in DGL, the levels are worked out at once and are on the CPU."""

from typing import Any

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, refuse_other_names, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import by_first_appearance

__getattr__ = refuse_other_names(__name__)
__all__ = ["bfs_edges_generator", "bfs_nodes_generator"]


def bfs_nodes_generator(graph: DGLGraph, source: Any, reverse: bool = False) -> tuple[Tensor, ...]:
    """The nodes of each level, of which the first is `source`. With `reverse`, edges are followed backwards."""
    first, levels = _search(graph, source, reverse)
    return (first.cpu(), *(level.nodes.cpu() for level in levels)) if len(first) else ()


def bfs_edges_generator(graph: DGLGraph, source: Any, reverse: bool = False) -> tuple[Tensor, ...]:
    """For each level after the first, the edge that first reached each node."""
    return tuple(level.entry_ids.cpu() for level in _search(graph, source, reverse)[1])


@translated
def _search(graph: DGLGraph, source: Any, reverse: bool) -> tuple[Tensor, list[Any]]:
    if not graph.is_homogeneous:
        raise DGLError("only a graph of one type can be searched")
    first = graph._ids(source.to(graph.device) if isinstance(source, torch.Tensor) else source, "source")
    return first, ts.bfs(graph._relation().side("in" if reverse else "out"), by_first_appearance(first)[0])[1:]
