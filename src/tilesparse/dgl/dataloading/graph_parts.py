"""Samplers that have no seeds, and give a part of a graph of one type to train on as a whole."""

import os

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.dataloading.prefetch import set_edge_lazy_features, set_node_lazy_features
from tilesparse.dgl.dataloading.samplers import Sampler, prepare_draws
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device, Ids
from tilesparse.dgl.ids import as_tensor, by_first_appearance, extent, pointers
from tilesparse.dgl.random import choice, generator
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sampling.hints import Names
from tilesparse.dgl.sampling.randomwalks import PADDING, random_walk
from tilesparse.dgl.subgraphs import node_subgraph
from tilesparse.dgl.transforms.common import homogeneous_relation
from tilesparse.dgl.transforms.partition import metis_partition_assignment

__all__ = ["ClusterGCNSampler", "SAINTSampler"]


class _PartSampler(Sampler):
    def __init__(self, prefetch_ndata: Names, prefetch_edata: Names, output_device: Device) -> None:
        self.prefetch_ndata, self.prefetch_edata = prefetch_ndata or [], prefetch_edata or []
        self.output_device = output_device

    def _subgraph(self, g: DGLGraph, nodes: Tensor) -> DGLGraph:
        part = node_subgraph(g, nodes.to(g.device, g.idtype), output_device=self.output_device)
        set_node_lazy_features(part, self.prefetch_ndata)
        set_edge_lazy_features(part, self.prefetch_edata)
        return part

    def _prepare(self, g: DGLGraph) -> None:
        prepare_draws(g, "out")


class SAINTSampler(_PartSampler):
    """GraphSAINT's subgraphs (Zeng et al., 2020), one for each batch, whatever ids that has.

    Parameters
    ----------
    mode : {"node", "edge", "walk"}
        "node" draws `budget` nodes in proportion to their out-degrees. "edge" takes the ends of `budget` edges, drawn
        in proportion to the sum of the reciprocals of their ends' degrees. For "walk", `budget` is a number of uniform
        roots and a number of steps from each. Draws are with replacement, and a degree of 0 counts as 1.
    cache : bool
        Keep the chances with the graph. The sampler may be used on other graphs either way.
    """

    def __init__(
        self,
        mode: str,
        budget: int | tuple[int, int],
        cache: bool = True,
        prefetch_ndata: Names = None,
        prefetch_edata: Names = None,
        output_device: Device = "cpu",
    ) -> None:
        super().__init__(prefetch_ndata, prefetch_edata, output_device)
        check_choice(mode, "mode", ("node", "edge", "walk"))
        counts = as_tensor(budget, "budget")
        if len(counts) != (2 if mode == "walk" else 1) or (counts < 0).any():
            expected = "a number of roots and a number of steps" if mode == "walk" else f"a number of {mode}s"
            raise DGLError(f"budget must be {expected}, got {budget}")
        self.mode, self.budget, self.cache = mode, budget, cache

    def sample(self, g: DGLGraph, indices: object) -> DGLGraph:
        """The subgraph of the drawn nodes, in the order of their ids."""
        del indices
        relation, counts = homogeneous_relation(g, "SAINTSampler"), as_tensor(self.budget, "budget").tolist()
        if self.mode == "walk":
            roots = choice(g.num_nodes(), counts[0] if g.num_nodes() else 0).to(g.device, g.idtype)
            traces = random_walk(g, roots, length=counts[1])[0]
            nodes = traces[traces != PADDING]
        else:
            sums = self._running_chances(relation)
            marks = torch.from_numpy(generator().random(counts[0] if len(sums) else 0)).sort().values
            drawn = torch.searchsorted(sums, marks * sums[-1:]).to(g.device)
            nodes = drawn if self.mode == "node" else torch.cat([relation.src[drawn], relation.dst[drawn]])
        return self._subgraph(g, nodes.unique())

    def _running_chances(self, relation: Relation) -> Tensor:
        """The running sums of the nodes' or the edges' chances, on the host, where there is float64."""

        def make() -> Tensor:
            out_degrees, in_degrees = (relation.degrees(way).clamp(min=1).float() for way in ("out", "in"))
            if self.mode == "node":
                return out_degrees.cpu().cumsum(0, dtype=torch.float64)
            return (1 / out_degrees[relation.src] + 1 / in_degrees[relation.dst]).cpu().cumsum(0, dtype=torch.float64)

        return relation.kept(("GraphSAINT", self.mode), make) if self.cache else make()

    def _prepare(self, g: DGLGraph) -> None:
        super()._prepare(g)
        if self.cache and self.mode != "walk":
            self._running_chances(homogeneous_relation(g, "SAINTSampler"))


class ClusterGCNSampler(_PartSampler):
    """Cluster-GCN's subgraphs (Chiang et al., 2019). The loader's ids are those of `k` parts of the graph.

    The parts are those of `metis_partition_assignment`. They are always the same for one graph, so nothing is read from
    `cache_path` or written there.
    """

    def __init__(
        self,
        g: DGLGraph,
        k: int,
        cache_path: str | os.PathLike[str] = "cluster_gcn.pkl",
        balance_ntypes: Tensor | None = None,
        balance_edges: bool = False,
        mode: str = "k-way",
        prefetch_ndata: Names = None,
        prefetch_edata: Names = None,
        output_device: Device = None,
    ) -> None:
        super().__init__(prefetch_ndata, prefetch_edata, output_device)
        del cache_path
        parts = metis_partition_assignment(g, k, balance_ntypes, balance_edges, mode).cpu()
        self.partition_node_ids = parts.argsort(stable=True)
        self.partition_offset = pointers(parts.bincount(minlength=k))

    def sample(self, g: DGLGraph, partition_ids: Ids) -> DGLGraph:
        """The subgraph of the nodes of these parts."""
        parts, offsets = as_tensor(partition_ids, "partition_ids").cpu(), self.partition_offset
        if extent(parts, "partition_ids") >= len(offsets):
            raise DGLError(f"partition_ids must be below {len(offsets) - 1}, got {int(parts.max())}")
        if g.num_nodes() != len(self.partition_node_ids):
            raise DGLError(f"the parts are of a graph with {len(self.partition_node_ids)} nodes, got {g.num_nodes()}")
        parts = by_first_appearance(parts)[0]
        runs = zip(offsets[parts].tolist(), offsets[parts + 1].tolist(), strict=True)
        nodes = self.partition_node_ids
        return self._subgraph(g, torch.cat([nodes[:0], *(nodes[first:end] for first, end in runs)]))
