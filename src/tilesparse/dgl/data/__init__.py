"""Datasets. Nothing is downloaded."""

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.data import utils
from tilesparse.dgl.data.citations import CiteseerGraphDataset, CoraGraphDataset, PubmedGraphDataset
from tilesparse.dgl.data.dataset import DGLDataset
from tilesparse.dgl.files import load_graphs, save_graphs

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "CiteseerGraphDataset",
    "CoraGraphDataset",
    "DGLDataset",
    "PubmedGraphDataset",
    "load_graphs",
    "save_graphs",
    "utils",
]
