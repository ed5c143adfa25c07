"""Graphs whose communities are to be found."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.batching import batch
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import CachedDataset, OneGraphDataset, integers
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.splits import numpy_stream
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.networkx_graphs import from_networkx
from tilesparse.dgl.transforms import line_graph

__all__ = ["KarateClub", "KarateClubDataset", "SBMMixture", "SBMMixtureDataset"]

_Item = tuple[DGLGraph, DGLGraph, Tensor, Tensor, Tensor]


class KarateClubDataset(OneGraphDataset):
    """Zachary's 34 members of a club. `label` is 0 for those who followed the instructor."""

    _CACHED = ()
    num_classes = 2

    def __init__(self, transform: Transform = None) -> None:
        super().__init__("karate_club", None, transform=transform)

    def process(self) -> None:
        import networkx

        club = networkx.karate_club_graph()
        self._graph = from_networkx(club)
        self._graph.ndata["label"] = integers([side != "Mr. Hi" for _, side in club.nodes(data="club")])


class SBMMixtureDataset(CachedDataset):
    """Stochastic block models of equal communities (Chen, Li and Bruna, 2019).

    An item is a graph, its line graph without backtracking, the degrees of both, and each edge's source. For each graph
    `pq` has two numbers, which divided by `n_nodes` are the densities of edges within and between communities.
    "Appendix_C" draws them so that they add up to `k * avg_deg`.
    """

    def __init__(
        self,
        n_graphs: int,
        n_nodes: int,
        n_communities: int,
        k: int = 2,
        avg_deg: float = 3,
        pq: str | Sequence[tuple[float, float]] = "Appendix_C",
        rng: np.random.RandomState | None = None,
    ) -> None:
        if n_nodes % n_communities:
            raise DGLError(f"n_nodes must be a multiple of n_communities, got {n_nodes} and {n_communities}")
        self._stream, self._n_nodes, self._n_communities = rng or numpy_stream(), n_nodes, n_communities
        if isinstance(pq, str):
            check_choice(pq, "pq", ("Appendix_C",))
            lower = self._stream.uniform(0, avg_deg - math.sqrt(avg_deg), n_graphs)
            within = np.where(self._stream.random(n_graphs) < 0.5, lower, k * avg_deg - lower)
            pq = [(each, k * avg_deg - each) for each in within.tolist()]
        if len(pq) != n_graphs:
            raise DGLError(f"pq must have a pair for each of {n_graphs} graphs, got {len(pq)}")
        self._pq = pq
        super().__init__("sbmmixture", None)

    def process(self) -> None:
        self._graphs = [self._block_model(within, between) for within, between in self._pq]
        self._line_graphs = [line_graph(g, backtracking=False) for g in self._graphs]

    def _block_model(self, within: float, between: float) -> DGLGraph:
        generator, size = np.random.default_rng(self._stream.randint(2**31)), self._n_nodes // self._n_communities
        blocks = []
        for row, col in zip(*np.triu_indices(self._n_communities), strict=True):
            count = round((within if row == col else between) / self._n_nodes * size**2)
            cells = np.stack(np.divmod(generator.choice(size**2, min(count, size**2), replace=False), size))
            blocks.append(cells + np.array([[row], [col]]) * size)
        src, dst = np.concatenate(blocks, axis=1)
        upper, strict = src <= dst, src < dst
        ends = np.concatenate([src[upper], dst[strict]]), np.concatenate([dst[upper], src[strict]])
        return graph(ends, num_nodes=self._n_nodes)

    def __len__(self) -> int:
        return len(self._graphs)

    def __getitem__(self, idx: int) -> _Item:
        g, lines = self._graphs[idx], self._line_graphs[idx]
        return g, lines, g.in_degrees().float(), lines.in_degrees().float(), g.edges()[0]

    def collate_fn(self, x: Sequence[_Item]) -> tuple[DGLGraph, DGLGraph, np.ndarray, np.ndarray, np.ndarray]:
        """Items as one, with NumPy's arrays in place of tensors."""
        graphs, line_graphs, degrees, line_degrees, _ = zip(*x, strict=True)
        joined = batch(graphs)
        arrays = torch.cat(degrees).numpy(), torch.cat(line_degrees).numpy(), joined.edges()[0].numpy()
        return joined, batch(line_graphs), *arrays


KarateClub, SBMMixture = KarateClubDataset, SBMMixtureDataset
