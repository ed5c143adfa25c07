"""Cora, CiteSeer and PubMed, with the split of Yang, Cohen and Salakhutdinov."""

from pathlib import Path

import numpy as np
import torch

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import OneGraphDataset, floats, hosted, integers, localised
from tilesparse.dgl.data.citation_files import find_citations, read_citations
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.raw_files import reading
from tilesparse.dgl.data.splits import MASKS, generate_mask_tensor
from tilesparse.dgl.subgraphs import edge_subgraph
from tilesparse.dgl.transforms import to_bidirected

__all__ = ["CitationGraphDataset", "CiteseerGraphDataset", "CoraGraphDataset", "PubmedGraphDataset"]

_HOSTED_NAMES = {"cora": "cora_v2", "citeseer": "citeseer", "pubmed": "pubmed"}


class CitationGraphDataset(OneGraphDataset):
    """The graph "cora", "citeseer" or "pubmed", with `feat` (whose rows add up to 1), `label` and three masks.

    It is downloaded unless `raw_dir` has its files, as DGL or PyG left them. There is no cache to reload.
    """

    _CACHED = ()

    def __init__(
        self,
        name: str,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Transform = None,
        reorder: bool = False,
    ) -> None:
        self._short_name, self.reverse_edge, self._reorder = name.lower(), reverse_edge, reorder
        check_choice(self._short_name, "name", _HOSTED_NAMES)
        name = _HOSTED_NAMES[self._short_name]
        super().__init__(name, hosted(name), raw_dir, (), force_reload, verbose, transform)

    def _find(self) -> Path | None:
        return find_citations(Path(self.raw_dir).expanduser(), self._short_name)

    def _download(self) -> None:
        if self._find() is None:
            self.download()

    def process(self) -> None:
        found = self._find()
        with reading(self.name, self.raw_path if found is None else found.parent):
            self._read(found or Path(self.raw_path, f"ind.{self.name}.graph"))

    def _read(self, path: Path) -> None:
        src, dst, features, labels, masks = read_citations(path)
        g = to_bidirected(graph((src, dst), num_nodes=len(features)))
        if not self.reverse_edge:
            g = edge_subgraph(g, torch.le(*g.edges()), relabel_nodes=False, store_ids=False)
        sums = features.sum(1, keepdims=True)
        g.ndata["feat"] = floats(features / np.where(sums == 0, 1, sums))
        g.ndata["label"] = integers(labels).clamp(min=0)  # As in DGL, no label counts as 0.
        g.ndata.update({name: generate_mask_tensor(mask) for name, mask in zip(MASKS, masks, strict=True)})
        self.num_classes = self.num_labels = int(labels.max()) + 1
        self._graph = localised(g) if self._reorder else g


class _CitationDataset(CitationGraphDataset):
    _NAME: str

    def __init__(
        self,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Transform = None,
        reorder: bool = False,
    ) -> None:
        super().__init__(self._NAME, raw_dir, force_reload, verbose, reverse_edge, transform, reorder)


class CoraGraphDataset(_CitationDataset):
    """2,708 papers in 7 classes (McCallum and others, 2000)."""

    _NAME = "cora"


class CiteseerGraphDataset(_CitationDataset):
    """3,327 papers in 6 classes (Giles, Bollacker and Lawrence, 1998)."""

    _NAME = "citeseer"


class PubmedGraphDataset(_CitationDataset):
    """19,717 papers in 3 classes (Namata and others, 2012)."""

    _NAME = "pubmed"


load_cora, load_citeseer, load_pubmed = CoraGraphDataset, CiteseerGraphDataset, PubmedGraphDataset
