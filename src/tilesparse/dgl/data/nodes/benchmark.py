"""The graphs of Shchur and others (2018), which have `feat` and `label` and no split, and Wiki-CS."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import HostedGraphDataset, floats, integers, localised
from tilesparse.dgl.data.raw_files import compressed_rows
from tilesparse.dgl.data.splits import generate_mask_tensor
from tilesparse.dgl.transforms import to_bidirected

__all__ = [
    "AmazonCoBuy",
    "AmazonCoBuyComputerDataset",
    "AmazonCoBuyPhotoDataset",
    "Coauthor",
    "CoauthorCSDataset",
    "CoauthorPhysicsDataset",
    "CoraFull",
    "CoraFullDataset",
    "WikiCSDataset",
]


class _BenchmarkDataset(HostedGraphDataset):
    def _read(self, folder: Path) -> None:
        with np.load(folder / f"{self.name}.npz") as arrays:  # Its pickled names of nodes and classes are not read.
            edges = compressed_rows(arrays, "adj").tocoo()
            g = to_bidirected(graph((edges.row, edges.col), num_nodes=edges.shape[0]))
            g.ndata["feat"] = floats(_sparse_or_dense(arrays, "attr", "attr_matrix"))
            g.ndata["label"] = integers(_sparse_or_dense(arrays, "labels", "labels"))
        self._graph = localised(g)


def _sparse_or_dense(arrays: Mapping[str, np.ndarray], prefix: str, dense_name: str) -> np.ndarray:
    return compressed_rows(arrays, prefix).toarray() if f"{prefix}_data" in arrays else arrays[dense_name]


class CoraFullDataset(_BenchmarkDataset):
    """Papers and their citations, in 70 topics."""

    _NAME, num_classes = "cora_full", 70


class CoauthorCSDataset(_BenchmarkDataset):
    """Computer scientists who wrote together, in 15 fields."""

    _NAME, num_classes = "coauthor_cs", 15


class CoauthorPhysicsDataset(_BenchmarkDataset):
    """Physicists who wrote together, in 5 fields."""

    _NAME, num_classes = "coauthor_physics", 5


class AmazonCoBuyComputerDataset(_BenchmarkDataset):
    """Computer goods that were bought together, in 10 categories."""

    _NAME, num_classes = "amazon_co_buy_computer", 10


class AmazonCoBuyPhotoDataset(_BenchmarkDataset):
    """Photographic goods that were bought together, in 8 categories."""

    _NAME, num_classes = "amazon_co_buy_photo", 8


CoraFull = CoraFullDataset


def AmazonCoBuy(name: str) -> HostedGraphDataset:
    """The older way to the dataset "computers" or "photo"."""
    check_choice(name, "name", ("computers", "photo"))
    return AmazonCoBuyComputerDataset() if name == "computers" else AmazonCoBuyPhotoDataset()


def Coauthor(name: str) -> HostedGraphDataset:
    """The older way to the dataset "cs" or "physics"."""
    check_choice(name, "name", ("cs", "physics"))
    return CoauthorCSDataset() if name == "cs" else CoauthorPhysicsDataset()


class WikiCSDataset(HostedGraphDataset):
    """Wikipedia's articles on 10 branches of computing (Mernyei and Cangea, 2020), with `feat` and `label`.

    `train_mask`, `val_mask` and `stopping_mask` have a column for each split. All splits share `test_mask`.
    """

    _NAME, num_classes = "wiki_cs", 10

    def _read(self, folder: Path) -> None:
        fields = json.loads((folder / "data.json").read_bytes())
        links = fields["links"]
        src = np.repeat(np.arange(len(links)), [len(each) for each in links])
        g = to_bidirected(graph((src, np.concatenate(links)), num_nodes=len(links)))
        g.ndata["feat"], g.ndata["label"] = floats(fields["features"]), integers(fields["labels"])
        for part in ("train", "val", "stopping"):
            g.ndata[f"{part}_mask"] = generate_mask_tensor(fields[f"{part}_masks"]).T.contiguous()
        g.ndata["test_mask"] = generate_mask_tensor(fields["test_mask"])
        self._graph = localised(g)
