"""Graphs that grow. Item `t` has the edges of all steps up to `t`, and is made when it is asked for."""

from pathlib import Path

import numpy as np

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import CachedDataset, hosted, integers
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath, download
from tilesparse.dgl.data.raw_files import loadtxt
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["GDELT", "ICEWS18", "BitcoinOTC", "BitcoinOTCDataset", "GDELTDataset", "ICEWS18Dataset"]

_FORTNIGHT_SECONDS = 14 * 24 * 60 * 60


class _GrowingDataset(CachedDataset):
    is_temporal = True
    _FEATURE: str

    _edges: np.ndarray  # A row for each: its source, its feature and its destination.
    time_index: np.ndarray  # each edge's step
    _steps: range

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, idx: int) -> DGLGraph:
        src, feature, dst = self._edges[self.time_index <= self._steps[idx]].T
        g = graph((src, dst))
        g.edata[self._FEATURE] = integers(feature[:, None])
        return self._transformed(g)


class _EventDataset(_GrowingDataset):
    """Political events of the `mode` "train", "valid" or "test", with their kinds in `rel_type`."""

    _FEATURE = "rel_type"
    _NAME: str
    _STEP: int  # in the file's unit of time

    def __init__(
        self,
        mode: str = "train",
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self.mode = mode.lower()
        check_choice(self.mode, "mode", ("train", "valid", "test"))
        super().__init__(self._NAME, hosted(self._NAME.lower()), raw_dir, (), force_reload, verbose, transform)

    def _read(self, folder: Path) -> None:
        table = loadtxt(folder / f"{self.mode}.txt", None, np.int64)
        self._edges, self.time_index = table[:, :3], table[:, 3] // self._STEP
        dated = self.time_index[self.time_index >= 0]  # An event without a time is in every graph.
        self.start_time, self.end_time = int(dated.min()), int(dated.max())
        self._steps = range(self.start_time, self.end_time + 1)


class ICEWS18Dataset(_EventDataset):
    """The events of 2018 in the Integrated Crisis Early Warning System, by the day."""

    _NAME, _STEP = "ICEWS18", 24


class GDELTDataset(_EventDataset):
    """The events of January 2018 in the Global Database of Events, Language and Tone, by the quarter of an hour."""

    _NAME, _STEP = "GDELT", 15


class BitcoinOTCDataset(_GrowingDataset):
    """Traders' ratings of one another, in `h`, by the fortnight. As in DGL, the last fortnight is left out."""

    _FEATURE = "h"
    _url: str = "https://snap.stanford.edu/data/soc-sign-bitcoinotc.csv.gz"
    _sha1_str = "c14281f9e252de0bd0b5f1c6e2bae03123938641"

    def __init__(
        self,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        super().__init__("bitcoinotc", self._url, raw_dir, (), force_reload, verbose, transform)

    def _plain_file(self) -> Path:
        return Path(self.raw_dir, f"{self.name}.csv.gz").expanduser()

    def download(self) -> None:
        download(self._url, self._plain_file(), sha1_hash=self._sha1_str)

    def _read(self, folder: Path) -> None:
        src, dst, ratings, seconds = loadtxt(self._plain_file(), ",").astype(np.int64).T
        first = min(src.min(), dst.min())
        self._edges = np.stack([src - first, ratings, dst - first], axis=1)
        self.time_index = np.round((seconds - seconds.min()) / _FORTNIGHT_SECONDS).astype(np.int64)
        self._steps = range(self.time_index.max())


BitcoinOTC, GDELT, ICEWS18 = BitcoinOTCDataset, GDELTDataset, ICEWS18Dataset
