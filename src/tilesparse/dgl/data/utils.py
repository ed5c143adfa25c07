"""Helpers for datasets."""

import pickle
import warnings
from pathlib import Path

from torch.utils.data import Subset

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.data.archives import extract_archive
from tilesparse.dgl.data.downloads import FilePath, check_sha1, download, get_download_dir, repository_url
from tilesparse.dgl.data.raw_files import loadtxt
from tilesparse.dgl.data.splits import (
    add_node_property_split,
    add_nodepred_split,
    generate_mask_tensor,
    idx2mask,
    mask_nodes_by_property,
    split_dataset,
)
from tilesparse.dgl.files import load_graphs, load_labels, load_tensors, save_graphs, save_tensors
from tilesparse.storage.atomic import atomic_write

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "Subset",
    "add_node_property_split",
    "add_nodepred_split",
    "check_sha1",
    "deprecate_class",
    "deprecate_function",
    "deprecate_property",
    "download",
    "extract_archive",
    "generate_mask_tensor",
    "get_download_dir",
    "idx2mask",
    "load_graphs",
    "load_info",
    "load_labels",
    "load_tensors",
    "loadtxt",
    "makedirs",
    "mask_nodes_by_property",
    "save_graphs",
    "save_info",
    "save_tensors",
    "split_dataset",
]

_get_dgl_url = repository_url  # Programs import it by this name.


def makedirs(path: FilePath) -> None:
    """A folder and its parents, unless they exist."""
    Path(path).expanduser().mkdir(parents=True, exist_ok=True)


def save_info(path: FilePath, info: object) -> None:
    """Pickle a dataset's other facts. The file is replaced whole or not at all."""
    with atomic_write(path) as stream:
        pickle.dump(info, stream)


def load_info(path: FilePath) -> object:
    """The reverse. A pickle can run code, so load only your own."""
    with Path(path).open("rb") as stream:
        return pickle.load(stream)


def deprecate_function(old: str, new: str) -> None:
    """Warn the caller's caller that one name has replaced another."""
    warnings.warn(f"{old} is an older name; use {new}", stacklevel=3)


deprecate_class = deprecate_property = deprecate_function
