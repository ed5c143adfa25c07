"""Matrices in files: `load` and `save`, over a module for each format."""

from tilesparse.io.matrices import load, save

__all__ = ["load", "save"]
