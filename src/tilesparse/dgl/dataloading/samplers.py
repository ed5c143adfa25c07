"""From a batch of seeds to what a model needs for them."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, NID, DGLError, check_choice, translated
from tilesparse.dgl.dataloading.prefetch import set_dst_lazy_features, set_edge_lazy_features, set_src_lazy_features
from tilesparse.dgl.frames import Frame, Rows
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device
from tilesparse.dgl.random import next_seed
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sampling.blocks import block_around
from tilesparse.dgl.sampling.hints import Edges, Fanout, Names, Nodes
from tilesparse.dgl.sampling.neighbor import draw_edges, seeds_of
from tilesparse.dgl.transforms.blocks import assemble_block

__all__ = ["BlockSampler", "MultiLayerFullNeighborSampler", "MultiLayerNeighborSampler", "NeighborSampler", "Sampler"]

Blocks = tuple[Nodes, Nodes, list[DGLGraph]]  # the input nodes, the output nodes, and a block for each layer


class Sampler:
    """What a `DataLoader` calls for each batch."""

    def sample(self, g: DGLGraph, indices: Any) -> object:
        """Anything, which the loader yields. `indices` is a tensor, or a dictionary of them by type."""
        raise NotImplementedError(f"{type(self).__name__} must define sample")

    def _prepare(self, g: DGLGraph) -> None:
        """Derive what `sample` reads of the graph, so that workers share it. This must draw nothing."""
        prepare_draws(g, "in")


class BlockSampler(Sampler):
    """A sampler of blocks. The features named for prefetching are gathered with them, and any others when read."""

    def __init__(
        self,
        prefetch_node_feats: Names = None,
        prefetch_labels: Names = None,
        prefetch_edge_feats: Names = None,
        output_device: Device = None,
    ) -> None:
        self.prefetch_node_feats, self.prefetch_labels = prefetch_node_feats or [], prefetch_labels or []
        self.prefetch_edge_feats, self.output_device = prefetch_edge_feats or [], output_device

    def sample_blocks(self, g: DGLGraph, seed_nodes: Nodes, exclude_eids: Edges | None = None) -> Blocks:
        """The input nodes, the output nodes, and a block for each layer from the first."""
        raise NotImplementedError(f"{type(self).__name__} must define sample_blocks")

    def assign_lazy_features(self, result: Blocks) -> Blocks:
        """Gather the features that are named for prefetching."""
        blocks = result[2]
        set_src_lazy_features(blocks[0], self.prefetch_node_feats)
        set_dst_lazy_features(blocks[-1], self.prefetch_labels)
        for block in blocks:
            set_edge_lazy_features(block, self.prefetch_edge_feats)
        return result

    def sample(self, g: DGLGraph, seed_nodes: Nodes, exclude_eids: Edges | None = None) -> Blocks:
        """`sample_blocks`, with the features prefetched, on the output device."""
        inputs, outputs, blocks = self.sample_blocks(g, seed_nodes, exclude_eids=exclude_eids)
        return self.assign_lazy_features((inputs, outputs, [block.to(self.output_device) for block in blocks]))


class NeighborSampler(BlockSampler):
    """For each layer from the first, `fanouts` has the edges to draw for a node, or such numbers by type.

    `prob` or `mask` names a feature of the edges, as for `sample_neighbors`. Each block is what that and then
    `to_block` would give. `fused` allows a shortcut to the same result.

    A block's edges always lead to its seeds, so with `edge_dir="out"` the blocks are those of the reversed graph. A
    seed that is listed twice is a destination twice, with a sample of its own each time.
    """

    def __init__(
        self,
        fanouts: Sequence[Fanout],
        edge_dir: str = "in",
        prob: str | None = None,
        mask: str | None = None,
        replace: bool = False,
        prefetch_node_feats: Names = None,
        prefetch_labels: Names = None,
        prefetch_edge_feats: Names = None,
        output_device: Device = None,
        fused: bool = True,
    ) -> None:
        super().__init__(prefetch_node_feats, prefetch_labels, prefetch_edge_feats, output_device)
        if prob is not None and mask is not None:
            raise DGLError("give prob or mask, not both")
        check_layers(fanouts, edge_dir)
        self.fanouts, self.edge_dir, self.prob = fanouts, edge_dir, prob or mask
        self.replace, self.fused = replace, fused

    def sample_blocks(self, g: DGLGraph, seed_nodes: Nodes, exclude_eids: Edges | None = None) -> Blocks:
        seeds, blocks = seeds_of(g, seed_nodes), []
        is_usual = self.fused and g.is_homogeneous and self.edge_dir == "in" and self.prob is None
        is_usual = is_usual and exclude_eids is None and len(seeds[0].unique()) == len(seeds[0])
        for fanout in reversed(self.fanouts):
            if is_usual and isinstance(fanout, int):
                block = _even_block(g, seeds[0], fanout, self.replace)
            else:
                drawn = draw_edges(g, seeds, fanout, self.edge_dir, self.prob, self.replace, exclude_eids)
                block = block_around(g, seeds, drawn, self.edge_dir)
            seeds = sources_of(block)
            blocks.append(block)
        return blocks[-1].srcdata[NID], seed_nodes, blocks[::-1]

    def _prepare(self, g: DGLGraph) -> None:
        prepare_draws(g, self.edge_dir)
        if g.is_homogeneous and self.edge_dir == "in":
            matrix, rows = g._relation().by_destination[0], g._count_to(min(g.num_nodes(), 1))
            ts.to_block(matrix, rows, ts.sample_rows(matrix, rows, 1, seed=0).entry_ids)


class MultiLayerFullNeighborSampler(NeighborSampler):
    """Every edge, in each of so many layers."""

    def __init__(self, num_layers: int, **kwargs: Any) -> None:
        super().__init__([-1] * num_layers, **kwargs)


MultiLayerNeighborSampler = NeighborSampler


def check_layers(fanouts: Sequence[Fanout], edge_dir: str) -> None:
    """The arguments that samplers of blocks share."""
    check_choice(edge_dir, "edge_dir", ("in", "out"))
    if not len(fanouts):
        raise DGLError("fanouts must have a number for each layer, and there is none")


def sources_of(block: DGLGraph) -> list[Tensor]:
    """The old ids of a block's sources of each type, which are the seeds of the layer before it."""
    return [block._node_frames[at][NID] for at in block._types.sources.values()]


def prepare_draws(g: DGLGraph, edge_dir: str, *, excluding: bool = False) -> None:
    """Compress the edges, and load the kernels that draw and number them."""
    for relation in g._relations:
        matrix = relation.side(edge_dir)
        rows, barred = (g._count_to(min(count, 1)) for count in (matrix.shape[0], matrix.nnz))
        drawn = ts.sample_rows(matrix, rows, 1, exclude=barred if excluding else None, seed=0).entry_ids
        ts.to_block(matrix, rows, drawn)


@translated
def _even_block(g: DGLGraph, seeds: Tensor, fanout: int, replace: bool) -> DGLGraph:
    """The usual case, in which the edges' ids need not be looked up unless something reads them."""
    matrix, edge_ids = g._relation().by_destination
    drawn = ts.sample_rows(matrix, seeds, fanout, replace=bool(replace), seed=next_seed()).entry_ids
    part, sources = ts.to_block(matrix, seeds, drawn)
    edges = (
        g._edges(None).taking(edge_ids[drawn], EID)
        if g.edata
        else Frame(len(drawn), g.device, {EID: Rows(edge_ids, drawn, g.device)})
    )
    return assemble_block(g, [Relation.of(part)], [sources, seeds], [edges])
