"""The datasets of the paper on GIN (Xu and others, 2019), which come together in one archive."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import one_hot

from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.archives import extract_archive
from tilesparse.dgl.data.builtin import LabelledGraphsDataset, floats, integers
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath, download
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["GINDataset"]


class GINDataset(LabelledGraphsDataset):
    """Graphs whose nodes have `label` and `attr`, and the graphs' classes. Both are numbered by first appearance.

    `name` is one of MUTAG, COLLAB, IMDBBINARY, IMDBMULTI, NCI1, PROTEINS, PTC, REDDITBINARY and REDDITMULTI5K. If its
    file has no attributes, `attr` is `label` one-hot, and with `degree_as_nlabel` that is first set to the degree.
    `N`, `n` and `m` count the graphs, nodes and edges.
    """

    _CACHED = ("graphs", "labels", "glabel_dict", "nlabel_dict")
    _URL = "https://raw.githubusercontent.com/weihua916/powerful-gnns/master/dataset.zip"

    def __init__(
        self,
        name: str,
        self_loop: bool,
        degree_as_nlabel: bool = False,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self.self_loop, self.degree_as_nlabel = self_loop, degree_as_nlabel
        super().__init__(
            name, self._URL, raw_dir, (name, self_loop, degree_as_nlabel), force_reload, verbose, transform
        )
        self.N, self.dim_nfeats = len(self.graphs), self.graphs[0].ndata["attr"].shape[1]
        self.n, self.m = sum(g.num_nodes() for g in self.graphs), sum(g.num_edges() for g in self.graphs)
        self.gclasses = self.num_classes = len(self.glabel_dict)
        self.nclasses, self.eclasses = len(self.nlabel_dict), 0

    @property
    def raw_path(self) -> str:
        return str(Path(self.raw_dir, "GINDataset").expanduser())

    def download(self) -> None:
        extract_archive(download(str(self.url), f"{self.raw_path}.zip"), self.raw_path)

    def _read(self, folder: Path) -> None:
        """The number of graphs. Then for each, its number of nodes with its class, and a line for each node."""
        self.glabel_dict: dict[int, int] = {}
        self.nlabel_dict: dict[int, int] = {}
        self.graphs, labels = [], []
        with (folder / "dataset" / self.name / f"{self.name}.txt").open(encoding="utf-8-sig") as lines:
            rows = filter(None, map(str.split, lines))
            [[count]] = _take(rows, 1)
            for _ in range(int(count)):
                [[nodes, label]] = _take(rows, 1)
                labels.append(self.glabel_dict.setdefault(int(label), len(self.glabel_dict)))
                self.graphs.append(self._graph_of(_take(rows, int(nodes))))
        self.labels = integers(labels)
        if "attr" not in self.graphs[0].ndata:
            self._encode_labels()

    def _graph_of(self, rows: list[list[str]]) -> DGLGraph:
        """A node's line has its label, its number of neighbours, those, and any attributes."""
        neighbours, attributes = [], []
        for node, (_, degree, *rest) in enumerate(rows):
            if not 0 <= int(degree) <= len(rest):
                raise ValueError(f"a node claims {degree} neighbours, and lists {len(rest)}")
            neighbours.append(rest[: int(degree)] + [str(node)] * bool(self.self_loop))
            attributes.append(rest[int(degree) :])
        src = np.repeat(np.arange(len(rows)), [len(each) for each in neighbours])
        g = graph((src, np.array([*itertools.chain(*neighbours)], np.int64)), num_nodes=len(rows))
        g.ndata["label"] = integers([self.nlabel_dict.setdefault(int(row[0]), len(self.nlabel_dict)) for row in rows])
        if any(attributes):
            g.ndata["attr"] = floats(attributes)
        return g

    def _encode_labels(self) -> None:
        if self.degree_as_nlabel:
            for g in self.graphs:
                g.ndata["label"] = g.in_degrees()
        values = torch.cat([g.ndata["label"] for g in self.graphs]).unique()
        columns, width = torch.arange(len(values)), len(values)
        if values.equal(columns) and all(value in self.nlabel_dict for value in values.tolist()):
            # DGL then renumbers the labels a second time. Its checkpoints expect the columns in that order.
            columns, width = integers([self.nlabel_dict[value] for value in values.tolist()]), len(self.nlabel_dict)
        for g in self.graphs:
            g.ndata["attr"] = one_hot(columns[torch.searchsorted(values, g.ndata["label"])], width).float()


def _take(rows: Iterator[list[str]], count: int) -> list[list[str]]:
    taken = list(itertools.islice(rows, count))
    if len(taken) < count:
        raise ValueError("the file ends early")
    return taken
