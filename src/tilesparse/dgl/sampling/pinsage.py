"""PinSAGE's neighbours (Ying et al., 2018): the nodes that short random walks visit most."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical, EType, Ids
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sampling.randomwalks import PADDING, random_walk
from tilesparse.dgl.schema import Types

__all__ = ["PinSAGESampler", "RandomWalkNeighborSampler"]


class RandomWalkNeighborSampler:
    """Called with seeds, it gives a graph with an edge to each from the `num_neighbors` nodes that its walks met most.

    Each of `num_random_walks` walks follows `metapath`, which must end at the type where it begins, up to
    `num_traversals` times. After each traversal the walk counts a visit, and then ends with `termination_prob`. The
    edges' feature `weight_column` has the counts. A tie goes to the lowest node id.
    """

    def __init__(
        self,
        G: DGLGraph,
        num_traversals: int,
        termination_prob: float,
        num_random_walks: int,
        num_neighbors: int,
        metapath: Sequence[EType] | None = None,
        weight_column: str = "weights",
    ) -> None:
        if metapath is None and not G.is_homogeneous:
            raise DGLError("a graph of several types needs a metapath")
        path = [G.to_canonical_etype(etype) for etype in ([None] if metapath is None else metapath)]
        if not path or path[0][0] != path[-1][2]:
            raise DGLError(f"the metapath must end at the type of node where it begins, got {path}")
        if min(num_traversals, num_random_walks) < 1 or num_neighbors < 0:
            raise DGLError("num_traversals and num_random_walks must be positive, and num_neighbors not negative")
        self.G, self.ntype, self.metapath, self.weight_column = G, path[0][0], path, weight_column
        self.num_traversals, self.termination_prob = num_traversals, termination_prob
        self.num_random_walks, self.num_neighbors = num_random_walks, num_neighbors

    def __call__(self, seed_nodes: Ids) -> DGLGraph:
        g, hops, size = self.G, len(self.metapath), self.G.num_nodes(self.ntype)
        seeds = g._ids(seed_nodes, "seed_nodes", size)
        restart_prob = torch.zeros(hops * self.num_traversals, dtype=torch.float64, device="cpu")
        restart_prob[hops::hops] = self.termination_prob
        starts = seeds.repeat_interleave(self.num_random_walks)
        traces = random_walk(g, starts, metapath=self.metapath * self.num_traversals, restart_prob=restart_prob)[0]
        visits = traces[:, hops::hops].reshape(len(seeds), self.num_random_walks * self.num_traversals)
        places, neighbours, counts = _most_frequent(visits, self.num_neighbors)
        relation = Relation(neighbours, seeds[places], size, size)
        types = Types.of([self.ntype], [(self.ntype, "_E", self.ntype)])
        found = DGLGraph._of(types, [relation], [Frame(size, g.device)])
        found.edata[self.weight_column] = counts
        return found


class PinSAGESampler(RandomWalkNeighborSampler):
    """The same, for the metapath from `ntype` to `other_type` and back."""

    def __init__(
        self,
        G: DGLGraph,
        ntype: str,
        other_type: str,
        num_traversals: int,
        termination_prob: float,
        num_random_walks: int,
        num_neighbors: int,
        weight_column: str = "weights",
    ) -> None:
        metapath = [_first_etype(G, ntype, other_type), _first_etype(G, other_type, ntype)]
        super().__init__(G, num_traversals, termination_prob, num_random_walks, num_neighbors, metapath, weight_column)


def _first_etype(g: DGLGraph, source: str, destination: str) -> Canonical:
    for etype in g.canonical_etypes:
        if etype[::2] == (source, destination):
            return etype
    raise DGLError(f"the graph has no type of edge from {source!r} to {destination!r}")


def _most_frequent(visits: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The `count` most frequent nodes of each row, as their rows, the nodes, and how often each is there."""
    width, nodes = visits.shape[1], visits.sort(dim=1).values
    columns = torch.arange(width, device=visits.device)
    is_first = nodes != torch.nn.functional.pad(nodes[:, :-1], (1, 0), value=PADDING)  # of its run of equal nodes
    is_last = (nodes != torch.nn.functional.pad(nodes[:, 1:], (0, 1), value=PADDING)) & (nodes != PADDING)
    times = (columns + 1 - (columns * is_first).cummax(1).values) * is_last
    best = (times * width - columns).topk(min(count, width)).indices
    nodes, times = nodes.gather(1, best), times.gather(1, best)
    kept = times.nonzero(as_tuple=True)
    return kept[0], nodes[kept], times[kept].to(visits.dtype)
