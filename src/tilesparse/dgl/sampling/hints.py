"""The types of the arguments that the samplers share."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from tilesparse.dgl.hints import Canonical, Ids
from tilesparse.dgl.subgraphs import Nodes as Nodes

T = TypeVar("T")

ByEType = Mapping[str, T] | Mapping[Canonical, T] | Mapping[str | Canonical, T]
Edges = Ids | ByEType[Ids]
Fanout = int | ByEType[int]
Names = Sequence[str] | ByEType[Sequence[str]] | None  # of features, perhaps by type
