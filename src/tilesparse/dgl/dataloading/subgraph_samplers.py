"""Samplers of the subgraph that a batch's sampled neighbourhood induces."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import NID, DGLError
from tilesparse.dgl.dataloading.prefetch import set_edge_lazy_features, set_node_lazy_features
from tilesparse.dgl.dataloading.samplers import Sampler, prepare_draws
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device
from tilesparse.dgl.random import choice, generator
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sampling.blocks import after_seeds, neighbourhood, numbered
from tilesparse.dgl.sampling.hints import Edges, Fanout, Names, Nodes
from tilesparse.dgl.sampling.neighbor import draw_edges, seeds_of
from tilesparse.dgl.sampling.utils import EidExcluder
from tilesparse.dgl.subgraphs import node_subgraph

__all__ = ["CappedNeighborSampler", "ShaDowKHopSampler"]


class ShaDowKHopSampler(Sampler):
    """The subgraph of the nodes that `NeighborSampler` would reach, which begin with the seeds (Zeng et al., 2021).

    A seed that is listed twice is a node twice. Both copies have its edges in, and the first has those out.
    """

    def __init__(
        self,
        fanouts: Sequence[Fanout],
        replace: bool = False,
        prob: str | None = None,
        prefetch_node_feats: Names = None,
        prefetch_edge_feats: Names = None,
        output_device: Device = None,
    ) -> None:
        self.fanouts, self.replace, self.prob, self.output_device = fanouts, replace, prob, output_device
        self.prefetch_node_feats, self.prefetch_edge_feats = prefetch_node_feats, prefetch_edge_feats

    def sample(
        self, g: DGLGraph, seed_nodes: Nodes, exclude_eids: Edges | None = None
    ) -> tuple[Nodes, Nodes, DGLGraph]:
        """The subgraph's nodes, the seeds, and the subgraph, which lacks `exclude_eids`."""
        part = _induced(g, self._reached(g, seeds_of(g, seed_nodes), exclude_eids))
        nodes = part.ndata[NID]
        part = (part if exclude_eids is None else EidExcluder(exclude_eids)(part)).to(self.output_device)
        set_node_lazy_features(part, self.prefetch_node_feats)
        set_edge_lazy_features(part, self.prefetch_edge_feats)
        return nodes, seed_nodes, part

    def _reached(self, g: DGLGraph, nodes: list[Tensor], exclude: Edges | None) -> list[Tensor]:
        for fanout in reversed(self.fanouts):
            drawn = draw_edges(g, nodes, fanout, "in", self.prob, self.replace, exclude)
            nodes = neighbourhood(g, nodes, drawn, "in")[0]
        return nodes

    def _prepare(self, g: DGLGraph) -> None:
        prepare_draws(g, "in")
        prepare_draws(g, "out")


class CappedNeighborSampler(ShaDowKHopSampler):
    """The subgraph of the seeds and of at most `fixed_k` nodes from each hop, in the order of their ids.

    The types share `fixed_k` in proportion to their nodes in the hop, or with `upsample_rare_types` to the square
    roots of those numbers.
    """

    def __init__(
        self,
        fanouts: Sequence[Fanout],
        fixed_k: int,
        upsample_rare_types: bool,
        replace: bool = False,
        prob: str | None = None,
        prefetch_node_feats: Names = None,
        prefetch_edge_feats: Names = None,
        output_device: Device = None,
    ) -> None:
        super().__init__(fanouts, replace, prob, prefetch_node_feats, prefetch_edge_feats, output_device)
        if fixed_k < 0:
            raise DGLError(f"fixed_k must not be negative, got {fixed_k}")
        self.fixed_k, self.upsample_rare_types = fixed_k, upsample_rare_types

    def sample(self, g: DGLGraph, indices: Nodes, exclude_eids: Edges | None = None) -> tuple[Nodes, Nodes, DGLGraph]:
        """The subgraph's nodes, the seeds, and the subgraph, which lacks `exclude_eids`."""
        return super().sample(g, indices, exclude_eids)

    def _reached(self, g: DGLGraph, nodes: list[Tensor], exclude: Edges | None) -> list[Tensor]:
        hops, no_seeds = [nodes], [ids[:0] for ids in nodes]
        for fanout in reversed(self.fanouts):
            drawn = draw_edges(g, hops[-1], fanout, "in", self.prob, self.replace, exclude)
            met = neighbourhood(g, no_seeds, drawn, "in")[0]
            counts = self._quotas([len(ids) for ids in met])
            hops.append([choice(ids, count, replace=False) for ids, count in zip(met, counts, strict=True)])
        return [torch.cat(parts).unique() for parts in zip(*hops, strict=True)]

    def _quotas(self, counts: list[int]) -> list[int]:
        """How many nodes of each type to keep. What rounding down leaves over is shared at random."""
        if not any(counts):
            return counts
        shares = np.power(counts, 0.5 if self.upsample_rare_types else 1.0)
        shares /= shares.sum()
        quotas = (self.fixed_k * shares).astype(np.int64)
        quotas += generator().multinomial(self.fixed_k - quotas.sum(), shares)
        return np.minimum(quotas, counts).tolist()


def _induced(g: DGLGraph, nodes: list[Tensor]) -> DGLGraph:
    """`node_subgraph`, for nodes that may repeat."""
    distinct, places = zip(
        *(numbered(ids, each.size) for ids, each in zip(nodes, g._node_frames, strict=True)), strict=True
    )
    part = node_subgraph(g, dict(zip(g.ntypes, distinct, strict=True)))
    if part.num_nodes() == sum(map(len, nodes)):
        return part
    relations, edge_frames = [], []
    for relation, frame, (u, v) in zip(part._relations, part._edge_frames, g._types.ends, strict=True):
        rows, edges = ts.slice_rows(relation.matrix, places[v])
        dst, src = rows.coo()
        [src] = after_seeds(places[u], [src], relation.num_src)[1]
        relations.append(Relation(src, dst, len(nodes[u]), len(nodes[v])))
        edge_frames.append(frame.taking(edges))
    node_frames = [frame.taking(ids) for frame, ids in zip(part._node_frames, places, strict=True)]
    return DGLGraph._of(g._types, relations, node_frames, edge_frames)
