"""The one operator that DGL also keeps here."""

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.ops import edge_softmax

__getattr__ = refuse_other_names(__name__)
__all__ = ["edge_softmax"]
