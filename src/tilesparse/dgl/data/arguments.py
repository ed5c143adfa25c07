"""Choosing a dataset on the command line."""

import argparse

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.data.builtin import OneGraphDataset
from tilesparse.dgl.data.citations import CiteseerGraphDataset, CoraGraphDataset, PubmedGraphDataset
from tilesparse.dgl.data.nodes.large import RedditDataset

__all__ = ["load_data", "register_data_args"]

_CITATIONS = {"cora": CoraGraphDataset, "citeseer": CiteseerGraphDataset, "pubmed": PubmedGraphDataset}
_CHOICES = "cora, citeseer, pubmed, reddit or reddit-self-loop"


def register_data_args(parser: argparse.ArgumentParser) -> None:
    """Add the option `--dataset`, for `load_data`."""
    parser.add_argument("--dataset", help=_CHOICES)


def load_data(args: argparse.Namespace) -> OneGraphDataset:
    """The dataset that `args.dataset` names."""
    if args.dataset in _CITATIONS:
        return _CITATIONS[args.dataset]()
    if str(args.dataset).startswith("reddit"):
        return RedditDataset(self_loop="self-loop" in args.dataset)
    raise DGLError(f"the dataset must be {_CHOICES}, got {args.dataset!r}")
