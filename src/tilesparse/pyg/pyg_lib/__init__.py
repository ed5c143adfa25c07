"""As much of pyg_lib's interface as PyG calls."""

from tilesparse.pyg.pyg_lib import ops, sampler

__version__ = "0.8.0"

__all__ = ["ops", "sampler"]
