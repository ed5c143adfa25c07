"""From a batch of seeds to what a model needs for them."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import EID, NID, DGLError, translated
from tilesparse.dgl.frames import Frame, Rows
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.random import next_seed
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.sampling import draw_edges, seeds_of
from tilesparse.dgl.transforms.blocks import assemble_block, block_of


class Sampler:
    """What a `DataLoader` calls for each batch."""

    def sample(self, g: DGLGraph, indices: Any) -> Any:
        """Anything, which the loader yields."""
        raise NotImplementedError(f"{type(self).__name__} must define sample")


class BlockSampler(Sampler):
    """A sampler of blocks. The features named for prefetching are gathered with them, and any others when read."""

    def __init__(
        self,
        prefetch_node_feats: Any = None,
        prefetch_labels: Any = None,
        prefetch_edge_feats: Any = None,
        output_device: Any = None,
    ) -> None:
        self.prefetch_node_feats, self.prefetch_labels = prefetch_node_feats or [], prefetch_labels or []
        self.prefetch_edge_feats, self.output_device = prefetch_edge_feats or [], output_device

    def sample_blocks(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> tuple[Any, Any, list[DGLGraph]]:
        """The input nodes, the output nodes, and a block for each layer from the first."""
        raise NotImplementedError(f"{type(self).__name__} must define sample_blocks")

    def sample(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> Any:
        """`sample_blocks`, with the features prefetched, on the output device."""
        inputs, outputs, blocks = self.sample_blocks(g, seed_nodes, exclude_eids=exclude_eids)
        blocks = [block.to(self.output_device) for block in blocks]
        wanted = [(blocks[0].srcnodes, self.prefetch_node_feats), (blocks[-1].dstnodes, self.prefetch_labels)]
        for members, names in [*wanted, *((block.edges, self.prefetch_edge_feats) for block in blocks)]:
            for kind, own in names.items() if isinstance(names, Mapping) else [(None, names)]:
                for name in own:
                    if members[kind].data.get(name) is None:
                        raise DGLError(f"the graph has no feature {name!r} to prefetch")
        return inputs, outputs, blocks


class NeighborSampler(BlockSampler):
    """For each layer from the first, `fanouts` has the edges to draw for a node, or such numbers by type.

    `prob` or `mask` names a feature of the edges, as for `sample_neighbors`. Each block is what that and then
    `to_block` would give. `fused` allows a shortcut to the same result.
    """

    def __init__(
        self,
        fanouts: Sequence[Any],
        edge_dir: str = "in",
        prob: str | None = None,
        mask: str | None = None,
        replace: bool = False,
        prefetch_node_feats: Any = None,
        prefetch_labels: Any = None,
        prefetch_edge_feats: Any = None,
        output_device: Any = None,
        fused: bool = True,
    ) -> None:
        super().__init__(prefetch_node_feats, prefetch_labels, prefetch_edge_feats, output_device)
        if prob is not None and mask is not None:
            raise DGLError("give prob or mask, not both")
        if edge_dir != "in":
            raise DGLError(f"edge_dir must be 'in', since a block's edges lead to its seeds, got {edge_dir!r}")
        if not len(fanouts):
            raise DGLError("fanouts must have a number for each layer, and there is none")
        self.fanouts, self.edge_dir, self.prob = fanouts, edge_dir, prob or mask
        self.replace, self.fused = replace, fused

    def sample_blocks(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> tuple[Any, Any, list[DGLGraph]]:
        nodes, blocks = seed_nodes, []
        is_even = self.fused and g.is_homogeneous and self.prob is None and exclude_eids is None
        for fanout in reversed(self.fanouts):
            seeds = seeds_of(g, nodes)
            if is_even and isinstance(fanout, int):
                block = _even_block(g, seeds[0], fanout, self.replace)
            else:
                block = block_of(g, seeds, draw_edges(g, seeds, fanout, "in", self.prob, self.replace, exclude_eids))
            nodes = block.srcdata[NID]
            blocks.append(block)
        return nodes, seed_nodes, blocks[::-1]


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


class MultiLayerFullNeighborSampler(NeighborSampler):
    """Every edge, in each of so many layers."""

    def __init__(self, num_layers: int, **kwargs: Any) -> None:
        super().__init__([-1] * num_layers, **kwargs)


MultiLayerNeighborSampler = NeighborSampler
