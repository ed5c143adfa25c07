"""Graphs with planted motifs, on which explanations are tested (Ying and others, 2019; Luo and others, 2020).

A node's `label` is its place in a motif, or 0. Edges go one way. Without a seed, the cache keeps the first draw.
"""

import random
from pathlib import Path

import numpy as np
import torch

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.batching import batch
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import LabelledGraphsDataset, OneGraphDataset, hosted, integers, localised
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.generated.planting import Planting
from tilesparse.dgl.data.raw_files import read_pickle
from tilesparse.dgl.data.splits import numpy_stream
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["BA2MotifDataset", "BACommunityDataset", "BAShapeDataset", "TreeCycleDataset", "TreeGridDataset"]

# The wall's top corners, its bottom corners and the roof.
_HOUSE_EDGES, _HOUSE_LABELS = ((0, 1), (1, 2), (2, 3), (3, 0), (4, 0), (4, 1)), (1, 1, 2, 2, 3)


class BAShapeDataset(OneGraphDataset):
    """Houses on a Barabási-Albert graph, with random edges as a share `perturb_ratio` of the others. `feat` is 1."""

    num_classes = 4

    def __init__(
        self,
        num_base_nodes: int = 300,
        num_base_edges_per_node: int = 5,
        num_motifs: int = 80,
        perturb_ratio: float = 0.01,
        seed: int | None = None,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        self.num_base_nodes, self.num_base_edges_per_node = num_base_nodes, num_base_edges_per_node
        self.num_motifs, self.perturb_ratio, self.seed = num_motifs, perturb_ratio, seed
        key = num_base_nodes, num_base_edges_per_node, num_motifs, perturb_ratio, seed
        super().__init__("BA-SHAPES", None, raw_dir, key, force_reload, verbose, transform)

    def process(self) -> None:
        self._graph = _houses(self, self.seed, numpy_stream(self.seed))


class BACommunityDataset(OneGraphDataset):
    """Two graphs of houses, joined by random edges. The second's labels are from 4, and its `feat` has another mean."""

    num_classes = 8

    def __init__(
        self,
        num_base_nodes: int = 300,
        num_base_edges_per_node: int = 4,
        num_motifs: int = 80,
        perturb_ratio: float = 0.01,
        num_inter_edges: int = 350,
        seed: int | None = None,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        self.num_base_nodes, self.num_base_edges_per_node = num_base_nodes, num_base_edges_per_node
        self.num_motifs, self.perturb_ratio, self.seed = num_motifs, perturb_ratio, seed
        self.num_inter_edges = num_inter_edges
        key = num_base_nodes, num_base_edges_per_node, num_motifs, perturb_ratio, num_inter_edges, seed
        super().__init__("BA-COMMUNITY", None, raw_dir, key, force_reload, verbose, transform)

    def process(self) -> None:
        stream, base_stream = numpy_stream(self.seed), None if self.seed is None else random.Random(self.seed)
        first, second = (_houses(self, base_stream, stream) for _ in range(2))
        second.ndata["label"] = second.ndata["label"] + BAShapeDataset.num_classes
        g, half = batch([first, second]), first.num_nodes()
        g.add_edges(*(stream.randint(start, start + half, self.num_inter_edges) for start in (0, half)))
        covariance = np.diag([0.5] * 2 + [1.0] * 8)  # Only the first two features tell the communities apart.
        halves = [stream.multivariate_normal([mean] * 2 + [0.0] * 8, covariance, half) for mean in (-1.0, 1.0)]
        g.ndata["feat"] = torch.from_numpy(np.concatenate(halves))
        self._graph = localised(g)


def _houses(
    sizes: BAShapeDataset | BACommunityDataset, base_seed: int | random.Random | None, stream: np.random.RandomState
) -> DGLGraph:
    import networkx

    base = networkx.barabasi_albert_graph(sizes.num_base_nodes, sizes.num_base_edges_per_node, base_seed)
    planting = Planting(base.edges, len(base))
    for anchor in planting.anchors(sizes.num_motifs):
        planting.attach(_HOUSE_EDGES, _HOUSE_LABELS, anchor)
    return planting.finish(sizes.perturb_ratio, stream)


def _binary_tree(height: int) -> Planting:
    count = 2 ** (height + 1) - 1
    return Planting((((child - 1) // 2, child) for child in range(1, count)), count)


class TreeCycleDataset(OneGraphDataset):
    """Cycles on a binary tree, half of which are attached twice. `feat` is 1."""

    num_classes = 2

    def __init__(
        self,
        tree_height: int = 8,
        num_motifs: int = 60,
        cycle_size: int = 6,
        perturb_ratio: float = 0.01,
        seed: int | None = None,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        if cycle_size < 3:
            raise DGLError(f"cycle_size must be at least 3, got {cycle_size}")
        key = tree_height, num_motifs, cycle_size, perturb_ratio, seed
        self.tree_height, self.num_motifs, self.cycle_size, self.perturb_ratio, self.seed = key
        super().__init__("TREE-CYCLES", None, raw_dir, key, force_reload, verbose, transform)

    def process(self) -> None:
        stream, planting, size = numpy_stream(self.seed), _binary_tree(self.tree_height), self.cycle_size
        for anchor in planting.anchors(self.num_motifs):
            first = planting.attach([(at, (at + 1) % size) for at in range(size)], [1] * size, anchor)
            if stream.random() > 0.5:
                planting.edges.append((first + stream.randint(1, 4) % size, anchor + stream.randint(1, 4)))
        self._graph = planting.finish(self.perturb_ratio, stream)


class TreeGridDataset(OneGraphDataset):
    """Square grids on a binary tree. `feat` is 1."""

    num_classes = 2

    def __init__(
        self,
        tree_height: int = 8,
        num_motifs: int = 80,
        grid_size: int = 3,
        perturb_ratio: float = 0.1,
        seed: int | None = None,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        key = tree_height, num_motifs, grid_size, perturb_ratio, seed
        self.tree_height, self.num_motifs, self.grid_size, self.perturb_ratio, self.seed = key
        super().__init__("TREE-GRIDS", None, raw_dir, key, force_reload, verbose, transform)

    def process(self) -> None:
        planting, side, count = _binary_tree(self.tree_height), self.grid_size, self.grid_size**2
        down = [(at, at + side) for at in range(count - side)]
        across = [(at, at + 1) for at in range(count) if (at + 1) % side]
        for anchor in planting.anchors(self.num_motifs):
            planting.attach(down + across, [1] * count, anchor)
        self._graph = planting.finish(self.perturb_ratio, numpy_stream(self.seed))


class BA2MotifDataset(LabelledGraphsDataset):
    """Barabási-Albert graphs with a house or a cycle, which their one-hot labels tell. It is downloaded."""

    num_classes = 2

    def __init__(
        self,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        super().__init__("BA-2motifs", hosted("BA-2motif", ".pkl"), raw_dir, (), force_reload, verbose, transform)

    def _plain_file(self) -> Path:
        return Path(self.raw_dir, f"{self.name}.pkl").expanduser()

    def _read(self, folder: Path) -> None:
        parts = read_pickle(self._plain_file())
        if not isinstance(parts, list | tuple):
            raise ValueError("its pickle must hold adjacency matrices, features and labels")
        matrices, features, labels = parts
        self.graphs, self.labels = [graph(each.nonzero(), num_nodes=len(each)) for each in matrices], integers(labels)
        for g, own in zip(self.graphs, features, strict=True):
            g.ndata["feat"] = torch.tensor(own)
