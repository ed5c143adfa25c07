"""What programs take from `dgl.frame`."""

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.frames import Scheme
from tilesparse.dgl.init import zero_initializer

__getattr__ = refuse_other_names("dgl.frame")
__all__ = ["Scheme", "zero_initializer"]
