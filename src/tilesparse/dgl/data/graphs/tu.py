"""The collection of TU Dortmund (Morris and others, 2020). Each dataset is a folder of tables, with ids from 1."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import CachedDataset, floats, split_by_graph
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.raw_files import loadtxt
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["LegacyTUDataset", "TUDataset"]


class _TUDataset(CachedDataset):
    """Programs call `_file_path`, `_idx_from_zero` and `_to_onehot`, so these keep DGL's names."""

    _CACHED: tuple[str, ...] = ("graph_lists", "graph_labels", "max_num_node", "num_labels")
    _url: str = "https://www.chrsmrrs.com/graphkerneldatasets/{}.zip"  # An instance has its own name in it.

    graph_lists: list[DGLGraph]
    graph_labels: Tensor
    max_num_node: int
    num_labels: int | None  # None if the labels are values to be estimated

    def __len__(self) -> int:
        return len(self.graph_lists)

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:
        return self._transformed(self.graph_lists[idx]), self.graph_labels[idx]

    @property
    def num_classes(self) -> int | None:
        return self.num_labels

    def statistics(self) -> tuple[int, int | None, int]:
        """The width of `feat`, the number of classes, and the most nodes of a graph."""
        return self.graph_lists[0].ndata["feat"].shape[1], self.num_labels, self.max_num_node

    def _file_path(self, category: str) -> str:
        return str(Path(self.raw_path, self.name, f"{self.name}_{category}.txt"))

    def _has(self, category: str) -> bool:
        return Path(self._file_path(category)).exists()

    def _table(self, category: str, dtype: type[np.generic] | None = None) -> np.ndarray:
        return loadtxt(self._file_path(category), ",", dtype)

    @staticmethod
    def _idx_from_zero(ids: np.ndarray) -> np.ndarray:
        return ids - ids.min()

    @staticmethod
    def _to_onehot(labels: np.ndarray) -> np.ndarray:
        return (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float64)

    def _whole_graph(self) -> tuple[DGLGraph, np.ndarray]:
        """All nodes and edges, and each node's graph."""
        graph_of = self._idx_from_zero(self._table("graph_indicator", np.int64).ravel())
        src, dst = (self._table("A", np.int64) - 1).T
        return graph((src, dst), num_nodes=len(graph_of)), graph_of

    def _set_graphs(self, whole: DGLGraph, graph_of: np.ndarray, labels: np.ndarray) -> None:
        self.graph_lists, self.graph_labels = split_by_graph(whole, graph_of, len(labels)), torch.from_numpy(labels)
        self.num_labels = int(labels.max()) + 1 if self._has("graph_labels") else None
        self.max_num_node = max(g.num_nodes() for g in self.graph_lists)


class TUDataset(_TUDataset):
    """Graphs with whichever features their files have, and their labels, which have an axis of their own.

    Nodes may have `node_labels` and `node_attr`. Edges may have `edge_labels`, and their attributes, as in DGL, under
    the name `node_labels`. Classes are numbered from 0 without gaps.
    """

    def __init__(
        self,
        name: str,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        super().__init__(name, self._url.format(name), raw_dir, (), force_reload, verbose, transform)

    def _read(self, folder: Path) -> None:
        whole, graph_of = self._whole_graph()
        for category, features, name in (
            ("node_labels", whole.ndata, "node_labels"),
            ("node_attributes", whole.ndata, "node_attr"),
            ("edge_labels", whole.edata, "edge_labels"),
            ("edge_attributes", whole.edata, "node_labels"),
        ):
            if self._has(category):
                table = self._table(category)
                features[name] = torch.from_numpy(self._idx_from_zero(table) if "labels" in category else table)
        if self._has("graph_labels"):
            classes = self._table("graph_labels").astype(np.int64)
            labels = np.searchsorted(np.unique(classes), classes)
        else:
            labels = self._table("graph_attributes", np.float64)
        self._set_graphs(whole, graph_of, labels)


class LegacyTUDataset(_TUDataset):
    """Graphs with `feat`: their nodes' attributes, or else their labels one-hot, or else `hidden_size` ones.

    `data_mode` says which. Graphs of more than `max_allow_node` nodes are left out. `use_pandas` changes nothing.
    """

    _CACHED = (*_TUDataset._CACHED, "data_mode")

    def __init__(
        self,
        name: str,
        use_pandas: bool = False,
        hidden_size: int = 10,
        max_allow_node: int | None = None,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self.use_pandas, self.hidden_size, self.max_allow_node = use_pandas, hidden_size, max_allow_node
        key = name, use_pandas, hidden_size, max_allow_node
        super().__init__(name, self._url.format(name), raw_dir, key, force_reload, verbose, transform)

    def _read(self, folder: Path) -> None:
        whole, graph_of = self._whole_graph()
        if self._has("node_attributes"):
            self.data_mode, features = "node_attr", self._table("node_attributes")
        elif self._has("node_labels"):
            classes = self._idx_from_zero(self._table("node_labels", np.int64).ravel())
            self.data_mode, features = "node_label", self._to_onehot(classes)
        else:
            self.data_mode, features = "constant", np.ones((len(graph_of), self.hidden_size), np.float32)
        whole.ndata["feat"] = floats(features)
        if self._has("graph_labels"):
            labels = self._idx_from_zero(self._table("graph_labels", np.int64))
        else:
            labels = self._table("graph_attributes", np.float64)
        self._set_graphs(whole, graph_of, labels[:, 0] if labels.shape[1] == 1 else labels)
        if self.max_allow_node:
            kept = [at for at, g in enumerate(self.graph_lists) if g.num_nodes() <= self.max_allow_node]
            self.graph_lists, self.graph_labels = [self.graph_lists[at] for at in kept], self.graph_labels[kept]
            self.max_num_node = int(self.max_allow_node)
