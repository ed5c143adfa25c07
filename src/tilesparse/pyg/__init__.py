"""PyG's layers and extensions, on our operators. docs/pyg.md is the manual.

The packages `torch_scatter`, `torch_sparse`, `torch_cluster` and `pyg_lib` here can also be imported directly.
"""

from tilesparse.pyg.installation import install, uninstall

__all__ = ["install", "uninstall"]
