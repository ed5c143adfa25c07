"""Attaching motifs to a base graph."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import integers, localised
from tilesparse.dgl.graphs import DGLGraph

Pair = tuple[int, int]


class Planting:
    """A graph that is being built. The base's nodes have the label 0."""

    def __init__(self, edges: Iterable[Pair], num_nodes: int) -> None:
        self.edges, self._labels, self._base_size = list(edges), [0] * num_nodes, num_nodes

    def anchors(self, count: int) -> list[int]:
        """So many nodes of the base, evenly spaced."""
        return [at * (self._base_size // count) for at in range(count)]

    def attach(self, edges: Iterable[Pair], labels: Sequence[int], anchor: int) -> int:
        """Add a motif, with an edge from its first node to the anchor. Returns that first node."""
        first = len(self._labels)
        self.edges += [(first + src, first + dst) for src, dst in edges] + [(first, anchor)]
        self._labels += labels
        return first

    def finish(self, perturb_ratio: float, stream: np.random.RandomState) -> DGLGraph:
        """The graph, with new random edges that are this share of the others."""
        count, taken = len(self._labels), set(self.edges)
        wanted, free = int(len(self.edges) * perturb_ratio), count * (count - 1) - len(self.edges)
        if wanted > free:
            raise DGLError(f"perturb_ratio must be at most {free / len(self.edges):.4f}, got {perturb_ratio}")
        while wanted > 0:
            edge = stream.randint(count), stream.randint(count)
            if edge[0] != edge[1] and edge not in taken:
                taken.add(edge)
                self.edges.append(edge)
                wanted -= 1
        g = graph(self.edges, num_nodes=count)
        g.ndata["label"], g.ndata["feat"] = integers(self._labels), torch.ones(count, 1, dtype=torch.float32)
        return localised(g)
