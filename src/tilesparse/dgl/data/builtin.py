"""What the datasets that come with the library share: errors, the cache, and their items."""

import abc
import warnings
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from tilesparse.dgl.base import EID, NID
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.cache import load_values, save_values
from tilesparse.dgl.data.dataset import DGLBuiltinDataset, Transform
from tilesparse.dgl.data.downloads import FilePath, download, repository_url
from tilesparse.dgl.data.raw_files import reading
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.transforms import reorder_graph


class CachedDataset(DGLBuiltinDataset):
    """A subclass gives `_read`, and names in `_CACHED` the attributes that it sets. If it names none, it has no cache.

    Its `hash_key` has every argument that changes those attributes, so that no cache is taken for another's.
    """

    _CACHED: tuple[str, ...] = ()

    @abc.abstractmethod
    def _read(self, folder: Path) -> None:
        """Make the graphs from the files in `raw_path`."""

    def _plain_file(self) -> Path | None:
        """Where the download is kept, if it is no archive."""
        return None

    def _download(self) -> None:
        if self.url is not None and not (self._plain_file() or Path(self.raw_path)).exists():
            self.download()

    def download(self) -> None:
        if file := self._plain_file():
            download(str(self.url), file)
        else:
            super().download()

    def process(self) -> None:
        with reading(self.name, self._plain_file() or self.raw_path):
            self._read(Path(self.raw_path))

    def has_cache(self) -> bool:
        return bool(self._CACHED) and self._cache_path.is_file()

    def save(self) -> None:
        if self._CACHED:
            try:
                save_values(self._cache_path, {name: getattr(self, name) for name in self._CACHED})
            except OSError as error:
                warnings.warn(f"{self.name} is not cached: {error}", stacklevel=2)

    def load(self) -> None:
        if not self._CACHED:
            self.process()
            return
        values = load_values(self._cache_path)
        for name in self._CACHED:
            setattr(self, name, values[name])

    @property
    def _cache_path(self) -> Path:
        """DGL's own caches have other names, so both can use one folder."""
        return Path(self.save_path, f"{type(self).__name__}_{self.hash}.graphs")

    def _transformed(self, g: DGLGraph) -> DGLGraph:
        return g if self._transform is None else self._transform(g)


class OneGraphDataset(CachedDataset):
    """Its one item is a graph."""

    _CACHED: tuple[str, ...] = ("_graph",)
    _graph: DGLGraph

    def __len__(self) -> int:
        return 1

    def __getitem__(self, idx: int) -> DGLGraph:
        return self._transformed([self._graph][idx])


class HostedGraphDataset(OneGraphDataset):
    """One graph without options, from the zip file of its `_NAME` on DGL's server."""

    _NAME: str

    def __init__(
        self,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        super().__init__(self._NAME, self._address(), raw_dir, (), force_reload, verbose, transform)

    def _address(self) -> str:
        return hosted(self._NAME)


class GraphListDataset(CachedDataset):
    """Its items are graphs."""

    _CACHED: tuple[str, ...] = ("graphs",)
    graphs: list[DGLGraph]

    def __len__(self) -> int:
        return len(self.graphs)

    def __getitem__(self, idx: int) -> DGLGraph:
        return self._transformed(self.graphs[idx])


class LabelledGraphsDataset(CachedDataset):
    """Its items are pairs of a graph and its label."""

    _CACHED: tuple[str, ...] = ("graphs", "labels")
    graphs: list[DGLGraph]
    labels: Tensor

    def __len__(self) -> int:
        return len(self.graphs)

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:
        return self._transformed(self.graphs[idx]), self.labels[idx]


def hosted(name: str, ending: str = ".zip") -> str:
    """The address of a dataset on DGL's server."""
    return repository_url(f"dataset/{name}{ending}")


def floats(values: ArrayLike) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32, order="C"))


def integers(values: ArrayLike) -> Tensor:
    return torch.from_numpy(np.array(values, np.int64, order="C"))


def localised(g: DGLGraph) -> DGLGraph:
    """Renumbered as DGL's datasets are, so that neighbours are near one another."""
    return reorder_graph(g, "rcmk", "dst", store_ids=False)


def split_by_graph(g: DGLGraph, graph_of: np.ndarray, count: int) -> list[DGLGraph]:
    """What `node_subgraph` gives for the nodes of each number from 0 to `count`, in time that is linear in all."""
    if graph_of.shape != (g.num_nodes(),) or (graph_of < 0).any() or (graph_of >= count).any():
        raise ValueError(f"each of the {g.num_nodes():,} nodes needs one of {count:,} graphs")
    numbers, (src, dst) = integers(graph_of), g.edges()
    nodes = numbers.argsort(stable=True)
    places = nodes.argsort()
    inner = (numbers[src] == numbers[dst]).nonzero()[:, 0]
    edges = inner[places[src[inner]].argsort(stable=True)]
    node_counts, edge_counts = numbers.bincount(minlength=count), numbers[src[edges]].bincount(minlength=count)
    local = places - (node_counts.cumsum(0) - node_counts)[numbers]
    graphs = []
    for own_nodes, own_edges in zip(nodes.split(node_counts.tolist()), edges.split(edge_counts.tolist()), strict=True):
        part = graph((local[src[own_edges]], local[dst[own_edges]]), num_nodes=len(own_nodes))
        part.ndata.update({name: feature[own_nodes] for name, feature in g.ndata.items()} | {NID: own_nodes.clone()})
        part.edata.update({name: feature[own_edges] for name, feature in g.edata.items()} | {EID: own_edges.clone()})
        graphs.append(part)
    return graphs
