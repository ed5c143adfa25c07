"""Helpers for datasets."""

import os
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import Subset

from tilesparse.dgl.base import DGLError, refuse_other_names
from tilesparse.dgl.files import load_graphs, save_graphs
from tilesparse.storage.atomic import atomic_write

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "Subset",
    "get_download_dir",
    "load_graphs",
    "load_info",
    "makedirs",
    "save_graphs",
    "save_info",
    "split_dataset",
]


def get_download_dir() -> str:
    """Where DGL keeps its datasets."""
    return os.environ.get("DGL_DOWNLOAD_DIR") or str(Path.home() / ".dgl")


def makedirs(path: Any) -> None:
    """A folder and its parents, unless they exist."""
    Path(path).expanduser().mkdir(parents=True, exist_ok=True)


def save_info(path: Any, info: Any) -> None:
    """Pickle a dataset's other facts. The file is replaced whole or not at all."""
    with atomic_write(path) as stream:
        pickle.dump(info, stream)


def load_info(path: Any) -> Any:
    """The reverse. A pickle can run code, so load only your own."""
    with Path(path).open("rb") as stream:
        return pickle.load(stream)


def split_dataset(
    dataset: Any, frac_list: Sequence[float] | None = None, shuffle: bool = False, random_state: Any = None
) -> list[Any]:
    """Subsets with these shares of the items, by default 0.8, 0.1 and 0.1. The last takes what is left."""
    shares = np.array([0.8, 0.1, 0.1] if frac_list is None else frac_list)
    if not np.isclose(shares.sum(), 1):
        raise DGLError(f"frac_list must add up to 1, got {shares.sum()}")
    order = np.random.RandomState(random_state).permutation(len(dataset)) if shuffle else np.arange(len(dataset))
    return [
        Subset(dataset, part.tolist()) for part in np.split(order, np.cumsum((shares * len(order)).astype(int))[:-1])
    ]
