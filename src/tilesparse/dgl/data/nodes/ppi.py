"""Interactions between proteins, with a graph for each of 24 tissues (Zitnik and Leskovec, 2017)."""

import json
from pathlib import Path

import numpy as np
from torch import Tensor

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import GraphListDataset, floats, hosted, integers, split_by_graph
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import by_first_appearance

__all__ = ["LegacyPPIDataset", "PPIDataset"]

_TISSUES = {"train": range(1, 21), "valid": range(21, 23), "test": range(23, 25)}


class PPIDataset(GraphListDataset):
    """The graphs of the `mode` "train", "valid" or "test", with `feat`, and in `label` a 0 or 1 for each function.

    `graph` is all of them together, without features.
    """

    _CACHED = ("graphs", "graph")
    num_classes = num_labels = 121

    def __init__(
        self,
        mode: str = "train",
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        check_choice(mode, "mode", _TISSUES)
        self.mode = mode
        super().__init__("ppi", hosted("ppi"), raw_dir, mode, force_reload, verbose, transform)

    def _read(self, folder: Path) -> None:
        self.graph = _node_link_graph(folder / f"{self.mode}_graph.json")
        whole, tissues = self.graph.clone(), _TISSUES[self.mode]
        whole.ndata["feat"] = floats(np.load(folder / f"{self.mode}_feats.npy"))
        whole.ndata["label"] = floats(np.load(folder / f"{self.mode}_labels.npy"))
        tissue_of = np.load(folder / f"{self.mode}_graph_id.npy").astype(np.int64)
        self.graphs = split_by_graph(whole, tissue_of, _TISSUES["test"].stop)[tissues.start : tissues.stop]


class LegacyPPIDataset(PPIDataset):
    """Its items are triples of a graph, its features and its labels."""

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor, Tensor]:  # type: ignore[override]
        g = super().__getitem__(idx)
        return g, g.ndata["feat"], g.ndata["label"]


def _node_link_graph(path: Path) -> DGLGraph:
    """NetworkX's JSON, with each edge once. Edges are by source, and then in the file's order."""
    fields = json.loads(path.read_bytes())
    count = len(fields["nodes"])
    links = integers([(link["source"], link["target"]) for link in fields["links"]]).reshape(-1, 2)
    if not fields.get("directed"):
        links = links[:, [0, 1, 1, 0]].reshape(-1, 2)
    if ((links < 0) | (links >= count)).any():
        raise ValueError(f"the links of {path.name} must join nodes from 0 to {count - 1}")
    codes, _ = by_first_appearance(links[:, 0] * count + links[:, 1])
    codes = codes[(codes // count).argsort(stable=True)]
    return graph((codes // count, codes % count), num_nodes=count)
