"""The benchmarks of Dwivedi and others (2020), which DGL's server has as files of graphs."""

from pathlib import Path

from torch import Tensor

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.data.builtin import GraphListDataset, hosted
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.files import load_graphs
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["CLUSTERDataset", "PATTERNDataset", "ZINCDataset"]


class _ReadyMadeDataset(GraphListDataset):
    """The graphs of the `mode` "train", "valid" or "test"."""

    _CACHED = ()
    _NAME: str
    _ARCHIVE: str
    _FILE_PREFIX: str

    def __init__(
        self,
        mode: str = "train",
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        check_choice(mode, "mode", ("train", "valid", "test"))
        self.mode = mode
        super().__init__(self._NAME, hosted(self._ARCHIVE), raw_dir, (), force_reload, verbose, transform)

    def _read(self, folder: Path) -> None:
        self.graphs, self._labels = load_graphs(folder / f"{self._FILE_PREFIX}_{self.mode}.bin")


class PATTERNDataset(_ReadyMadeDataset):
    """Random graphs of communities, in whose nodes a planted pattern is to be found."""

    _NAME, _ARCHIVE, _FILE_PREFIX, num_classes = "pattern", "SBM_PATTERN", "SBM_PATTERN", 2


class CLUSTERDataset(_ReadyMadeDataset):
    """Random graphs of 6 communities, of each of which one node is known."""

    _NAME, _ARCHIVE, _FILE_PREFIX, num_classes = "cluster", "SBM_CLUSTER", "CLUSTER", 6


class ZINCDataset(_ReadyMadeDataset):
    """Pairs of a molecule and its constrained solubility."""

    _NAME, _ARCHIVE, _FILE_PREFIX = "zinc", "ZINC12k", "ZincDGL"
    num_atom_types, num_bond_types = 28, 4

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:  # type: ignore[override]
        return super().__getitem__(idx), self._labels["g_label"][idx]
