"""Graphs and tensors in a file. Nothing in a file is executed or trusted. docs/saved-graphs.md has the formats."""

from tilesparse.dgl.files.saving import load_graphs, load_labels, load_tensors, save_graphs, save_tensors

__all__ = ["load_graphs", "load_labels", "load_tensors", "save_graphs", "save_tensors"]
