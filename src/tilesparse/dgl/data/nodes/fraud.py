"""Fake reviews and their writers (Dou and others, 2020): one type of node, and three types of edge."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.construct import heterograph
from tilesparse.dgl.data.builtin import OneGraphDataset, floats, hosted, integers
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.raw_files import check_compressed
from tilesparse.dgl.data.splits import set_masks
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["FraudAmazonDataset", "FraudDataset", "FraudYelpDataset"]


class _Source(NamedTuple):
    archive: str
    file: str
    ntype: str
    etypes: tuple[str, ...]
    first_labelled: int  # The nodes before it are in no part of the split.


_SOURCES = {
    "yelp": _Source("FraudYelp", "YelpChi.mat", "review", ("net_rsr", "net_rtr", "net_rur"), 0),
    "amazon": _Source("FraudAmazon", "Amazon.mat", "user", ("net_upu", "net_usu", "net_uvu"), 3305),
}


class FraudDataset(OneGraphDataset):
    """The graph "yelp" or "amazon", with `feature`, `label`, and three masks that are drawn from `random_seed`."""

    num_classes = 2

    def __init__(
        self,
        name: str,
        raw_dir: FilePath | None = None,
        random_seed: int | None = 717,
        train_size: float = 0.7,
        val_size: float = 0.1,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        check_choice(name, "name", _SOURCES)
        if min(train_size, val_size) < 0 or train_size + val_size > 1:
            raise DGLError(f"train_size and val_size must be shares that fit in 1, got {train_size} and {val_size}")
        self.seed, self.train_size, self.val_size = key = random_seed, train_size, val_size
        super().__init__(name, hosted(_SOURCES[name].archive), raw_dir, key, force_reload, verbose, transform)

    @property
    def graph(self) -> DGLGraph:
        return self._graph

    def _read(self, folder: Path) -> None:
        from scipy.io import loadmat

        source = _SOURCES[self.name]
        variables = loadmat(str(folder / source.file))
        for name in ("features", *source.etypes):
            if variables[name].format == "csc":
                check_compressed(variables[name])
        count = variables["features"].shape[0]
        matrices = {(source.ntype, etype, source.ntype): variables[etype].tocoo() for etype in source.etypes}
        g = heterograph({etype: (each.row, each.col) for etype, each in matrices.items()}, {source.ntype: count})
        g.ndata["feature"] = floats(variables["features"].toarray())
        g.ndata["label"] = integers(variables["label"].ravel())
        order = np.random.RandomState(self.seed).permutation(np.arange(source.first_labelled, count))
        sizes = int(self.train_size * len(order)), int(self.val_size * len(order))
        trained, tested, validated = np.split(order, [sizes[0], len(order) - sizes[1]])
        set_masks(g, None, [trained, validated, tested])
        self._graph = g


class _NamedFraudDataset(FraudDataset):
    _NAME: str

    def __init__(
        self,
        raw_dir: FilePath | None = None,
        random_seed: int | None = 717,
        train_size: float = 0.7,
        val_size: float = 0.1,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        super().__init__(self._NAME, raw_dir, random_seed, train_size, val_size, force_reload, verbose, transform)


class FraudYelpDataset(_NamedFraudDataset):
    """Reviews of hotels and restaurants."""

    _NAME = "yelp"


class FraudAmazonDataset(_NamedFraudDataset):
    """Reviewers of musical instruments."""

    _NAME = "amazon"
