"""Blocks by layer-neighbour sampling."""

from collections.abc import Sequence

import numpy as np
import torch

from tilesparse.dgl.base import NID
from tilesparse.dgl.dataloading.samplers import Blocks, BlockSampler, check_layers, prepare_draws, sources_of
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device
from tilesparse.dgl.random import next_seed
from tilesparse.dgl.sampling.blocks import block_around
from tilesparse.dgl.sampling.hints import Edges, Fanout, Names, Nodes
from tilesparse.dgl.sampling.labor import Variates, draw_labors
from tilesparse.dgl.sampling.neighbor import seeds_of

__all__ = ["LaborSampler"]


class LaborSampler(BlockSampler):
    """As `NeighborSampler`, but by `sample_labors`, whose blocks have fewer sources for the same variance.

    With `prob` or `importance_sampling`, the blocks' `edata["edge_weights"]` weighs the edges in a mean. With
    `layer_dependency`, all layers of a batch use the same random numbers. Those change gradually over
    `batch_dependency` batches, so that successive ones share nodes, or never if that is not positive.
    """

    def __init__(
        self,
        fanouts: Sequence[Fanout],
        edge_dir: str = "in",
        prob: str | None = None,
        importance_sampling: int = 0,
        layer_dependency: bool = False,
        batch_dependency: int = 1,
        prefetch_node_feats: Names = None,
        prefetch_labels: Names = None,
        prefetch_edge_feats: Names = None,
        output_device: Device = None,
    ) -> None:
        super().__init__(prefetch_node_feats, prefetch_labels, prefetch_edge_feats, output_device)
        check_layers(fanouts, edge_dir)
        self.fanouts, self.edge_dir, self.prob, self.importance_sampling = fanouts, edge_dir, prob, importance_sampling
        self.layer_dependency, self.batch_dependency = layer_dependency, batch_dependency
        self._seed, self._batches = next_seed(), 0

    def set_seed(self, random_seed: int | None = None) -> None:
        """Start again from a seed, so that samplers with the same one agree. None moves on to the next batch."""
        if random_seed is None:
            self._batches += 1
        else:
            self._seed, self._batches = int(random_seed) % 2**64, 0

    def sample_blocks(self, g: DGLGraph, seed_nodes: Nodes, exclude_eids: Edges | None = None) -> Blocks:
        seeds, blocks = seeds_of(g, seed_nodes), []
        for layer, fanout in enumerate(reversed(self.fanouts)):
            variates = self._variates(0 if self.layer_dependency else layer)
            drawn, weights = draw_labors(
                g, seeds, fanout, self.edge_dir, self.prob, self.importance_sampling, variates, exclude_eids
            )
            block = block_around(g, seeds, drawn, self.edge_dir)
            for frame, own in zip(block._edge_frames, weights, strict=True):
                if own is not None:
                    frame["edge_weights"] = own
            seeds = sources_of(block)
            blocks.append(block)
        self.set_seed()
        return blocks[-1].srcdata[NID], seed_nodes, blocks[::-1]

    def _variates(self, layer: int) -> Variates:
        """A worker's sampler is a copy that counts from the same batch in each epoch, so its own seed is mixed in."""
        worker, period, share, own = torch.utils.data.get_worker_info(), 0, 0.0, 0
        if self.batch_dependency > 0:
            period, within = divmod(self._batches, self.batch_dependency)
            share, own = within / self.batch_dependency, worker.seed % 2**64 if worker else 0
        sequences = (np.random.SeedSequence([self._seed, own, layer, each]) for each in (period, period + 1))
        return Variates([int(each.generate_state(1, np.uint64)[0]) for each in sequences], share)

    def _prepare(self, g: DGLGraph) -> None:
        prepare_draws(g, self.edge_dir)
