"""The types of the arguments that the samplers share."""

from collections.abc import Sequence

from tilesparse.dgl.hints import ByEType, Ids
from tilesparse.dgl.subgraphs import Nodes as Nodes

Edges = Ids | ByEType[Ids]
Fanout = int | ByEType[int]
Names = Sequence[str] | ByEType[Sequence[str]] | None  # of features, perhaps by type
