"""Cora, CiteSeer and PubMed, with the split of Yang, Cohen and Salakhutdinov, from a local folder."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.citation_files import MASKS, read_citations
from tilesparse.dgl.data.dataset import DGLDataset
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.subgraphs import edge_subgraph
from tilesparse.dgl.transforms import reorder_graph, to_bidirected


class _CitationDataset(DGLDataset):
    """One graph, with `feat` (whose rows add up to 1), `label` and three masks. There is no cache to reload."""

    _NAME: str

    def __init__(
        self,
        raw_dir: Any = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Any = None,
        reorder: bool = False,
    ) -> None:
        self.reverse_edge, self._reorder = reverse_edge, reorder
        super().__init__(self._NAME, raw_dir=raw_dir, force_reload=force_reload, verbose=verbose, transform=transform)

    def process(self) -> None:
        src, dst, features, labels, masks = read_citations(Path(self.raw_dir).expanduser(), self._NAME)
        g = to_bidirected(graph((src, dst), num_nodes=len(features)))
        if not self.reverse_edge:
            g = edge_subgraph(g, torch.le(*g.edges()), relabel_nodes=False, store_ids=False)
        sums = features.sum(1, keepdims=True)
        g.ndata["feat"] = torch.from_numpy(features / np.where(sums == 0, 1, sums)).float()
        g.ndata["label"] = torch.from_numpy(labels.astype(np.int64)).clamp(min=0)  # As in DGL, no label counts as 0.
        g.ndata.update({name: torch.from_numpy(mask.astype(bool)) for name, mask in zip(MASKS, masks, strict=True)})
        self.num_classes = self.num_labels = int(labels.max()) + 1
        self._graph = reorder_graph(g, "rcmk", "dst", store_ids=False) if self._reorder else g

    def __len__(self) -> int:
        return 1

    def __getitem__(self, idx: int) -> DGLGraph:
        g = [self._graph][idx]
        return g if self._transform is None else self._transform(g)


class CoraGraphDataset(_CitationDataset):
    """2,708 papers in 7 classes (McCallum and others, 2000)."""

    _NAME = "cora"


class CiteseerGraphDataset(_CitationDataset):
    """3,327 papers in 6 classes (Giles, Bollacker and Lawrence, 1998)."""

    _NAME = "citeseer"


class PubmedGraphDataset(_CitationDataset):
    """19,717 papers in 3 classes (Namata and others, 2012)."""

    _NAME = "pubmed"
