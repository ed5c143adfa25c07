"""Matrices in files: `load` and `save`, over one table of formats with a module for each."""

from tilesparse.io.matrices import load, save

__all__ = ["load", "save"]
