"""How true and fake news spread on Twitter (Dou and others, 2021)."""

from pathlib import Path

import numpy as np
import torch

import tilesparse as ts
from tilesparse.dgl.base import check_choice
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import LabelledGraphsDataset, hosted, split_by_graph
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.raw_files import loadtxt
from tilesparse.dgl.data.splits import MASKS, mask_of

__all__ = ["FakeNewsDataset"]

_ARCHIVES = {"gossipcop": "FakeNewsGOS", "politifact": "FakeNewsPOL"}


class FakeNewsDataset(LabelledGraphsDataset):
    """A tree of users for each story, and its label. The three masks are of graphs.

    `feature` has a row for every node of every graph, which `ndata[dgl.NID]` picks.
    """

    _CACHED = ("graphs", "labels", "feature", *MASKS)
    num_classes = 2

    def __init__(
        self, name: str, feature_name: str, raw_dir: FilePath | None = None, transform: Transform = None
    ) -> None:
        check_choice(name, "name", _ARCHIVES)
        check_choice(feature_name, "feature_name", ("bert", "content", "profile", "spacy"))
        self.feature_name = feature_name
        super().__init__(name, hosted(_ARCHIVES[name]), raw_dir, feature_name, transform=transform)

    @property
    def num_graphs(self) -> int:
        return len(self)

    def _read(self, folder: Path) -> None:
        self.labels = torch.from_numpy(np.load(folder / "graph_labels.npy"))
        graph_of, (src, dst) = np.load(folder / "node_graph_id.npy"), loadtxt(folder / "A.txt", ",", np.int64).T
        self.graphs = split_by_graph(graph((src, dst), num_nodes=len(graph_of)), graph_of, len(self.labels))
        self.train_mask, self.val_mask, self.test_mask = (
            mask_of(np.load(folder / f"{part}_idx.npy"), len(self.labels)) for part in ("train", "val", "test")
        )
        self.feature = torch.from_numpy(ts.load(folder / f"new_{self.feature_name}_feature.npz").to_scipy().toarray())
