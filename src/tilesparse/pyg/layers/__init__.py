"""PyG's stock layers and its `scatter` and `softmax`, on our operators. Importing this imports PyG."""

from tilesparse.pyg.layers.stock import speed_up

__all__ = ["speed_up"]
