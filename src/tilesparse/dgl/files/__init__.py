"""Graphs in a file. Nothing in a file is executed or trusted. docs/saved-graphs.md describes the format."""

from tilesparse.dgl.files.saving import load_graphs, save_graphs

__all__ = ["load_graphs", "save_graphs"]
