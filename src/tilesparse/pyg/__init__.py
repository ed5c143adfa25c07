"""PyG's extensions and layers, on our operators."""

from tilesparse.pyg.extensions import alias_missing as install

__all__ = ["install"]
