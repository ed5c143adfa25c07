"""Graphs whose neighbours often differ in class. Each has `feat`, `label`, and masks with a column for each split."""

from pathlib import Path

import numpy as np

from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import OneGraphDataset, floats, hosted, integers
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.raw_files import read_rows
from tilesparse.dgl.data.splits import MASKS, generate_mask_tensor
from tilesparse.dgl.transforms import to_bidirected

__all__ = [
    "ActorDataset",
    "AmazonRatingsDataset",
    "ChameleonDataset",
    "CornellDataset",
    "MinesweeperDataset",
    "QuestionsDataset",
    "RomanEmpireDataset",
    "SquirrelDataset",
    "TexasDataset",
    "TolokersDataset",
    "WisconsinDataset",
]

_GEOM_GCN_SPLITS = 10


class _HeterophilousDataset(OneGraphDataset):
    _CACHED = ()
    _NAME: str
    _URL: str | None = None  # with a place for the name. By default, DGL's server has it.

    def __init__(
        self,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        url = hosted(self._NAME) if self._URL is None else self._URL.format(self._NAME)
        super().__init__(self._NAME, url, raw_dir, (), force_reload, verbose, transform)

    @property
    def num_classes(self) -> int:
        return int(self._graph.ndata["label"].max()) + 1


class _GeomGcnDataset(_HeterophilousDataset):
    """In the files of Geom-GCN (Pei and others, 2020)."""

    def _read(self, folder: Path) -> None:
        rows = sorted(read_rows(folder / "out1_node_feature_label.txt")[1:], key=lambda row: int(row[0]))
        ids, features, labels = zip(*rows, strict=True)
        if [*map(int, ids)] != [*range(len(ids))]:
            raise ValueError("the nodes must be numbered from 0, each once")
        dst, src = np.array(read_rows(folder / "out1_graph_edges.txt")[1:], np.int64).T
        g = graph((src, dst), num_nodes=len(ids))
        g.ndata["feat"] = floats(self._features([each.split(",") for each in features]))
        g.ndata["label"] = integers(labels)
        splits = []
        for number in range(_GEOM_GCN_SPLITS):
            with np.load(folder / f"{self.name}_split_0.6_0.2_{number}.npz") as masks:
                splits.append(dict(masks))
        g.ndata.update({name: generate_mask_tensor(np.stack([each[name] for each in splits], 1)) for name in MASKS})
        self._graph = g

    def _features(self, fields: list[list[str]]) -> np.ndarray:
        return np.array(fields, np.float32)


class ChameleonDataset(_GeomGcnDataset):
    """Wikipedia's pages on chameleons, by their traffic."""

    _NAME = "chameleon"


class SquirrelDataset(_GeomGcnDataset):
    """Wikipedia's pages on squirrels, by their traffic."""

    _NAME = "squirrel"


class CornellDataset(_GeomGcnDataset):
    """WebKB's pages from Cornell."""

    _NAME = "cornell"


class TexasDataset(_GeomGcnDataset):
    """WebKB's pages from the University of Texas."""

    _NAME = "texas"


class WisconsinDataset(_GeomGcnDataset):
    """WebKB's pages from the University of Wisconsin."""

    _NAME = "wisconsin"


class ActorDataset(_GeomGcnDataset):
    """Actors who appear on one page of Wikipedia."""

    _NAME = "actor"

    def _features(self, fields: list[list[str]]) -> np.ndarray:
        """Its file lists each node's keywords."""
        keywords = np.concatenate(fields).astype(np.uint32)
        features = np.zeros((len(fields), int(keywords.max()) + 1), np.float32)
        features[np.repeat(np.arange(len(fields)), [len(each) for each in fields]), keywords] = 1
        return features


class _PlatonovDataset(_HeterophilousDataset):
    """In the files of Platonov and others (2023)."""

    _URL = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data/{}.npz"

    def _plain_file(self) -> Path:
        return Path(self.raw_path, f"{self.name}.npz")

    def _read(self, folder: Path) -> None:
        with np.load(self._plain_file()) as arrays:
            labels, (src, dst) = integers(arrays["node_labels"]), arrays["edges"].T
            g = to_bidirected(graph((src, dst), num_nodes=len(labels)))
            g.ndata["feat"], g.ndata["label"] = floats(arrays["node_features"]), labels
            g.ndata.update({name: generate_mask_tensor(arrays[f"{name}s"]).T.contiguous() for name in MASKS})
        self._graph = g


class RomanEmpireDataset(_PlatonovDataset):
    """The words of one article, by their syntactic roles."""

    _NAME = "roman_empire"


class AmazonRatingsDataset(_PlatonovDataset):
    """Goods that were bought together, by their ratings."""

    _NAME = "amazon_ratings"


class MinesweeperDataset(_PlatonovDataset):
    """The cells of a grid, some of which are mines."""

    _NAME = "minesweeper"


class TolokersDataset(_PlatonovDataset):
    """Crowd workers who shared a task, some of whom were banned."""

    _NAME = "tolokers"


class QuestionsDataset(_PlatonovDataset):
    """Users who answered one another, some of whom stayed active."""

    _NAME = "questions"
