"""Large graphs with a given split, on which samplers are tried."""

import json
from pathlib import Path

import numpy as np

from tilesparse.dgl.data.builtin import OneGraphDataset, floats, hosted, integers, localised
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.raw_files import read_adjacency
from tilesparse.dgl.data.splits import MASKS, generate_mask_tensor, set_masks

__all__ = ["FlickrDataset", "RedditDataset", "YelpDataset"]


class RedditDataset(OneGraphDataset):
    """Posts in 41 communities (Hamilton, Ying and Leskovec, 2017), with `feat`, `label` and three masks."""

    num_classes = 41

    def __init__(
        self,
        self_loop: bool = False,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        name = "reddit_self_loop" if self_loop else "reddit"
        super().__init__(name, hosted(name), raw_dir, (), force_reload, verbose, transform)

    def _read(self, folder: Path) -> None:
        g = read_adjacency(folder / f"{self.name}_graph.npz")
        with np.load(folder / "reddit_data.npz") as arrays:
            g.ndata["feat"], g.ndata["label"] = floats(arrays["feature"]), integers(arrays["label"])
            parts = arrays["node_types"]
        g.ndata.update({name: generate_mask_tensor(parts == part) for part, name in enumerate(MASKS, start=1)})
        self._graph = localised(g)


class _GraphSaintDataset(OneGraphDataset):
    """In the files of GraphSAINT (Zeng and others, 2020)."""

    _NAME: str

    def __init__(
        self,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
        reorder: bool = False,
    ) -> None:
        self._reorder = reorder
        super().__init__(self._NAME, hosted(self._NAME), raw_dir, reorder, force_reload, verbose, transform)

    def _read(self, folder: Path) -> None:
        g = read_adjacency(folder / "adj_full.npz")
        classes, roles = (json.loads((folder / name).read_bytes()) for name in ("class_map.json", "role.json"))
        g.ndata["feat"] = floats(np.load(folder / "feats.npy"))
        g.ndata["label"] = integers([classes.get(str(node), -1) for node in range(g.num_nodes())])
        set_masks(g, None, [roles[part] for part in ("tr", "va", "te")])
        self._graph = localised(g) if self._reorder else g


class FlickrDataset(_GraphSaintDataset):
    """Images in 7 classes, with `feat`, `label` and three masks."""

    _NAME, num_classes = "flickr", 7


class YelpDataset(_GraphSaintDataset):
    """Users and their friends, with `feat`, three masks, and in `label` a 0 or 1 for each of 100 kinds of business."""

    _NAME, num_classes = "yelp", 100
